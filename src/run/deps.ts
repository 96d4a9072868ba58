import type { Clock } from '../lib/time/clock.ts';
import type { Task } from './group.ts';
import type { TaskLibrary } from './library-link.ts';
import type { ProcessGroup } from './process-group.ts';

export interface Log {
  info(message: string): void;
  warn(message: string): void;
}

export interface TaskProcesses extends ProcessGroup {
  library?: TaskLibrary;
}

/** All that the supervisor needs of the world, besides each service's balancer. */
export interface Deps {
  clock: Clock;
  log: Log;
  launch: (task: Task) => TaskProcesses;
  /** Resolves if the port accepts a connection. */
  probePort: (host: string | undefined, port: number, signal: AbortSignal) => Promise<void>;
}
