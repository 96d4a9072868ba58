import { neverAllows, sparesUnready, type Budget } from '../cluster/budget.ts';
import { HASH_LABEL } from '../cluster/detachment.ts';
import type { DrainPod } from '../cluster/pod.ts';
import {
  historyOf,
  podWait,
  type DrainState,
  type PodAction,
  type Refusal,
  type Step,
  type Wait,
} from './state.ts';

/** The keys of the budgets that earlier steps of the same plan have spent from. */
export type Spending = Set<string>;

/** For a pod that may go as soon as the API lets it. */
export function evictionStep(state: DrainState, pod: DrainPod, spending: Spending): Step {
  const { sending, asked, refusal } = historyOf(state, pod);
  const seen = state.cluster.budgetsOf(pod);
  // The API asks no budget about a pod that has not started.
  const budgets = pod.pending ? [] : seen.items;
  const [budget] = budgets;
  const blocked = refusal
    ? refusalWait(pod, refusal, budgets)
    : podWait(pod, 'evicting', 'being evicted', { moving: true });
  const send = (action: PodAction): Step => ({ action, wait: blocked });
  const resting = refusal !== undefined && state.now < refusal.retryAt;
  const rest = { wait: { ...blocked, until: refusal?.retryAt } };

  if (sending) return { wait: blocked };
  if (state.policy.disableEviction) return resting ? rest : send({ do: 'delete', pod, forced: false });
  if (seen.state === 'loading' && seen.problem === undefined) return { wait: blocked };
  if (budgets.length > 1) {
    return {
      ...(!asked && !resting && send({ do: 'evict', pod })),
      wait: overlapWait(pod, budgets, rest.wait.until),
    };
  }
  const superseded = refusal?.kind === 'disruption-budget' && refusal.budgetVersion !== budget?.version;
  if (resting && !superseded && refusal.kind !== 'disruption-budget') return rest;
  const mayRetry = !resting || superseded;
  if (budget === undefined || (!pod.serving && sparesUnready(budget))) {
    return mayRetry ? send({ do: 'evict', pod, budget }) : rest;
  }

  const { left, busy } = state.cluster.allowanceOf(budget);
  if (busy || spending.has(budget.key))
    return { wait: asked || left <= 1 ? budgetWait(pod, budget) : blocked };
  if (left > 0) {
    if (!mayRetry) return rest;
    spending.add(budget.key);
    return send({ do: 'evict', pod, budget, spends: true });
  }
  // Operators such as Strimzi move a pod when they see its eviction tried, so every pod is asked for once.
  // A webhook that refused may have been waiting for such a move, and is asked again whatever the budget.
  const ask = !asked || (refusal !== undefined && refusal.kind !== 'disruption-budget');
  const wait = refusal && refusal.kind !== 'disruption-budget' ? blocked : budgetWait(pod, budget);
  return { action: ask ? { do: 'evict', pod, budget } : undefined, wait };
}

const CURES: Partial<Record<Refusal['kind'], string>> = {
  admission: 'ask the owner of that webhook or policy to let the pod go',
};

function refusalWait(pod: DrainPod, { kind, message }: Refusal, [budget]: readonly Budget[]): Wait {
  if (kind === 'disruption-budget' && budget) return budgetWait(pod, budget);
  return podWait(pod, kind, message, { cure: CURES[kind], forever: kind === 'forbidden' });
}

function overlapWait(pod: DrainPod, budgets: readonly Budget[], until: number | undefined): Wait {
  const names = budgets.map(({ key }) => key).sort();
  const reason = `more than one disruption budget covers it (${names.join(', ')}), and the Eviction API refuses such a pod`;
  const cure = 'narrow their selectors so that only one matches';
  return podWait(pod, 'disruption-budget', reason, { cure, forever: true, until });
}

function budgetWait(pod: DrainPod, budget: Budget): Wait {
  const { key, healthy, desired, expected, failure } = budget;
  const blocked = (why: string, cure?: string) =>
    podWait(pod, 'disruption-budget', `disruption budget ${key} ${why}`, {
      cure,
      forever: cure !== undefined,
    });
  if (failure) return blocked(`has no valid status: ${failure}`, 'give it a whole number as minAvailable');
  if (!budget.observed) return blocked('has not been processed by its controller yet');
  if (expected === 0) {
    const why = 'counts replicas, and its pods have no controller to count';
    return blocked(why, 'give it a whole number as minAvailable');
  }
  if (!pod.serving && healthy === 0 && desired > 0) {
    const why = `needs ${desired} healthy and has none, so waiting will not help unless its pods recover`;
    return blocked(why, 'set unhealthyPodEvictionPolicy: AlwaysAllow on the budget');
  }
  if (neverAllows(budget))
    return blocked(
      `needs ${desired} of its ${expected} pods, so it never allows an eviction`,
      cureFor(pod, budget),
    );
  const wait = blocked(`needs ${desired} healthy and has ${healthy}`);
  if (!pod.serving)
    wait.cure = 'this pod is not Ready: unhealthyPodEvictionPolicy: AlwaysAllow would let it go';
  return wait;
}

function cureFor(pod: DrainPod, budget: Budget): string {
  if (budget.asksFirst) return 'ask its owner to move the pod or to raise maxUnavailable';
  const replaceable =
    pod.ownerKind === 'ReplicaSet' && HASH_LABEL in pod.labels && budget.desired === budget.expected;
  return `add a replica or loosen the budget${replaceable ? ', or start a replacement before the eviction with --replace-first' : ''}`;
}
