import { basename } from 'node:path';
import type { Figure } from '../budget/figure.ts';
import { InputError } from '../lib/input/problem.ts';
import type { Timeline } from '../lib/timeline/timeline.ts';
import type { GroupFile } from './group-file.ts';
import { Manifests } from './kubernetes/model.ts';
import type { NomadGroup } from './nomad/job.ts';
import type { GroupFileFinder } from './own-waits.ts';
import type { ManagedService } from './services/service.ts';

/** A strategic merge patch, or why the workload has to be fixed by hand. */
export type WorkloadPatch = { document: object } | { byHand: string };

/** A workload's stop, drawn or patched only if somebody asks. */
export interface CheckedWorkload {
  object: string;
  file: string;
  /** Other objects whose findings affect it. */
  related?: string[];
  draw: () => Timeline;
  patch?: () => WorkloadPatch;
}

/** Everything that was read, from files or from a cluster. */
export class Inventory {
  /** Of every kind, including those that no rule looks at. */
  objects = 0;
  readonly manifests = new Manifests();
  readonly nomadGroups: NomadGroup[] = [];
  /** From the configuration files of Nomad clients. */
  readonly maxKillTimeouts: Figure[] = [];
  readonly groupFiles: GroupFile[] = [];
  /** Of Docker Compose and systemd. */
  readonly services: ManagedService[] = [];
  /** What could not be read. The rest is checked all the same. */
  readonly problems: InputError[] = [];

  /** A command names its group file by a path on another machine, so only a name that is unique here counts. */
  readonly findGroupFile: GroupFileFinder = (name) => {
    const [found, second] = this.groupFiles.filter(({ file }) => basename(file) === name);
    return second ? undefined : found?.written;
  };

  /** Notes a fault of the input. Any other error is ours, and goes on. */
  note(error: unknown): void {
    if (!(error instanceof InputError)) throw error;
    this.problems.push(error);
  }
}
