import { InputError } from '../../lib/input/problem.ts';
import { Source } from '../../lib/input/source.ts';
import type { GroupFile } from '../../run/schema.ts';
import type { Inventory } from '../inventory.ts';
import { ownWaitsOf } from '../own-waits.ts';
import { nearestCopy } from './copies.ts';
import type { ConfigMap, Workload } from './model.ts';

/** Gives each container that starts `lastcall run -f` its group file: from a ConfigMap that it mounts, or by name. */
export async function attachGroupFiles(inventory: Inventory): Promise<void> {
  for (const workload of inventory.manifests.workloads) {
    for (const container of workload.containers) {
      const name = container.argv.length > 0 ? ownWaitsOf(container)?.groupFile : undefined;
      if (!name) continue;
      const text = mountedFile(name, workload, inventory.manifests.configMaps);
      container.groupFile =
        text === undefined ? inventory.findGroupFile(name) : await parseGroup(new Source(name, text));
    }
  }
}

function mountedFile(name: string, workload: Workload, configMaps: ConfigMap[]): string | undefined {
  const mounted = configMaps.filter(
    (configMap) =>
      workload.mountedConfigMaps.includes(configMap.name) &&
      (configMap.namespace === workload.namespace || !configMap.namespace || !workload.namespace) &&
      Object.hasOwn(configMap.data, name),
  );
  return nearestCopy(workload, mounted)?.data[name];
}

/** One that cannot be read leaves the container's waits unknown. */
async function parseGroup(source: Source): Promise<GroupFile | undefined> {
  const { groupFileIn } = await import('../../run/file.ts');
  try {
    return groupFileIn(source).file;
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}
