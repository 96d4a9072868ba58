import { budgetFor, type Budget, type BudgetOptions } from './budget.ts';
import { given, inSeconds, type Figure } from './figure.ts';
import { LOAD_BALANCERS, type LoadBalancerKind } from './figures.ts';
import { spotNoticeOn } from './limits.ts';
import type { Observation } from './observation.ts';
import type { Platform, Topology } from './platform.ts';

/** What the user has said. It wins over what a cluster shows. */
export interface Question extends BudgetOptions {
  platform?: Platform;
  topology?: Topology;
  /** The budget must fit into a spot notice. */
  spot?: boolean;
  nodeDeadlineMs?: number;
}

/** What `lastcall budget -o json` prints. */
export interface Answer extends Budget {
  platform: Platform;
  topology: Topology;
  /** Where the platform and topology were seen. */
  source?: string;
  loadBalancer?: LoadBalancerKind;
  /** What was taken to be in front, since no load balancer was named. */
  assumption?: string;
  /** Why it does not fit the machine. */
  problem?: string;
}

const ASSUMED: Record<Platform, { balancer: string; others: LoadBalancerKind[] }> = {
  aws: { balancer: 'a Network Load Balancer, the slowest on AWS', others: ['alb', 'kubernetes'] },
  gcp: { balancer: 'a passthrough load balancer, the slowest on GCP', others: ['gke-ingress', 'kubernetes'] },
  azure: { balancer: 'a slow load balancer of unknown kind', others: ['azure', 'kubernetes'] },
  none: { balancer: 'a slow load balancer of unknown kind', others: ['haproxy', 'kubernetes'] },
};

export function answerTo(question: Question, observation: Observation | undefined): Answer {
  const { loadBalancer, spot, nodeDeadlineMs } = question;
  const balancerPlatform = loadBalancer && LOAD_BALANCERS[loadBalancer].platform;
  const platform = balancerPlatform ?? question.platform ?? observation?.platform ?? 'none';
  const topology = question.topology ?? observation?.topology ?? 'highly-available';
  const budget = budgetFor({ ...question, platform, topology });

  const limits: Figure[] = [];
  if (spot) limits.push(spotNoticeOn(platform));
  if (nodeDeadlineMs !== undefined) limits.push(given(nodeDeadlineMs, '--node-deadline'));
  const [tightest] = limits.toSorted((a, b) => a.ms - b.ms);

  return {
    platform,
    topology,
    source: observation?.source,
    loadBalancer,
    ...budget,
    assumption: loadBalancer || topology === 'single-replica' ? undefined : assumptionOn(platform),
    problem: tightest && whyItDoesNotFit(budget, tightest),
  };
}

function assumptionOn(platform: Platform): string {
  const { balancer, others } = ASSUMED[platform];
  const examples = others.map(
    (kind) => `${kind} gives ${inSeconds(budgetFor({ loadBalancer: kind }).delayMs)}`,
  );
  return `The delay assumes ${balancer}. Name yours with --load-balancer: ${examples.join(', and ')}.`;
}

function whyItDoesNotFit({ delayMs, marginMs, graceMs }: Budget, limit: Figure): string | undefined {
  if (graceMs <= limit.ms) return undefined;
  const machineTime = `${inSeconds(limit.ms)} (${limit.source})`;
  const leftMs = limit.ms - delayMs - marginMs;
  if (leftMs > 0) {
    return (
      `The grace period of ${inSeconds(graceMs)} outlasts the machine's ${machineTime}. ` +
      `It fits if requests finish within ${inSeconds(leftMs)}: pass --in-flight ${inSeconds(leftMs)}.`
    );
  }
  return (
    `No setting can work: requests keep coming for ${inSeconds(delayMs)}, and the machine lasts ${machineTime}. ` +
    'Use machines that last longer, a load balancer that lets go sooner, or clients that retry.'
  );
}
