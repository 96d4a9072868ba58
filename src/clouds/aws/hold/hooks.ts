import type { Notice } from '../../../core/notice.ts';
import { DeniedError } from '../../../lib/errors/remote.ts';
import { Readings } from '../../../lib/time/readings.ts';
import type { AwsContext } from '../context.ts';
import type { Hook } from './auto-scaling.ts';
import { actionOf, type NoticeAction } from './lifecycle.ts';

/** `lastcall`, or a name like `lastcall-launch`, since two hooks of a group cannot share a name. */
function isNamedForUs(hook: string): boolean {
  return /^lastcall(-|$)/i.test(hook);
}

/** Its name or its target shows that it is ours, whatever other hooks the group has. */
export function isPlainlyOurs({ name, target }: Hook, hookNames: readonly string[]): boolean {
  return hookNames.length > 0 ? hookNames.includes(name) : isNamedForUs(name) || target === 'our-queue';
}

/**
 * Which of a group's hooks are ours to hold and complete. `heardFrom` names those whose own message has
 * reached our queue, the only sign that an SNS topic leads there.
 */
export function ownHooks(
  hooks: readonly Hook[],
  transition: Hook['transition'],
  hookNames: readonly string[],
  heardFrom: ReadonlySet<string> = new Set(),
): Hook[] {
  const candidates = hooks.filter((hook) => hook.transition === transition);
  if (hookNames.length > 0) return candidates.filter((hook) => hookNames.includes(hook.name));
  // aws-node-termination-handler's instructions set up one termination hook with no target. A launch hook with
  // none usually belongs to a Lambda function or to user data.
  const isOnlyTerminationHook = transition === 'terminate' && candidates.length === 1;
  return candidates.filter(
    (hook) =>
      isPlainlyOurs(hook, hookNames) ||
      (hook.target === 'topic' && heardFrom.has(hook.name)) ||
      (hook.target === 'none' && isOnlyTerminationHook),
  );
}

/** Long enough for a wave of notices to share one look-up, short enough to see an edited hook. */
const FRESH_MS = 10_000;

/** Looks up each group's hooks, and remembers which have sent a message to our queue. */
export class HookDirectory {
  readonly #context: AwsContext;
  readonly #signal: AbortSignal;
  readonly #hooks: Readings<Hook[] | undefined>;
  readonly #retention: Readings<boolean>;
  readonly #heardFrom = new Map<string, Set<string>>();
  readonly #reportedDenials = new Set<string>();

  constructor(context: AwsContext, signal: AbortSignal) {
    this.#context = context;
    this.#signal = signal;
    this.#hooks = new Readings(context.clock);
    this.#retention = new Readings(context.clock);
  }

  /** Only for notices from the queue: one from a node's record must not affect the group's other machines. */
  learnFrom(notice: Notice): void {
    const action = actionOf(notice);
    if (!action?.addressedToUs) return;
    this.#heardFrom.set(action.group, new Set(this.#heardFrom.get(action.group)).add(action.hook));
  }

  /** The names of our hooks. If `hooks` could not be read, those that --hook-name or a message names. */
  own(
    group: string,
    transition: Hook['transition'],
    hooks: Hook[] | undefined,
    actions: NoticeAction[],
  ): string[] {
    const { hookNames } = this.#context.policy;
    const addressed = actions
      .filter((action) => action.addressedToUs || isNamedForUs(action.hook))
      .map(({ hook }) => hook);
    if (!hooks) return [...new Set(hookNames.length > 0 ? hookNames : addressed)];
    const heardFrom = new Set([...addressed, ...(this.#heardFrom.get(group) ?? [])]);
    return ownHooks(hooks, transition, hookNames, heardFrom).map(({ name }) => name);
  }

  /** `undefined` if IAM denies the look-up. */
  hooks(group: string): Promise<Hook[] | undefined> {
    const consequence =
      'hooks are assumed to time out after 5m, and one that EventBridge delivers needs the name lastcall, or --hook-name';
    return this.#hooks.get(group, FRESH_MS, () =>
      this.#unlessDenied(this.#context.autoScaling.hooks(group, this.#signal), consequence),
    );
  }

  retainsAbandoned(group: string): Promise<boolean> {
    return this.#retention.get(group, FRESH_MS, async () => {
      const consequence = 'groups are assumed not to retain abandoned instances';
      const groups = await this.#unlessDenied(
        this.#context.autoScaling.groups([group], this.#signal),
        consequence,
      );
      return groups?.[0]?.retainsAbandoned ?? false;
    });
  }

  async #unlessDenied<T>(call: Promise<T>, consequence: string): Promise<T | undefined> {
    try {
      return await call;
    } catch (error) {
      if (!(error instanceof DeniedError)) throw error;
      if (!this.#reportedDenials.has(error.permission)) {
        this.#reportedDenials.add(error.permission);
        this.#context.log.error(`IAM denies ${error.permission}, so ${consequence}`);
      }
      return undefined;
    }
  }
}
