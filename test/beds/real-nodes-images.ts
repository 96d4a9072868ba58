import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { scratchFolder, start } from '../support/processes.ts';

export const BUSYBOX_IMAGE = 'localhost/busybox:1';
export const PAUSE_IMAGE = 'localhost/pause:1';
export const NODE_IMAGE = 'localhost/node:1';

/** buildah keeps a cache there whatever its `--root`. */
const PRIVATELY =
  'mkdir -p /var/lib/containers && mount -t tmpfs tmpfs /var/lib/containers && exec buildah "$@"';

export async function mustRun(command, args) {
  const { code, stdout, stderr } = await start(command, args).exited;
  if (code !== 0) throw new Error(`${command} ${args.join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

/** Builds images from this machine's own programs, with no registry. Each build resolves to an archive. */
export function imageBuilder() {
  const folder = scratchFolder();
  const store = [
    '--root',
    join(folder, 'store'),
    '--runroot',
    join(folder, 'run'),
    '--storage-driver',
    'overlay',
  ];
  const buildah = (...args) =>
    mustRun('unshare', ['--mount', 'sh', '-c', PRIVATELY, 'sh', ...store, ...args]);
  const folderFor = (tag) => join(folder, tag.replaceAll(/\W/g, '-'));

  async function build({ tag, dockerfile, context, buildArgs = {} }) {
    const offline = ['--pull-never', '--isolation', 'chroot', '--network', 'host'];
    const args = Object.keys(buildArgs).map((name) => `--build-arg=${name}=${buildArgs[name]}`);
    await buildah('bud', ...offline, ...args, '--file', dockerfile, '--tag', tag, context);
    const archive = `${folderFor(tag)}.tar`;
    await buildah('push', tag, `docker-archive:${archive}:${tag}`);
    return archive;
  }

  function buildFrom(tag, instructions, fill = () => {}) {
    const context = folderFor(tag);
    mkdirSync(join(context, 'root'), { recursive: true });
    fill(join(context, 'root'));
    writeFileSync(join(context, 'Dockerfile'), instructions);
    return build({ tag, context, dockerfile: join(context, 'Dockerfile') });
  }

  return {
    build,
    busybox: () =>
      buildFrom(
        BUSYBOX_IMAGE,
        'FROM scratch\nCOPY root /\nENV PATH=/usr/local/bin:/usr/bin:/bin',
        addBusybox,
      ),
    /** This and `node` are built on `busybox`. */
    pause: () => buildFrom(PAUSE_IMAGE, `FROM ${BUSYBOX_IMAGE}\nENTRYPOINT ["/bin/sleep", "2147483647"]`),
    node: () => buildFrom(NODE_IMAGE, `FROM ${BUSYBOX_IMAGE}\nCOPY root /`, addNode),
  };
}

const output = (command, ...args) => execFileSync(command, args, { encoding: 'utf8' }).trim();

function addBusybox(root) {
  for (const folder of ['bin', 'usr/bin', 'tmp']) mkdirSync(join(root, folder), { recursive: true });
  place(output('sh', '-c', 'command -v busybox'), join(root, 'bin/busybox'));
  for (const name of output('busybox', '--list').split('\n')) {
    if (name !== 'busybox') symlinkSync('busybox', join(root, 'bin', name));
  }
  symlinkSync('/bin/busybox', join(root, 'usr/bin/env'));
}

/** Each file keeps its own path, since some builds of Node find their libraries relative to themselves. */
function addNode(root) {
  const libraries = output('ldd', process.execPath).match(/\/\S+/g);
  for (const file of [process.execPath, ...libraries]) place(file, join(root, file));
  const onPath = join(root, 'usr/bin/node');
  mkdirSync(dirname(onPath), { recursive: true });
  if (!existsSync(onPath)) symlinkSync(process.execPath, onPath);
}

/** Node 24's `cpSync` takes a link to a file for a folder. */
function place(file, target) {
  mkdirSync(dirname(target), { recursive: true });
  copyFileSync(file, target);
}
