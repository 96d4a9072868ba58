import type { Findings, Unchecked } from '../finding.ts';
import { holdLimits } from '../holds.ts';
import type { CheckedWorkload, Inventory } from '../inventory.ts';
import { NODE_UNKNOWN, type Settings } from '../settings.ts';
import { admit } from './admission.ts';
import { advise, type Advice } from './advice/advice.ts';
import { patchFor } from './advice/patch.ts';
import { podTimeline } from './explain.ts';
import { link, type Linked, type Links } from './links.ts';
import type { Pdb } from './model.ts';
import { NodeLimits } from './node-limits.ts';
import { checkCleanup } from './rules/cleanup.ts';
import type { StopContext } from './rules/context.ts';
import { checkPdb, checkOverlap } from './rules/disruption.ts';
import { checkGrace, checkHooks } from './rules/grace.ts';
import { checkNode } from './rules/node.ts';
import { checkReadiness } from './rules/readiness.ts';
import { checkPacing, checkReplicas } from './rules/replicas.ts';
import { checkRollout } from './rules/rollout.ts';
import { checkAnnotations, checkMisplaced, checkNamespace } from './rules/settings.ts';
import { checkSidecars } from './rules/sidecars.ts';
import { checkDelay, checkDeregistration } from './rules/traffic.ts';

const PATCH_UNKNOWN: Unchecked = {
  what: 'what a Kustomize patch changes in the workload',
  fix: 'Check the output of kustomize build, not its sources.',
};
const KIND_UNKNOWN: Unchecked = { what: 'how the controller of a custom kind stops its pods' };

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
export function checkManifests(inventory: Inventory, flags: Settings, findings: Findings): CheckedWorkload[] {
  const { manifests } = inventory;
  const settings = { ...flags, platform: flags.platform ?? manifests.platform };
  const links = link(manifests, settings.platform);
  const holds = holdLimits(settings, manifests.handlers, manifests.hookTimeouts, findings);
  const nodes = new NodeLimits(settings, manifests, holds);
  const blocking = checkPdbs(links, inventory, findings);

  for (const linked of links.workloads) {
    const { workload, pdbs } = linked;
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
    if (!pdbs.some((pdb) => blocking.has(pdb))) checkReplicas(linked, findings);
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
    related: linked.pdbs.map(({ object }) => object),
    draw: () => podTimeline(stopContextOf(linked, nodes)),
    patch: () => patchFor(linked, stopContextOf(linked, nodes).advice()),
  }));
}

/** Returns the budgets that block every eviction. */
function checkPdbs(links: Links, { manifests, problems }: Inventory, findings: Findings): Set<Pdb> {
  const isPartial = links.workloads.length === 0 || problems.length > 0;
  const blocking = new Set<Pdb>();
  for (const selection of links.selections) {
    const { pdb } = selection;
    const isForOperator = pdb.selector.some(({ values }) =>
      values?.some((it) => manifests.otherNames.has(it)),
    );
    findings.checkIgnored(pdb);
    if (checkPdb(selection, isForOperator || isPartial, findings)) blocking.add(pdb);
  }
  return blocking;
}

function stopContextOf(linked: Linked, nodes: NodeLimits): StopContext {
  const admitted = admit(linked.workload, linked);
  const limits = nodes.of(linked.workload);
  let advice: Advice | undefined;
  return { linked, admitted, limits, advice: () => (advice ??= advise(linked, admitted, limits)) };
}
