// One set of changes for each workload. Every finding about its stop gives these, so that they agree.
import { fromLabelSelector } from '../../../lib/kubernetes/selector.ts';
import { SECOND } from '../../../lib/time/duration.ts';
import type { Limit } from '../../settings.ts';
import { admit, type AdmittedPod } from '../admission.ts';
import type { Linked } from '../links.ts';
import type { Placement } from '../model.ts';
import { earlyHelpers, type ContainerStop } from '../stop.ts';
import { missingDelays, type MissingDelay } from '../traffic/delay.ts';
import { overlapsInRollout } from '../replicas.ts';
import { NGINX_DELAY_FLAG } from '../waits.ts';
import { setNginxDelay, setProxyWait, setSleep, type Change } from './changes.ts';
import { WorkloadDraft } from './draft.ts';
import { chooseGrace, type GraceChoice } from './grace.ts';

export interface Advice {
  changes: Change[];
  /** The limits of its nodes that are shorter than its grace period, once the changes are made. */
  outlasted: Limit[];
  /** The stop would not fit those limits, so they have to be lifted first. */
  needsLongerNodes: boolean;
}

/** The delays that a pod lacks. With no second pod to take its requests, a delay gains nothing. */
export function usefulDelays(linked: Linked, { stop }: AdmittedPod): MissingDelay[] {
  const gains = linked.paths.length > 0 && !linked.workload.runsToEnd && overlapsInRollout(linked);
  return gains ? missingDelays(linked.paths, stop) : [];
}

const MOST_ROUNDS = 3;
/** Matches no known node. It stands for the longer-lived nodes to which the advice moves a pod. */
const ELSEWHERE: Placement = { nodeSelector: {}, terms: [fromLabelSelector(undefined)], tolerations: [] };

/** `nodeLimits` has the shortest first. */
export function advise(linked: Linked, admitted: AdmittedPod, nodeLimits: Limit[]): Advice {
  const limits = linked.workload.ignored.includes('grace-outlasts-node') ? [] : nodeLimits;
  const outlasting = (graceMs: number) => limits.filter(({ ms }) => ms < graceMs);
  const plan = planChanges(linked, admitted, limits);
  const outlasted = outlasting(plan.graceMs);
  const isNewlyOutlasted = outlasted.length > outlasting(admitted.pod.graceMs.value).length;
  const cannotFit = plan.changes.length > 0 && (!plan.fits || isNewlyOutlasted);
  const inPlace = { changes: plan.changes, outlasted, needsLongerNodes: false };
  if (!cannotFit && outlasted.length === 0) return inPlace;

  // guard holds its delay back on spot nodes, so a pod that leaves them may need other changes.
  const moved = { ...linked, workload: { ...linked.workload, placement: ELSEWHERE } };
  const admittedElsewhere = admit(moved.workload, moved);
  if (!cannotFit && admittedElsewhere.addedDelay?.seconds === admitted.addedDelay?.seconds) return inPlace;
  const { changes, graceMs } = planChanges(moved, admittedElsewhere, []);
  const needsLongerNodes = plan.changes.length + changes.length > 0;
  return { changes, outlasted: outlasting(graceMs), needsLongerNodes };
}

/** Works from the inside out, since each wait has to fit in the next: hooks, delay, sidecars, grace period. */
function planChanges(
  linked: Linked,
  admitted: AdmittedPod,
  limits: Limit[],
): GraceChoice & { changes: Change[] } {
  const { ignored, containers } = linked.workload;
  const draft = new WorkloadDraft(linked, admitted);
  if (!ignored.includes('broken-prestop')) {
    draft.make(containers.flatMap((it) => (it.hook?.intended ? setSleep(it, it.hook.intended.sleepMs) : [])));
  }
  let fits = true;
  // What guard adds depends on the grace period, so a new one may call for another round.
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const before = draft.admitted;
    lengthenWaits(draft, linked);
    const addedSeconds = draft.admitted.addedDelay?.seconds;
    const choice = chooseGrace(before, draft.admitted, limits[0], draft.changes.size > 0);
    fits &&= choice.fits;
    draft.setGrace(choice.graceMs);
    if (draft.admitted.addedDelay?.seconds === addedSeconds) break;
  }
  return { changes: draft.allChanges(), graceMs: draft.admitted.pod.graceMs.value, fits };
}

function lengthenWaits(draft: WorkloadDraft, linked: Linked): void {
  const { ignored } = linked.workload;
  const delays = () =>
    ignored.includes('delay-too-short')
      ? []
      : usefulDelays(linked, draft.admitted).filter((it) => !it.uncertain);
  const helpers = () => (ignored.includes('sidecar-stops-first') ? [] : earlyHelpers(draft.admitted.stop));
  if (draft.admitted.addedDelay && delays().length + helpers().length > 0)
    draft.make(writeOutGuardDelay(draft));
  draft.make(addDelay(draft, delays()));
  draft.make(helpers().flatMap(({ helper, application }) => outlast(draft, helper, application)));
}

/** A longer hook in one container may lead `guard` to add nothing, so the others must not depend on it. */
function writeOutGuardDelay(draft: WorkloadDraft): Change[] {
  const { seconds = 0, containers: names = [] } = draft.admitted.addedDelay ?? {};
  const sleepers = draft.workload.containers.filter(({ name }) => names.includes(name));
  return sleepers.flatMap((container) => draft.sleep(container, seconds * SECOND));
}

/** The server needs the containers beside it for as long as it serves, so those with no hook sleep too. */
function addDelay(draft: WorkloadDraft, missing: MissingDelay[]): Change[] {
  const longestMs = Math.max(0, ...missing.map(({ path }) => path.lateRequests.ms));
  return draft.admitted.stop.containers.flatMap(({ container, delay, helper, signalAtMs }) => {
    const written = draft.written(container);
    const served = missing.find(({ server }) => server.container === container);
    if (!written) return [];
    const usesFlag = written.program === 'ingress-nginx' && (!delay || delay.source === NGINX_DELAY_FLAG);
    if (served && usesFlag && written.hook?.command)
      return setNginxDelay(written, served.path.lateRequests.ms - signalAtMs);
    if (served && written.hook) return setSleep(written, served.sleepMs);
    const sleepMs = longestMs - (delay?.ms ?? 0);
    const joins = served !== undefined || (!written.hook && !written.nativeSidecar && !helper);
    return joins && sleepMs > signalAtMs ? setSleep(written, sleepMs) : [];
  });
}

function outlast(draft: WorkloadDraft, helper: ContainerStop, application: ContainerStop): Change[] {
  const { container, delay, signalAtMs } = helper;
  const { injected } = container;
  if (!injected) return draft.sleep(container, application.endMs - (delay?.ms ?? 0));
  // A wait that is a hook takes the place of guard's. Any other comes after it.
  return [setProxyWait(injected, application.endMs - (injected.waitsInHook ? 0 : signalAtMs))];
}
