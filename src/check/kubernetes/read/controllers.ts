import { OPTIONS, type OptionValues } from '../../../agent/options.ts';
import { figureOf, given } from '../../../budget/figure.ts';
import { FIGURES } from '../../../budget/figures.ts';
import { findGiven, toLongFlags, type Given } from '../../../compat/nth/read-options.ts';
import { parseToggle } from '../../../lib/input/option-values.ts';
import { tryParseDuration } from '../../../lib/time/duration.ts';
import type { Container, Manifests, Workload } from '../model.ts';
import { flagOf, ownArguments } from '../programs.ts';

/** Notes what a workload means for all the others, if it drains nodes or makes load balancers. */
export function readController(workload: Workload, manifests: Manifests): void {
  for (const container of workload.containers) {
    const { program } = container;
    if (program === 'karpenter') manifests.nodeAutoscalers.add('Karpenter');
    if (program === 'cluster-autoscaler') readClusterAutoscaler(workload, container, manifests);
    if (program === 'aws-load-balancer-controller') {
      manifests.controllerTargets = flagOf(container, '--default-target-type') === 'ip' ? 'pods' : 'nodes';
    }
    if (program === 'termination-handler' || program === 'lastcall agent')
      readHandler(workload, container, manifests);
  }
}

function readClusterAutoscaler({ object }: Workload, container: Container, manifests: Manifests): void {
  const { graceCaps, nodeAutoscalers } = manifests;
  nodeAutoscalers.add('cluster-autoscaler');
  // This replaces the one limit with one for each priority class.
  if (flagOf(container, '--drain-priority-config') !== undefined) return;
  const flag = '--max-graceful-termination-sec';
  const written = figureOf(flagOf(container, flag), `${flag} of ${object}`);
  const figure = written ?? FIGURES.autoscalerGrace;
  graceCaps.push({ ...figure, certain: written !== undefined, fix: `raise ${flag}`, byAutoscaler: true });
}

function readHandler(workload: Workload, container: Container, { graceCaps, handlers }: Manifests): void {
  const isLastcall = container.program === 'lastcall agent';
  const options = givenOptions(container);
  const duration = (flag: keyof OptionValues) => tryParseDuration(options.get(flag)?.text);
  const toggle = (flag: keyof OptionValues) => parseToggle(options.get(flag)?.text ?? '');
  const capMs = duration('pod-termination-grace-period');
  if (capMs !== undefined) {
    const figure = given(capMs, `--pod-termination-grace-period of ${workload.object}`);
    graceCaps.push({ ...figure, certain: true, fix: 'set that option to -1', byAutoscaler: false });
  }
  const fromQueue = toggle('enable-sqs-termination-draining') ?? (isLastcall && options.has('queue-url'));
  if (!fromQueue) return;
  const intervalMs = duration('heartbeat-interval');
  handlers.push({
    subject: workload,
    heartbeats: isLastcall ? !toggle('no-heartbeat') : intervalMs !== undefined,
    intervalMs,
    untilMs: duration('heartbeat-until'),
    attemptMs: isLastcall
      ? undefined
      : (duration('node-termination-grace-period') ?? FIGURES.terminationHandlerGrace.ms),
  });
}

/** The options as the agent would find them. Values stay text, since one may be a `$(VARIABLE)`. */
function givenOptions({ argv, env }: Container): Given {
  try {
    const flags = { argv: toLongFlags(OPTIONS, ownArguments(argv)) };
    return findGiven(OPTIONS, (flag) => flagOf(flags, `--${flag}`), env).given;
  } catch {
    // A flag lacks its value, so the program would not start.
    return new Map();
  }
}
