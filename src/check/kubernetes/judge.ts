import type { Findings, Gap } from '../finding.ts';
import { holdLimits } from '../holds.ts';
import type { CheckedWorkload, Inventory } from '../inventory.ts';
import { NODE_UNKNOWN, type Settings } from '../settings.ts';
import { admit } from './admission.ts';
import { advise, type Advice } from './advice/advice.ts';
import { patchFor } from './advice/patch.ts';
import { podTimeline } from './explain.ts';
import { link, type Linked, type Links } from './links.ts';
import type { DisruptionBudget } from './model.ts';
import { NodeLimits } from './node-limits.ts';
import { checkCleanup } from './rules/cleanup.ts';
import type { StopContext } from './rules/context.ts';
import { checkBudget, checkOverlap } from './rules/disruption.ts';
import { checkGrace, checkHooks } from './rules/grace.ts';
import { checkNode } from './rules/node.ts';
import { checkReadiness } from './rules/readiness.ts';
import { checkPacing, checkReplicas } from './rules/replicas.ts';
import { checkRollout } from './rules/rollout.ts';
import { checkAnnotations, checkMisplaced, checkNamespace } from './rules/settings.ts';
import { checkSidecars } from './rules/sidecars.ts';
import { checkDelay, checkDeregistration } from './rules/traffic.ts';

const PATCH_UNKNOWN: Gap = {
  what: 'what a Kustomize patch changes in the workload',
  cure: 'Check the output of kustomize build, not its sources.',
};
const KIND_UNKNOWN: Gap = { what: 'how the controller of a custom kind stops its pods' };

const STOP_RULES = [
  checkHooks,
  checkDelay,
  checkGrace,
  checkSidecars,
  checkDeregistration,
  checkNode,
  checkReadiness,
];

/** Applies every Kubernetes rule. Returns a way to draw each workload's stop, and to patch it. */
export function judgeManifests(inventory: Inventory, flags: Settings, findings: Findings): CheckedWorkload[] {
  const { manifests } = inventory;
  const settings = { ...flags, platform: flags.platform ?? manifests.platform };
  const links = link(manifests, settings.platform);
  const holds = holdLimits(settings, manifests.holders, manifests.hookTimeouts, findings);
  const nodes = new NodeLimits(settings, manifests, holds);
  const blocking = judgeBudgets(links, inventory, findings);

  for (const linked of links.workloads) {
    const { workload, budgets } = linked;
    const context = stopContextOf(linked, nodes);
    findings.checkIgnored(workload);
    checkAnnotations(workload, findings);
    checkMisplaced(workload, findings);
    for (const rule of STOP_RULES) rule(context, findings);
    if (!nodes.known) findings.unknown(workload, NODE_UNKNOWN);
    checkRollout(linked, findings);
    checkOverlap(linked, findings);
    checkPacing(linked, findings);
    // The fix of a blocking budget covers its single replica too.
    if (!budgets.some((budget) => blocking.has(budget))) checkReplicas(linked, findings);
  }
  for (const object of manifests.traffic) if (object.role === 'namespace') checkNamespace(object, findings);
  for (const cleanup of manifests.cleanups) checkCleanup(cleanup, findings);
  for (const fragment of manifests.fragments) {
    if (fragment.kind !== 'PodDisruptionBudget') findings.unknown(fragment, PATCH_UNKNOWN);
  }
  for (const custom of manifests.customWorkloads) findings.unknown(custom, KIND_UNKNOWN);

  return links.workloads.map((linked) => ({
    object: linked.workload.object,
    file: linked.workload.file,
    related: linked.budgets.map(({ object }) => object),
    draw: () => podTimeline(stopContextOf(linked, nodes)),
    patch: () => patchFor(linked, stopContextOf(linked, nodes).advice()),
  }));
}

/** Returns the budgets that block every eviction. */
function judgeBudgets(
  links: Links,
  { manifests, problems }: Inventory,
  findings: Findings,
): Set<DisruptionBudget> {
  const isPartial = links.workloads.length === 0 || problems.length > 0;
  const blocking = new Set<DisruptionBudget>();
  for (const selection of links.selections) {
    const { budget } = selection;
    const isForOperator = budget.selector.some(({ values }) =>
      values?.some((it) => manifests.otherNames.has(it)),
    );
    findings.checkIgnored(budget);
    if (checkBudget(selection, isForOperator || isPartial, findings)) blocking.add(budget);
  }
  return blocking;
}

function stopContextOf(linked: Linked, nodes: NodeLimits): StopContext {
  const admitted = admit(linked.workload, linked);
  const limits = nodes.of(linked.workload);
  let advice: Advice | undefined;
  return { linked, admitted, limits, advice: () => (advice ??= advise(linked, admitted, limits)) };
}
