import type { Blocker, Forecast, ForecastStep } from '../core/host.ts';
import { formatElapsed } from '../lib/time/duration.ts';
import { timelineJson } from '../lib/timeline/json.ts';
import { harmless, pad, tableLines, widthOf } from '../lib/timeline/text.ts';
import { endOf } from '../lib/timeline/timeline.ts';
import { describe } from './drain-progress.ts';
import type { DrainResult, Ending } from '../core/manual-drain.ts';

const listOf = (heading: string, items: readonly string[]) =>
  items.length === 0 ? [] : [heading, ...items.map((item) => `  ${item}`)];

const blockersUnder = (heading: string, blockers: readonly Blocker[]) =>
  listOf(heading, blockers.map(describe));

export function refusalLines({ node, refusals }: Forecast): string[] {
  return blockersUnder(`error: node ${node} will not be drained:`, refusals);
}

export function stuckLines({ node, stuck }: Forecast): string[] {
  return blockersUnder(`warning: the drain of node ${node} will be blocked until somebody steps in:`, stuck);
}

export function planText(forecast: Forecast): string {
  const { node, steps, warnings } = forecast;
  const cordon: ForecastStep = { phase: 'withdraw', action: 'wait', subject: `node ${node}` };
  const column = Math.max(...[cordon, ...steps].map(({ subject }) => widthOf(subject)));
  const row = ({ phase, subject, reason, lastResortMs }: ForecastStep, action: string) => {
    const lastResort =
      lastResortMs === undefined ? [] : [`stopped after ${formatElapsed(lastResortMs)} at the latest`];
    const detail = [...(reason === undefined ? [] : [reason]), ...lastResort].join('; ');
    return harmless(
      `${pad(phase ?? '', 8)}  ${pad(action, 7)}  ${pad(subject, column)}  ${detail}`,
    ).trimEnd();
  };
  return [
    ...listOf(`Plan for node ${node} (dry run):`, [
      row(cordon, 'cordon'),
      ...steps.map((step) => row(step, step.action)),
    ]),
    ...warnings.map((warning) => harmless(`warning: ${warning}`)),
    ...stuckLines(forecast),
    ...refusalLines(forecast),
  ].join('\n');
}

const WHY_NOT: Record<Exclude<Ending, 'drained'>, string> = {
  failed: 'retrying would not help',
  timeout: '--timeout ran out',
  deadline: 'the deadline has passed',
  interrupted: 'the drain was interrupted',
};

export function successLine({ node, stopped, forced, timeline }: DrainResult['nodes'][number]): string {
  const byForce = forced > 0 ? `, ${forced} of them by force` : '';
  return `node ${node} drained in ${formatElapsed(endOf(timeline))}: ${stopped} stopped${byForce}`;
}

export function summaryLines({ workloads = [] }: DrainResult): string[] {
  if (workloads.length === 0) return [];
  const rows = workloads.map(({ name, replicas, stopped, replacedFirst, forced, fewestReady }) =>
    [harmless(name), stopped, replacedFirst, forced, `${fewestReady} of ${replicas}`].map(String),
  );
  return ['', ...tableLines([['WORKLOAD', 'STOPPED', 'REPLACED FIRST', 'FORCED', 'FEWEST READY'], ...rows])];
}

export function failureLines({ ending, nodes }: DrainResult): string[] {
  if (ending === 'drained') {
    const cutOff = nodes.filter(({ forced }) => forced > 0);
    return cutOff.map(
      ({ node, forced }) =>
        `error: node ${node} is empty, but ${forced} of its pods or allocations had to be stopped by force`,
    );
  }
  const failures = nodes
    .filter(({ state }) => state !== 'drained')
    .flatMap(({ node, blockers }) => [
      `error: node ${node} is not drained, because ${WHY_NOT[ending]}. It stays cordoned, waiting for:`,
      ...blockers.map((blocker) => `  ${describe(blocker)}`),
    ]);
  const next = 'Run this again to carry on, or with --undo to put the node back in service.';
  return ending === 'timeout' || ending === 'interrupted' ? [...failures, next] : failures;
}

export function resultJson({ ending, nodes, workloads }: DrainResult): object {
  return {
    outcome: ending,
    nodes: nodes.map(({ node, state, stopped, forced, blockers, timeline }) => ({
      node,
      drained: state === 'drained',
      stopped,
      forced,
      blockers,
      timeline: timelineJson(timeline),
    })),
    workloads,
  };
}

export function refusedJson(forecasts: readonly Forecast[]): object {
  return {
    outcome: 'refused',
    nodes: forecasts.map(({ node, refusals }) => ({
      node,
      drained: false,
      stopped: 0,
      forced: 0,
      blockers: refusals,
    })),
  };
}
