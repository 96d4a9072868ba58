import type { Machine } from '../cloud.ts';
import type { Context } from '../context.ts';
import type { Observation } from '../decide/decision.ts';
import type { EndedNotices } from '../ended-notices.ts';
import type { Notice } from '../notice.ts';
import { noticesIn, recordIn, type Milestones } from '../record.ts';
import { HoldTracker } from './hold-tracker.ts';
import { MachineTracker } from './machine-tracker.ts';
import { NoticeSet, type News } from './notice-set.ts';
import type { Owner } from './owner.ts';

type Outside = Omit<Observation, 'leading' | 'othersPending' | 'progress' | 'drainsEarly'>;

/** What a termination learns from outside: its notices, their hold, and its machine and node. */
export class Observer {
  readonly notices: NoticeSet;
  readonly target: MachineTracker;
  readonly hold: HoldTracker;
  readonly #onNewHold: () => void;

  /** `onNewHold` is called when a notice shows that the hold has ended, and that another has begun. */
  constructor(context: Context, machine: Machine, ended: EndedNotices, owner: Owner, onNewHold: () => void) {
    this.notices = new NoticeSet(ended);
    this.target = new MachineTracker(context, machine, owner);
    const stored = recordIn(this.target.node?.record)?.hold;
    this.hold = new HoldTracker(context, () => this.target.machine, stored, owner);
    this.#onNewHold = onNewHold;
  }

  take(notice: Notice): News {
    if (this.hold.current?.isFollowedBy?.(notice)) {
      this.notices.drop(({ kind }) => kind === notice.kind);
      this.hold.keepOnlyFor(this.notices.all);
      this.#onNewHold();
    }
    const news = this.notices.add(notice);
    if (news !== 'nothing' && !notice.cancelled) this.hold.take(notice);
    return news;
  }

  /** Another agent may have stored a notice whose message is gone. Says whether any was new. */
  takeStoredNotices(): boolean {
    const { node } = this.target;
    return (node ? noticesIn(node) : []).map((notice) => this.take(notice)).includes('new');
  }

  /** Drops the notices that have expired, and says how things stand. */
  observe({ cordoned }: Milestones, isCordoned: boolean, now: number): Outside {
    const { machine, node, provenAbsent, candidates, downSince } = this.target;
    const rebooted =
      node?.ready === true && cordoned?.bootId !== undefined && node.bootId !== cordoned.bootId;
    this.notices.dropExpired({ machine, rebooted, hold: this.hold.current?.state() }, now);
    this.hold.keepOnlyFor(this.notices.all);
    const present = isCordoned ? 'cordoned' : 'schedulable';
    const absent = provenAbsent ? 'none' : 'unknown';
    return {
      notices: this.notices.all,
      hold: this.hold.current?.state(),
      node: node ? present : absent,
      unreachable: node?.unreachable,
      bootId: node?.bootId,
      rebooted,
      candidates,
      downSince,
    };
  }
}
