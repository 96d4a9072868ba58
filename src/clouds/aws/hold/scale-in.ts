import type { Member } from '../api/members.ts';
import { actionOf, READ_LAG_MS, stageOf, type NoticeAction, type Stage } from './lifecycle.ts';
import type { Notice } from '../../../core/notice.ts';

/** How far one machine's scale-in has come, pieced together from messages and from reads that can lag. */
export class ScaleIn {
  stage: Stage | undefined;
  group: string | undefined;
  /** When Auto Scaling was first seen to have let the machine go. */
  goingSince: number | undefined;
  /** When this agent first knew that the lifecycle action had begun. */
  seenWaitingAt: number | undefined;
  lastSeenLeavingAt: number | undefined;
  readonly notices: Notice[] = [];
  readonly actions: NoticeAction[] = [];
  #announcedAt: number | undefined;
  #missingSince: number | undefined;
  #estimatedSince: number | undefined;

  constructor(group: string | undefined, storedSince: number | undefined) {
    this.group = group;
    this.#estimatedSince = storedSince;
  }

  /** When the lifecycle action began: the time in its message, or else an estimate that is never too late. */
  get since(): number | undefined {
    return this.#announcedAt ?? this.#estimatedSince;
  }

  /** How much later than `since` the action may really have begun. */
  get uncertaintyMs(): number {
    const { since = 0, seenWaitingAt = since } = this;
    return this.#announcedAt === undefined ? seenWaitingAt - since : 0;
  }

  /** The latest reply left the instance out. */
  get missing(): boolean {
    return this.#missingSince !== undefined;
  }

  estimateSince(time: number): void {
    this.#estimatedSince ??= time;
  }

  update(notice: Notice, now: number): void {
    this.notices.push(notice);
    const action = actionOf(notice);
    if (!action) return;
    this.actions.push(action);
    this.#announcedAt = Math.min(this.#announcedAt ?? Infinity, notice.sentAt);
    this.group ??= action.group;
    this.seenWaitingAt ??= now;
    if (this.stage === undefined || this.stage === 'leaving') this.stage = 'waiting';
  }

  observe(member: Member | undefined, askedAt: number): void {
    this.#missingSince = member ? undefined : (this.#missingSince ?? askedAt);
    this.group = member?.group ?? this.group;
    const stage = member ? stageOf(member.state) : 'over';
    if (stage === undefined || this.#isStale(stage, askedAt)) return;
    if (stage === 'leaving') this.lastSeenLeavingAt = askedAt;
    if (stage === 'waiting') this.seenWaitingAt ??= askedAt;
    // An instance that is merely missing from the replies is no proof that it is going.
    if (stage === 'over' && member) this.goingSince ??= askedAt;
    this.stage = stage;
  }

  /** Auto Scaling's reads lag, so a reply can be older than what is known already. */
  #isStale(stage: Stage, askedAt: number): boolean {
    const wasMember = this.stage !== undefined || this.notices.some(({ source }) => source === 'poll');
    const isBrieflyMissing = this.#missingSince !== undefined && askedAt - this.#missingSince < READ_LAG_MS;
    if (wasMember && isBrieflyMissing) return true;
    if (stage === 'leaving') return this.stage === 'waiting';
    const hasRecentNotice = this.notices.some(({ sentAt }) => askedAt - sentAt < READ_LAG_MS);
    return stage === 'serving' && this.stage !== 'over' && hasRecentNotice;
  }
}
