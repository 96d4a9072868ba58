// npm runs this after `npm ci`, before `npm pack`, and when it installs the package from a folder or a git URL.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const {
  npm_config_global: global,
  npm_config_install_links: copies,
  _PACOTE_NO_PREPARE_: gitUrl,
} = process.env;

// npm links the global package to its temporary clone, deletes the clone, and reports success.
if (gitUrl && global === 'true' && copies !== 'true') {
  console.error('npm cannot install lastcall globally from a git URL like this. Add --install-links.');
  process.exit(1);
}

// Standard output is where `npm pack` names its file.
const run = (command) => execSync(command, { stdio: ['ignore', process.stderr, process.stderr] });

// A global install does not bring the build tools.
if (!existsSync('node_modules/tsdown')) run('npm ci --global=false --include=dev --ignore-scripts');
run('npm run --global=false build');
