import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { TerminationEvent, TerminationView } from '../core/events.ts';
import { NOTICE_KINDS } from '../core/notice.ts';
import type { Clock } from '../lib/time/clock.ts';
import { SECOND } from '../lib/time/duration.ts';
import { PHASES, type Span } from '../lib/timeline/timeline.ts';
import type { Health, AgentView } from './health.ts';

const BUCKETS = [0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400];

const KINDS = { label: 'kind', values: NOTICE_KINDS.filter((kind) => kind !== 'launch') };
const MESSAGE_OUTCOMES = { label: 'outcome', values: ['malformed'] };
const DRAIN_OUTCOMES = { label: 'outcome', values: ['drained', 'unfinished'] };
const RESULTS = { label: 'result', values: ['CONTINUE', 'ABANDON', 'approved', 'no-hook'] };
const STEPS = { label: 'step', values: ['look-up', 'withdraw', 'record', 'release', 'undo'] };
const POST_OUTCOMES = { label: 'outcome', values: ['sent', 'lost'] };

interface CounterLabels {
  label?: string;
  /** The values of that label whose series start at zero. */
  values?: string[];
  byGroup?: boolean;
}

type Samples = [labels: Record<string, string>, value: number][];

/** lastcall's own metrics. Each known series starts at zero, so that an alert sees its first increase. */
export class AgentMetrics {
  readonly #counters;
  readonly #phases: Histogram<'phase'>;

  constructor(registry: Registry, clock: Clock, agent: AgentView, health: Health) {
    const registers = [registry];
    const counter = (name: string, help: string, { label, values = [], byGroup }: CounterLabels = {}) => {
      const series = label === undefined ? [{}] : values.map((value) => ({ [label]: value }));
      return new Counter({
        name: `lastcall_${name}_total`,
        help,
        labelNames: [...(label ? [label] : []), ...(byGroup ? ['group'] : [])],
        registers,
        collect() {
          const groups = byGroup ? groupsOf(agent).map((group) => ({ group })) : [{}];
          for (const labels of series) for (const group of groups) this.inc({ ...labels, ...group }, 0);
        },
      });
    };
    const byGroup = true;
    this.#counters = {
      notices: counter('notices', 'Notices acted on.', { ...KINDS, byGroup }),
      messages: counter('queue_messages', 'Queue messages, by what was done with them.', MESSAGE_OUTCOMES),
      drains: counter('drains', 'Drains that have ended.', { ...DRAIN_OUTCOMES, byGroup }),
      releases: counter('releases', 'Machines released to the cloud.', { ...RESULTS, byGroup }),
      heartbeats: counter('heartbeats', 'Heartbeats that Auto Scaling accepted.'),
      heartbeatFailures: counter('heartbeat_failures', 'Heartbeats that failed.'),
      lastResort: counter('last_resort_stops', 'Pods or allocations stopped by the last resort.', {
        byGroup,
      }),
      failures: counter('step_failures', 'Steps that failed and were retried.', STEPS),
      webhooks: counter('webhook_posts', 'Webhook posts, sent or given up.', POST_OUTCOMES),
    };
    const help = 'Time that a released machine spent in each phase.';
    this.#phases = new Histogram({
      name: 'lastcall_phase_duration_seconds',
      help,
      labelNames: ['phase'],
      buckets: BUCKETS,
      registers,
    });
    for (const phase of PHASES) this.#phases.zero({ phase });
    registerGauges(registry, clock, agent, health);
  }

  onEvent(event: TerminationEvent): void {
    const counters = this.#counters;
    const group = groupOf(event.termination);
    if (event.type === 'noticed') counters.notices.inc({ kind: event.notice.kind, group });
    if (event.type === 'drain-ended' && event.termination.node)
      counters.drains.inc({ outcome: event.outcome, group });
    if (event.type === 'heartbeat')
      counters[event.error === undefined ? 'heartbeats' : 'heartbeatFailures'].inc();
    if (event.type === 'last-resort') counters.lastResort.inc({ group }, event.count);
    if (event.type === 'failed') counters.failures.labels(event.step).inc();
    if (event.type !== 'released') return;
    counters.releases.inc({ result: event.result ?? 'no-hook', group });
    // The hold is drawn as a delay, but it lasts through every phase.
    const isHold = ({ phase, subject }: Span) =>
      phase === 'delay' && subject === event.termination.instanceId;
    for (const phase of PHASES) {
      const spans = event.timeline.spans.filter((span) => span.phase === phase && !isHold(span));
      if (spans.length > 0) this.#phases.observe({ phase }, coveredMs(spans) / SECOND);
    }
  }

  onMessage(outcome: string): void {
    this.#counters.messages.labels(outcome).inc();
  }

  onWebhook(delivered: boolean): void {
    this.#counters.webhooks.labels(delivered ? 'sent' : 'lost').inc();
  }
}

