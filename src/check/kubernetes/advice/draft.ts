import { SECOND } from '../../../lib/time/duration.ts';
import { admit, type AdmittedPod } from '../admission.ts';
import type { Linked } from '../links.ts';
import type { Container, Workload } from '../model.ts';
import { setGrace, setSleep, type Change } from './changes.ts';

/** A workload with the changes so far, and the pod that would come of it. */
export class WorkloadDraft {
  /** All but that of the grace period, which `allChanges` adds. */
  readonly changes = new Map<string, Change>();
  workload: Workload;
  admitted: AdmittedPod;
  readonly #linked: Linked;

  constructor(linked: Linked, admitted: AdmittedPod) {
    this.#linked = linked;
    this.workload = linked.workload;
    this.admitted = admitted;
  }

  make(changes: Change[]): void {
    for (const change of changes) this.changes.set(change.key, change);
    this.#apply(changes);
  }

  /** Sets the grace period so that the pod has this much once `guard` has added to it. */
  setGrace(ms: number): void {
    const addedMs = (this.admitted.addedDelay?.seconds ?? 0) * SECOND;
    // The API server refuses a native sleep that is longer than the grace period as written.
    const sleeps = this.workload.containers.map(({ hook }) => (hook && !hook.command ? hook.sleepMs : 0));
    const writtenMs = addedMs === 0 ? ms : Math.max(ms - addedMs, SECOND, ...sleeps);
    if (writtenMs !== this.workload.graceMs.value) this.#apply([setGrace(writtenMs)]);
  }

  allChanges(): Change[] {
    const graceMs = this.workload.graceMs.value;
    const grace = graceMs === this.#linked.workload.graceMs.value ? [] : [setGrace(graceMs)];
    return [...this.changes.values(), ...grace];
  }

  /** The container as it is written, which is what a change is worded and patched against. */
  written({ name }: Container): Container | undefined {
    return this.#linked.workload.containers.find((container) => container.name === name);
  }

  sleep(container: Container, ms: number): Change[] {
    const written = this.written(container);
    return written ? [setSleep(written, ms)] : [];
  }

  #apply(changes: Change[]): void {
    if (changes.length === 0) return;
    for (const change of changes) this.workload = change.apply(this.workload);
    this.admitted = admit(this.workload, this.#linked);
  }
}
