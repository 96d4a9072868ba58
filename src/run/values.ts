// Values that both a group file and the command line can hold.
import { constants } from 'node:os';
import { regionOfTargetGroup } from '../clouds/aws/balancers/target-group.ts';
import { UsageError } from '../lib/errors/errors.ts';
import { parseDuration } from '../lib/time/duration.ts';

/** These mean something to a service, and nothing to its supervisor. */
export const FORWARDED_SIGNALS = ['SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2', 'SIGWINCH'] as const;

/** Who gets a task's signals: its own process first, or its whole process group at once. */
export const KILL_MODES = ['mixed', 'group'] as const;
export type KillMode = (typeof KILL_MODES)[number];

function refusal(written: string, complaint: string): UsageError {
  return new UsageError(`${JSON.stringify(written.slice(0, 100))} ${complaint}`);
}

export function parseDelay(written: string): number | 'auto' {
  return written.trim().toLowerCase() === 'auto' ? 'auto' : parseDuration(written);
}

export function parseSignal(written: string): NodeJS.Signals {
  const typed = written.trim().toUpperCase();
  const name = typed.startsWith('SIG') ? typed : `SIG${typed}`;
  if (Object.hasOwn(constants.signals, name)) return name as NodeJS.Signals;
  throw refusal(written, 'is not a signal: write its name, such as SIGTERM, SIGINT or SIGQUIT');
}

export function parseRestartSignal(written: string): NodeJS.Signals {
  const name = parseSignal(written);
  if (FORWARDED_SIGNALS.some((forwarded) => forwarded === name)) return name;
  throw refusal(written, `cannot ask for a restart: choose from ${FORWARDED_SIGNALS.join(', ')}`);
}

export function parseCount(written: string): number {
  if (/^\d{1,9}$/.test(written.trim())) return Number(written);
  throw refusal(written, 'is not a count: write a whole number, such as 3');
}

export function parsePort(written: string): number {
  const port = /^\d+$/.test(written.trim()) ? Number(written) : 0;
  if (port >= 1 && port <= 65_535) return port;
  throw refusal(written, 'is not a port: write a number from 1 to 65535');
}

/** `8081`, `:8081`, `127.0.0.1:8081` or `[::1]:8081`. With no host it means every interface. */
export function parseListen(written: string): { host?: string; port: number } {
  const match = /^(?:(?:\[([\w:.%]+)\]|([\w.-]*)):)?(\d+)$/.exec(written.trim());
  if (!match) throw refusal(written, 'is not an address: write a port or HOST:PORT, such as 127.0.0.1:8081');
  const [, inBrackets, host, port = ''] = match;
  return { host: inBrackets ?? (host || undefined), port: parsePort(port) };
}

/** Only the characters that HAProxy allows in names, so that a name cannot carry a second command. */
export function parseHaproxyServer(written: string): string {
  if (/^[\w.:-]+\/[\w.:-]+$/.test(written)) return written;
  throw refusal(written, 'is not an HAProxy server: write BACKEND/NAME, such as web/s1');
}

export function parseTargetGroup(arn: string): string {
  regionOfTargetGroup(arn);
  return arn;
}
