import type { Command } from 'commander';
import type { Logger } from '../telemetry/logger.ts';
import { Coordinator } from '../termination/coordinator.ts';
import { dryRunAutoScaling, dryRunHost } from '../termination/dry-run.ts';
import type { TerminationEvent } from '../termination/events.ts';
import type { Policy } from '../termination/policy.ts';
import { systemClock as clock } from '../time/clock.ts';
import { MINUTE } from '../time/duration.ts';
import { childScope } from '../time/wait.ts';
import { timelineJson } from '../timeline/json.ts';
import { openCloud, type Wiring } from './agent-cloud.ts';
import { openHost } from './agent-host.ts';
import { defineWithAgentOptions, type AgentSettings } from './agent-options.ts';
import { AgentState, countTaggedInstances, openAnnouncer, openEvents } from './agent-signals.ts';
import { loggerFor } from './logging.ts';
import { stopSignal } from './process.ts';
import { showTimeline } from './report.ts';

/** Nothing starts again what a plain VM's command has stopped, so it runs only just ahead of maintenance. */
const LONGEST_LEAD_ON_A_PLAIN_VM_MS = 5 * MINUTE;

export function define(command: Command): void {
  defineWithAgentOptions(command, async (settings) => {
    const log = loggerFor({ logLevel: settings.log.level, jsonLogging: settings.log.json });
    const stop = stopSignal();
    if (settings.mode.source === 'metadata') await preferMemoryToSpeed();
    for (const note of settings.notes) log.warn(note);
    const scope = childScope(stop);
    const state = new AgentState(settings);
    const announcer = await openAnnouncer(settings, state, log, scope.signal);
    const announcing = announcer.run(scope.signal);
    try {
      await runAgent({ settings, log, announcer, signal: scope.signal }, state);
    } catch (error) {
      if (!stop.aborted) throw error;
    } finally {
      scope.abort();
      await announcing;
    }
    log.info('stopped');
  });
}

async function runAgent(wiring: Wiring, state: AgentState): Promise<void> {
  const { settings, log, announcer, signal } = wiring;
  const { mode, dryRun } = settings;
  const cloud = await openCloud(wiring);
  const { sources, findMachine, autoScaling, aws } = cloud;
  const { host, cluster, leadership } = await openHost(wiring, cloud);
  announcer.events = await openEvents(settings, cluster?.client, log);
  const context = {
    clock,
    log,
    findMachine,
    policy: policyOf(settings),
    host: dryRun ? dryRunHost(host, log) : host,
    autoScaling: dryRun && autoScaling ? dryRunAutoScaling(autoScaling, log) : autoScaling,
    onEvent(event: TerminationEvent) {
      announcer.onEvent(event);
      showReleased(event, settings, log);
    },
  };
  const coordinator = new Coordinator(context, {
    sources,
    pollsGroups: mode.source === 'queue',
    role: 'leader',
  });
  Object.assign(state, { coordinator, leadership });
  log.info({ notices: mode.source, host: mode.host, dryRun: dryRun || undefined }, 'started');
  void countTaggedInstances(settings, { aws, announcer, log }, signal);
  await (leadership ? leadership.run(coordinator, signal) : coordinator.run(signal));
}

/** For a process that runs on every machine and computes little. Flags given to Node itself save more. */
async function preferMemoryToSpeed(): Promise<void> {
  if (process.execArgv.includes('--no-opt')) return;
  const { setFlagsFromString } = await import('node:v8');
  setFlagsFromString('--no-opt --no-maglev --no-sparkplug --semi-space-growth-factor=1');
}

function policyOf({ mode, policy, hold, queue }: AgentSettings): Policy {
  const longestLeadMs = mode.host === 'command' ? LONGEST_LEAD_ON_A_PLAIN_VM_MS : Infinity;
  return {
    ...policy,
    maintenanceLeadMs: Math.min(policy.maintenanceLeadMs, longestLeadMs),
    hookNames: hold.hookNames,
    heartbeat: hold.heartbeat,
    heartbeatIntervalMs: hold.intervalMs,
    heartbeatUntilMs: hold.untilMs,
    // An agent that runs on the machine needs no sign that the machine is its own.
    releaseWithoutNode: queue.releaseUnknown || mode.source === 'metadata',
    pollIntervalMs: queue.groupPollIntervalMs,
  };
}

function showReleased(event: TerminationEvent, settings: AgentSettings, log: Logger): void {
  if (event.type !== 'released' || !['debug', 'info'].includes(settings.log.level)) return;
  if (!settings.log.json) showTimeline(event.timeline, process.stderr);
  else
    log.info({ instance: event.termination.instanceId, timeline: timelineJson(event.timeline) }, 'timeline');
}
