import { defineConfig } from 'tsdown';

export default defineConfig([
  {
    entry: { lastcall: 'src/cli/main.ts' },
    platform: 'node',
    target: 'node20.19',
    fixedExtension: false,
    dts: false,
    minify: true,
    deps: { onlyBundle: false },
    // The AWS clients only shake down to the calls in use through their ES module builds (EC2: 7 MiB, not 94).
    inputOptions: { resolve: { mainFields: ['module', 'main'] } },
  },
]);
