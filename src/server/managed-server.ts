import { counted } from '../lib/timeline/text.ts';
import type { IdleGrace } from './quiet.ts';
import type { Schedule, Waits } from './schedule.ts';

export interface Observer {
  /** Something may have closed. */
  onChange(): void;
  /** A balancer or a client has sent new work here. */
  onArrival(): void;
}

/** What a shutdown needs from an HTTP server, a gRPC server or a cluster. The methods are called in this order. */
export interface ManagedServer {
  /** Fails readiness, and keeps serving. */
  withdraw(observer: Observer): void;
  /** The stop signal has come, so the times are known. Called again when they change. */
  announce?(schedule: Schedule, waits: Waits, delaySkipped: boolean): void;
  /** Takes no new connection, and closes each of the others once it is done. */
  stop(grace: IdleGrace): void;
  /** Cuts whatever is left. */
  destroy(): void;

  readonly closed: boolean;
  /** What would be lost if it were cut now, such as `2 requests`. */
  readonly unfinished: string[];
  /** How many connections that is, where they can be counted. */
  readonly busyConnections?: number;
  readonly onlyUpgradedLeft?: boolean;
  /** Other code has closed the port since the withdrawal. Valid until `stop`. */
  readonly closedByOthers?: boolean;
  /** What has gone wrong, other than connections that were cut. */
  readonly failures?: string[];
}

/** `['2 requests']`, or an empty list for none. */
export function count(amount: number, noun: string): string[] {
  return amount === 0 ? [] : [counted(amount, noun)];
}
