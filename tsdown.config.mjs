import { resolve } from 'node:path';
import { defineConfig } from 'tsdown';
import { licences } from './scripts/licences.mjs';

export default defineConfig([
  {
    entry: { lastcall: 'src/cli/main.ts', 'demo-actor': 'src/demo/actor.ts' },
    platform: 'node',
    target: 'node20.19',
    fixedExtension: false,
    dts: false,
    minify: true,
    plugins: [licences('THIRD-PARTY-NOTICES.txt')],
    deps: { onlyBundle: false },
    // The SDK is bundled, so its warning that later releases will drop Node 20 is not for our users.
    define: { 'process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED': '"true"' },
    alias: {
      // prom-client requires this package's CommonJS build, whose local names the bundler confuses with its own.
      '@opentelemetry/api': resolve('node_modules/@opentelemetry/api/dist/index.mjs'),
      // The usual build makes the parser's state with a spread. Node 20 gives each such object a hidden class of
      // its own, so from the fifth document on it parses at half speed. This build has no spreads.
      'js-yaml': 'js-yaml/browser',
    },
    // The AWS clients only shake down to the calls in use through their ES module builds (EC2: 7 MiB, not 94).
    inputOptions: { resolve: { mainFields: ['module', 'main'] } },
  },
  {
    // The library runs inside other people's servers: it stays readable, and may bundle no package.
    entry: { library: 'src/server/index.ts' },
    platform: 'node',
    target: 'node20.19',
    fixedExtension: false,
    dts: false,
    deps: { onlyBundle: [] },
    checks: { pluginTimings: false },
  },
]);
