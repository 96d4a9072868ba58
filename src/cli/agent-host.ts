import { hostname } from 'node:os';
import type { Identity } from '../aws/identity.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { Host } from '../termination/host.ts';
import type { Leadership } from '../termination/leadership.ts';
import { systemClock as clock } from '../time/clock.ts';
import type { AgentSettings } from './agent-options.ts';

export interface OpenHost {
  host: Host;
  /** Where agents share the work through a Lease. */
  leadership?: Leadership;
}

/** What gets emptied. Each mode loads only its own code. */
export async function openHost(
  settings: AgentSettings,
  identity: Identity | undefined,
  log: Logger,
  signal: AbortSignal,
): Promise<OpenHost> {
  const { mode, dryRun } = settings;
  if (mode.host === 'nomad') {
    const { openNomadHost } = await import('./nomad.ts');
    return {
      host: await openNomadHost({ address: mode.nomadAddress, clock, log, readOnly: dryRun }, signal),
    };
  }
  const instanceId = identity?.instanceId ?? '';
  if (mode.host === 'command') {
    const { CommandHost } = await import('../group/command-host.ts');
    const { command } = mode;
    return { host: new CommandHost({ clock, log, instanceId, name: hostname(), command, env: process.env }) };
  }
  const { openKubernetesHost } = await import('./agent-kubernetes.ts');
  return openKubernetesHost(
    settings,
    mode.source === 'metadata' ? { name: mode.nodeName, instanceId } : undefined,
    log,
    signal,
  );
}
