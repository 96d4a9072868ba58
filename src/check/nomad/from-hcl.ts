import { isRecord, type Document, type Path } from '../../lib/input/document.ts';
import type { Source } from '../../lib/input/source.ts';
import { blocksOf, type Block } from './hcl/parse.ts';
import { resolverFor, type Resolve } from './hcl/variables.ts';

// What affects a stop, from its name in HCL to its name in the API's JSON.
const namesOf = (names: Record<string, string>) => new Map(Object.entries(names));
const ATTRIBUTES = namesOf({
  name: 'Name',
  type: 'Type',
  count: 'Count',
  min: 'Min',
  max: 'Max',
  leader: 'Leader',
  kill_signal: 'KillSignal',
  kill_timeout: 'KillTimeout',
  shutdown_delay: 'ShutdownDelay',
  progress_deadline: 'ProgressDeadline',
  hook: 'Hook',
  sidecar: 'Sidecar',
  read_only: 'ReadOnly',
  sticky: 'Sticky',
  migrate: 'Migrate',
  data: 'EmbeddedTmpl',
});
const LISTS = namesOf({
  group: 'TaskGroups',
  task: 'Tasks',
  service: 'Services',
  template: 'Templates',
});
const SINGLES = namesOf({
  scaling: 'Scaling',
  update: 'Update',
  lifecycle: 'Lifecycle',
  ephemeral_disk: 'EphemeralDisk',
  connect: 'Connect',
  sidecar_service: 'SidecarService',
  sidecar_task: 'SidecarTask',
});
/** These keep their own keys. Each can also be written as an attribute, `env = { ... }`. */
const MAPPINGS = namesOf({ meta: 'Meta', env: 'Env', config: 'Config' });
const AFFECTS_STOP = new Set(['group', 'task', 'service', 'lifecycle']);

type Json = Record<string, unknown>;

/** The file's jobs in the shape of Nomad's API, so that one reader serves both. */
export function jobsIn(source: Source, root: Block): Document[] {
  const resolve = resolverFor(root);
  const origins = new Map<unknown, Block>();

  function convert(block: Block): Json {
    const json: Json = {};
    origins.set(json, block);
    for (const [name, { value }] of block.attributes) {
      const key = ATTRIBUTES.get(name);
      if (key) json[key] = resolve(value);
      else if (block.type === 'template' && name === 'env') json.Envvars = resolve(value);
      else if (MAPPINGS.has(name)) json[MAPPINGS.get(name) ?? ''] = resolveEach(resolve(value), resolve);
    }
    if (block.labels.length > 0) json.Name = block.labels[0];
    for (const child of block.blocks) addBlock(json, child);
    return json;
  }

  function addBlock(json: Json, block: Block): void {
    const { type, labels } = block;
    const [list, single, mapping] = [LISTS.get(type), SINGLES.get(type), MAPPINGS.get(type)];
    if (list) ((json[list] ??= []) as Json[]).push(convert(block));
    else if (single) json[single] ??= convert(block);
    else if (mapping) json[mapping] ??= mappingOf(block, resolve);
    else if (type === 'volume') ((json.Volumes ??= {}) as Json)[labels[0] ?? ''] = convert(block);
    else if (type === 'dynamic' && AFFECTS_STOP.has(labels[0] ?? '')) json.Generated = true;
  }

  function offsetOf(job: Json, path: Path): number {
    let offset = origins.get(job)?.start ?? 0;
    let value: unknown = job;
    for (const key of path) {
      const attributes = [...(origins.get(value)?.attributes ?? [])];
      const attribute = attributes.find(([name]) => ATTRIBUTES.get(name) === key)?.[1];
      value = typeof value === 'object' && value !== null ? Reflect.get(value, key) : undefined;
      offset = (attribute ?? origins.get(value))?.start ?? offset;
    }
    return offset;
  }

  return blocksOf(root, 'job').map((block) => {
    const job = convert(block);
    // A job with no group is still a job.
    job.TaskGroups ??= [];
    return { file: source.file, value: job, lineOf: (path) => source.lineAt(offsetOf(job, path)) };
  });
}

function mappingOf({ attributes, blocks }: Block, resolve: Resolve): Json {
  const mounts = blocks.filter(({ type }) => type === 'mount').map((mount) => mappingOf(mount, resolve));
  const values = Array.from(attributes, ([name, { value }]) => [name, resolve(value)] as const);
  return { ...Object.fromEntries(values), ...(mounts.length > 0 && { mount: mounts }) };
}

function resolveEach(mapping: unknown, resolve: Resolve): unknown {
  if (!isRecord(mapping)) return mapping;
  return Object.fromEntries(Object.entries(mapping).map(([name, value]) => [name, resolve(value)]));
}
