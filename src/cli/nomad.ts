import { checkAccess } from '../nomad/access.ts';
import { NomadClient } from '../nomad/client.ts';
import { connectionFrom } from '../nomad/connection.ts';
import { NomadHost } from '../nomad/host.ts';
import type { Logger } from '../telemetry/logger.ts';
import type { Host } from '../termination/host.ts';
import type { Clock } from '../time/clock.ts';

export interface NomadOptions {
  address: string;
  clock: Clock;
  log: Logger;
  /** For `status` and `--dry-run`, which a token that cannot write will do for. */
  readOnly?: boolean;
}

/** Rejects if Nomad cannot be reached or the token lacks a rule. There is nothing to close. */
export async function openNomadHost(options: NomadOptions, signal: AbortSignal): Promise<Host> {
  const { address, clock, log, readOnly = false } = options;
  const client = new NomadClient(clock, connectionFrom(address, process.env));
  await checkAccess(client, !readOnly, signal);
  return new NomadHost(clock, log, client);
}
