import { readFileSync } from 'node:fs';
import { UsageError } from '../../errors/errors.ts';
import { unreadable } from '../../input/problem.ts';
import type { Clock } from '../../time/clock.ts';
import { MINUTE } from '../../time/duration.ts';
import type { Credentials, Login } from './cluster.ts';

export interface Grant {
  credentials: Credentials;
  /** Time since the epoch. Without it they are kept until the server refuses them. */
  expiresAt?: number;
}

/** Files are rotated in place, long before what they held expires. */
export const REREAD_MS: number = MINUTE;

/** Fetches credentials when there are none that are good, once for all the requests that are waiting. */
export function cachedLogin(clock: Clock, fetch: () => Grant | Promise<Grant>): Login {
  let held: Grant | undefined;
  let fetching: Promise<Grant> | undefined;
  return {
    async credentials() {
      if (held === undefined || clock.now() >= (held.expiresAt ?? Infinity)) {
        fetching ??= Promise.resolve()
          .then(fetch)
          .finally(() => (fetching = undefined));
        held = await fetching;
      }
      return held.credentials;
    },
    discard(refused) {
      if (held?.credentials === refused) held = undefined;
    },
  };
}

export function bearer(token: string | undefined): Credentials['headers'] {
  const trimmed = token?.trim();
  if (!trimmed) return {};
  if (/[^\x20-\x7e]/.test(trimmed)) {
    throw new UsageError(
      'the Kubernetes token has a line break or other stray character in it: copy it again',
    );
  }
  return { authorization: `Bearer ${trimmed}` };
}

/** `what` names the setting that the path came from. */
export function readText(path: string, what: string): string {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    throw new UsageError(`cannot read ${what} ${unreadable(path, error).message}`, { cause: error });
  }
}