/** Time during which at least one of the spans went on. */
function coveredMs(spans: Span[]): number {
  let [total, reached] = [0, 0];
  for (const { startMs, endMs } of spans.toSorted((a, b) => a.startMs - b.startMs)) {
    total += Math.max(endMs - Math.max(startMs, reached), 0);
    reached = Math.max(reached, endMs);
  }
  return total;
}

function registerGauges(registry: Registry, clock: Clock, agent: AgentView, health: Health): void {
  const gauge = (name: string, help: string, labelNames: string[], read: () => Samples) =>
    new Gauge({
      name: `lastcall_${name}`,
      help,
      labelNames,
      registers: [registry],
      collect() {
        this.reset();
        for (const [labels, value] of read()) this.inc(labels, value);
      },
    });
  const secondsTo = (time: number) => (time - clock.now()) / SECOND;
  const unfinished = () => agent.views().filter(({ outcome }) => outcome !== 'drained');

  gauge('leader', '1 if this agent is the leader.', [], () => [[{}, Number(agent.role === 'leader')]]);
  gauge('notice_silence_seconds', 'Time since notices could last be read.', [], () => [
    [{}, health.silenceMs / SECOND],
  ]);
  gauge('terminations', 'Terminations under way.', ['phase', 'group'], () => [
    ...PHASES.flatMap((phase): Samples => groupsOf(agent).map((group) => [{ phase, group }, 0])),
    ...agent.views().map((view): Samples[number] => [{ phase: view.phase, group: groupOf(view) }, 1]),
  ]);
  gauge('cloud_notices', 'Notices in force, as Azure or Compute Engine calls them.', ['type'], () =>
    agent
      .views()
      .flatMap(({ notices }) => notices.flatMap(({ type }): Samples => (type ? [[{ type }, 1]] : []))),
  );
  gauge('oldest_hold_age_seconds', 'Age of the oldest open lifecycle action.', [], () => {
    const ages = agent.views().map(({ heldSince = Infinity }) => -secondsTo(heldSince));
    return [[{}, Math.max(0, ...ages)]];
  });
  gauge(
    'time_left_seconds',
    'Time to the deadline of each node that is not yet drained.',
    ['node', 'group'],
    () =>
      unfinished().flatMap((view): Samples => {
        if (!view.node || view.deadline === undefined) return [];
        return [[{ node: view.node.name, group: groupOf(view) }, Math.max(secondsTo(view.deadline), 0)]];
      }),
  );
  gauge('blockers', 'What each drain waits for.', ['node', 'kind', 'group'], () =>
    unfinished().flatMap((view): Samples => {
      const node = view.node?.name ?? view.instanceId;
      return view.blockers.map(({ kind }) => [{ node, kind, group: groupOf(view) }, 1]);
    }),
  );
}

/** Empty for a machine that is in no group, or whose group is not known. */
function groupOf({ machine }: Pick<TerminationView, 'machine'>): string {
  return machine.group ?? '';
}

function groupsOf({ groups }: AgentView): string[] {
  return ['', ...groups];
}
