import { hostname } from 'node:os';
import { systemClock as clock } from '../../lib/time/clock.ts';
import type { CloudAccess, Deps, OpenHost } from './deps.ts';

/** What gets emptied. Each mode loads only its own code. */
export async function openHost(deps: Deps, cloud: CloudAccess): Promise<OpenHost> {
  const { settings, log, signal } = deps;
  const { mode, dryRun } = settings;
  const { instanceId = '', nomadAttribute } = cloud;
  if (mode.host === 'nomad') {
    const { openNomadHost } = await import('../../hosts/nomad/open.ts');
    const own = nomadAttribute && { instanceId, nomadAttribute };
    return {
      host: await openNomadHost({ address: mode.nomadAddress, clock, log, own, readOnly: dryRun }, signal),
    };
  }
  if (mode.host === 'command') {
    const { CommandHost } = await import('../../hosts/command/host.ts');
    const { command, undoCommand } = mode;
    const { requireRunnable, requireRunnableLine } = await import('../../hosts/command/start-up.ts');
    requireRunnable(command, process.env);
    if (undoCommand !== undefined) requireRunnableLine(undoCommand, process.env);
    const { RecordFile } = await import('../../hosts/command/record-file.ts');
    const undoes = undoCommand !== undefined && !dryRun;
    return {
      host: new CommandHost({
        clock,
        log,
        instanceId,
        name: hostname(),
        command,
        undoCommand,
        recordFile: undoes ? new RecordFile(instanceId, command, process.env) : undefined,
        env: process.env,
      }),
    };
  }
  const { openKubernetesHost } = await import('./kubernetes.ts');
  return openKubernetesHost(
    deps,
    mode.source === 'metadata' ? { name: mode.nodeName, instanceId } : undefined,
    cloud,
  );
}
