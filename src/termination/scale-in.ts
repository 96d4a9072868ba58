import type { Member } from './cloud.ts';
import { READ_LAG_MS, stageOf, type Stage } from './lifecycle.ts';
import type { Notice } from './notice.ts';

/** How far one machine's scale-in has come, pieced together from messages and from reads that can lag. */
export class ScaleIn {
  stage: Stage | undefined;
  group: string | undefined;
  /** When Auto Scaling was first seen to have let the machine go. */
  goingSince: number | undefined;
  readonly notices: Notice[] = [];
  #lastSeenLeavingAt: number | undefined;
  #estimatedSince: number | undefined;

  constructor(group: string | undefined, storedSince: number | undefined) {
    this.group = group;
    this.#estimatedSince = storedSince;
  }

  /** When the lifecycle action began: its message's time, else a time that is no later than the truth. */
  get since(): number | undefined {
    const sent = this.notices.filter(({ action }) => action).map(({ sentAt }) => sentAt);
    return sent.length > 0 ? Math.min(...sent) : this.#estimatedSince;
  }

  estimateSince(time: number): void {
    this.#estimatedSince ??= time;
  }

  hear(notice: Notice): void {
    this.notices.push(notice);
    if (!notice.action) return;
    this.group ??= notice.action.group;
    if (this.stage === undefined || this.stage === 'leaving') this.stage = 'waiting';
  }

  observe(member: Member | undefined, askedAt: number): void {
    this.group = member?.group ?? this.group;
    const stage = member ? stageOf(member.state) : 'over';
    const lagging =
      (stage === 'leaving' && this.stage === 'waiting') ||
      (stage === 'serving' && this.stage !== 'over' && this.#heardJustBefore(askedAt));
    if (stage === undefined || lagging) return;
    if (stage === 'leaving') this.#lastSeenLeavingAt = askedAt;
    if (stage === 'waiting') this.#estimatedSince ??= this.#lastSeenLeavingAt;
    // An instance that is merely missing from a reply is no proof that it is going.
    if (stage === 'over' && member) this.goingSince ??= askedAt;
    this.stage = stage;
  }

  #heardJustBefore(time: number): boolean {
    return this.notices.some(({ sentAt }) => time - sentAt < READ_LAG_MS);
  }
}
