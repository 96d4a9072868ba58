import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { figureOf } from '../budget/figure.ts';
import { isRecord, type Document } from '../lib/input/document.ts';
import { InputError } from '../lib/input/problem.ts';
import { documentsOf } from '../lib/input/read.ts';
import { readSource, type Source } from '../lib/input/source.ts';
import { Field, type Located } from './field.ts';
import type { Inventory } from './inventory.ts';
import { readObject } from './kubernetes/read/objects.ts';
import { readStack } from './kubernetes/read/stack.ts';
import { groupsOf } from './nomad/job.ts';
import { composeServicesIn, isComposeFile } from './services/compose.ts';
import { filesAt } from './walk.ts';

export const STDIN = '-';

const HCL_FILE = /\.(?:nomad|hcl)(?:\.(?:tpl|tmpl|tftpl|j2))?$/i;
const YAML_FILE = /\.(?:ya?ml|json)$/i;
const NOMAD_HCL = /^[ \t]*(?:job[ \t]+"?[^\s"{=:]+[^\n{=:]*\{|max_kill_timeout[ \t]*=)/m;
/** Outside any YAML: there, a job can only be part of an indented text. */
const BARE_JOB = /^job[ \t]+"[^"\n]*"[ \t]*\{/m;
/** A section of a systemd unit, and its first setting. */
const UNIT = /^\[(?:Unit|Service|Install|Socket|Timer)\][ \t]*\n(?:[ \t]*(?:[#;].*)?\n){0,100}[\w-]+[ \t]*=/m;
const HELM_SOURCE = /^# Source: (.+)\n/m;

/** Reads files, folders and standard input. What cannot be read is noted, and the rest goes on. */
export async function readPaths(
  paths: string[],
  stdin: () => AsyncIterable<Buffer>,
  inventory: Inventory,
): Promise<void> {
  const piped = paths.includes(STDIN) ? [{ file: STDIN, named: true }] : [];
  for (const found of [...piped, ...filesAt(paths.filter((path) => path !== STDIN))]) {
    try {
      if (found instanceof InputError) throw found;
      const source = await readSource(found.file, found.file === STDIN ? stdin() : undefined);
      await readText(source, found.named, inventory);
    } catch (error) {
      inventory.note(error);
    }
  }
}

/** A folder holds other programs' files too. Those are passed over, unless they were `named`. */
export async function readText(source: Source, named: boolean, inventory: Inventory): Promise<void> {
  const { file, text } = source;
  if (HCL_FILE.test(file) || (!YAML_FILE.test(file) && BARE_JOB.test(text))) {
    if (named || NOMAD_HCL.test(text)) await readHcl(source, inventory);
    return;
  }
  if (file.endsWith('.service') || (!YAML_FILE.test(file) && UNIT.test(text)))
    return readUnit(source, inventory);
  // Such as a tsconfig.json with comments.
  if (!named && /\.json$/i.test(file) && !/"(?:kind|TaskGroups|command|Resources)"/.test(text)) return;
  let group: Document | undefined;
  for (const document of documentsOf(source, { lenient: true, unwrapLists: true })) {
    try {
      if (document instanceof InputError) throw document;
      const root = new Field(located(document));
      if (
        readObject(root, inventory.manifests) ||
        readStack(root, inventory.manifests) ||
        readJob(root, inventory)
      ) {
        inventory.objects++;
      } else if (isComposeFile(root)) {
        const services = composeServicesIn(root);
        for (const service of services) inventory.services.push(service);
        inventory.objects += services.length;
      } else if (isGroupFile(root, named)) {
        group ??= document;
      }
    } catch (error) {
      inventory.note(error);
    }
  }
  if (group) await readGroupFile(source, group, inventory);
}

/** Piped Helm output is no file that a user could open, so its findings point at the chart's template. */
function located(document: Document): Located {
  const { header = '', file, lineOf } = document;
  const comment = HELM_SOURCE.exec(header);
  const origin = comment?.[1]?.trim();
  if (!comment || !origin) return document;
  if (file !== STDIN) return { ...document, origin };
  const commentLine = lineOf([]) - header.slice(comment.index).split('\n').length + 1;
  return { ...document, file: origin, origin, lineOf: (path) => Math.max(lineOf(path) - commentLine, 1) };
}

function readJob(root: Field, inventory: Inventory): boolean {
  const job = [root.at('Job'), root].find((each) => each.at('TaskGroups').present);
  for (const group of job ? groupsOf(job) : []) inventory.nomadGroups.push(group);
  return job !== undefined;
}

async function readHcl(source: Source, inventory: Inventory): Promise<void> {
  const { blocksOf, parseHcl } = await import('./nomad/hcl/parse.ts');
  const { jobsIn } = await import('./nomad/from-hcl.ts');
  const root = parseHcl(source);
  for (const job of jobsIn(source, root)) if (readJob(new Field(job), inventory)) inventory.objects++;
  for (const client of blocksOf(root, 'client')) {
    const written = client.attributes.get('max_kill_timeout')?.value;
    const cap = typeof written === 'string' && figureOf(written, `max_kill_timeout in ${source.file}`);
    if (cap) inventory.maxKillTimeouts.push(cap);
  }
}

/** The drop-ins in `NAME.service.d` beside a unit override it, in the order of their names. */
async function readUnit(source: Source, inventory: Inventory): Promise<void> {
  const { systemdServiceIn } = await import('./services/systemd.ts');
  const folder = `${source.file}.d`;
  const names = await readdir(folder).catch(() => []);
  const dropIns = names.filter((name) => name.endsWith('.conf')).toSorted();
  const service = systemdServiceIn(
    source,
    await Promise.all(dropIns.map((name) => readSource(join(folder, name)))),
  );
  if (!service) return;
  inventory.services.push(service);
  inventory.objects++;
}

/** Task runners have a `tasks` mapping too, but not one whose commands are lists. */
function isGroupFile(root: Field, named: boolean): boolean {
  const tasks = root.at('tasks');
  if (root.at('shutdown_delay').present && (named || tasks.present)) return true;
  if (!isRecord(tasks.value)) return false;
  return named || tasks.keys().some((name) => Array.isArray(tasks.at(name, 'command').value));
}

async function readGroupFile(
  source: Source,
  { file, lineOf }: Document,
  inventory: Inventory,
): Promise<void> {
  const { groupFileIn } = await import('../run/file.ts');
  const { groupOf } = await import('../run/group.ts');
  const written = groupFileIn(source).file;
  const group = groupOf(written);
  const object = `group/${file === STDIN ? 'stdin' : basename(file).replace(/\.\w+$/, '')}`;
  inventory.groupFiles.push({ file, line: lineOf([]), object, ignored: [], written, group, lineOf });
  inventory.objects++;
}
