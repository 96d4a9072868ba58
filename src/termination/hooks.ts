import { DeniedError } from '../errors/remote.ts';
import type { AutoScaling, Hook } from './cloud.ts';
import type { Context } from './context.ts';
import type { Notice } from './notice.ts';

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
  return candidates.filter(
    ({ name, target }) =>
      target === 'our-queue' ||
      (target === 'topic' && heardFrom.has(name)) ||
      (target === 'none' && candidates.length === 1),
  );
}

export interface GroupSettings {
  /** Absent if we may not read them. */
  hooks?: Hook[];
  retainsAbandoned: boolean;
}

/** Long enough for a wave of notices to share one look-up, short enough to see an edited hook. */
const FRESH_MS = 10_000;

/** What is known of each group's hooks. */
export class HookDirectory {
  readonly #context: Context;
  readonly #autoScaling: AutoScaling;
  readonly #signal: AbortSignal;
  readonly #lookUps = new Map<string, { at: number; settings: Promise<GroupSettings> }>();
  readonly #heardFrom = new Map<string, Set<string>>();
  readonly #reportedDenials = new Set<string>();

  constructor(context: Context, autoScaling: AutoScaling, signal: AbortSignal) {
    this.#context = context;
    this.#autoScaling = autoScaling;
    this.#signal = signal;
  }

  hear({ action }: Notice): void {
    if (!action?.addressedToUs) return;
    this.#heardFrom.set(action.group, new Set(this.#heardFrom.get(action.group)).add(action.hook));
  }

  /** The names of our hooks. Without the group's hooks, those that need no look-up to be sure of. */
  own(group: string, transition: Hook['transition'], hooks: Hook[] | undefined, notices: Notice[]): string[] {
    const { hookNames } = this.#context.policy;
    if (hooks)
      return ownHooks(hooks, transition, hookNames, this.#heardFrom.get(group)).map(({ name }) => name);
    if (hookNames.length > 0) return [...hookNames];
    return [...new Set(notices.flatMap(({ action }) => (action?.addressedToUs ? [action.hook] : [])))];
  }

  settings(group: string): Promise<GroupSettings> {
    const now = this.#context.clock.monotonic();
    for (const [name, { at }] of this.#lookUps) if (now - at > FRESH_MS) this.#lookUps.delete(name);
    let settings = this.#lookUps.get(group)?.settings;
    if (!settings) {
      settings = this.#lookUp(group);
      this.#lookUps.set(group, { at: now, settings });
      settings.catch(() => this.#lookUps.delete(group));
    }
    return settings;
  }

  async #lookUp(group: string): Promise<GroupSettings> {
    const [hooks, groups] = await Promise.all([
      this.#unlessDenied(
        this.#autoScaling.hooks(group, this.#signal),
        'hooks are assumed to time out after 5m, and one that EventBridge delivers needs --hook-name',
      ),
      this.#unlessDenied(
        this.#autoScaling.groups([group], this.#signal),
        'groups are assumed not to retain abandoned instances',
      ),
    ]);
    return { hooks, retainsAbandoned: groups?.[0]?.retainsAbandoned ?? false };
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
