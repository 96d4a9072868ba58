// Through its API, because tsdown's command warns users of Node 20 about a release that this project does not use.
import { execSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { build } from 'tsdown';

await build({ logLevel: 'warn' });

// tsdown's support for TypeScript 7 is experimental, so tsc writes the declarations and tsdown only joins them.
execSync('tsc -p tsconfig.library.json --outDir dist/types', { stdio: 'inherit' });
await build({
  config: false,
  entry: { library: 'dist/types/server/index.d.ts' },
  dts: { dtsInput: true, emitDtsOnly: true },
  platform: 'node',
  fixedExtension: false,
  clean: false,
  checks: { pluginTimings: false },
  logLevel: 'warn',
});
rmSync('dist/types', { recursive: true });
