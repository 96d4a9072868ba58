import type { Command } from 'commander';
import { withCloud } from '../agent/detect-cloud.ts';
import { USAGES } from '../agent/mode.ts';
import { settingsFrom } from '../agent/settings.ts';
import { AgentState } from '../announce/agent-state.ts';
import { Coordinator } from '../core/coordinator.ts';
import { dryRunHost } from '../core/dry-run.ts';
import type { TerminationEvent } from '../core/events.ts';
import { systemClock as clock } from '../lib/time/clock.ts';
import { childScope } from '../lib/time/wait.ts';
import { openAnnouncer, openEvents } from './agent/announcer.ts';
import { askScheduler } from './agent/ask-scheduler.ts';
import { openAws } from './agent/aws.ts';
import type { Deps } from './agent/deps.ts';
import { openHost } from './agent/host.ts';
import { openMetadataCloud } from './agent/metadata-cloud.ts';
import { addAgentOptions, SYNTAX } from './agent/options.ts';
import { timelineShower } from './agent/timelines.ts';
import { loggerFor } from './logging.ts';
import { stopSignal } from './process.ts';

/** The few flags that are longer run over, so that the rest leave room for their text. */
const FLAG_COLUMNS = 32;

export function define(command: Command): void {
  const readArguments = addAgentOptions(command);
  command.configureHelp({ ...command.configureHelp(), padWidth: () => FLAG_COLUMNS });
  command.usage(`[options] [-- command...]\n\n${USAGES}`).addHelpText('after', `\n${SYNTAX}`);
  command.action(async () => {
    const given = settingsFrom(readArguments(process.env), process.env);
    const log = loggerFor({ logLevel: given.log.level, jsonLogging: given.log.json });
    const stop = stopSignal();
    const settings = await withCloud(given, { clock, askScheduler }, stop);
    for (const note of settings.notes) log.warn(note);
    const scope = childScope(stop);
    const state = new AgentState({ readsNoNotices: settings.dryRun && settings.mode.source === 'queue' });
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

async function runAgent(deps: Deps, state: AgentState): Promise<void> {
  const { settings, log, announcer, signal } = deps;
  const { mode, policy, dryRun } = settings;
  const showTimeline = timelineShower(settings, log);
  const access = await (settings.cloud === 'aws' ? openAws(deps) : openMetadataCloud(deps));
  const opened = await openHost(deps, access);
  const { cluster, leadership } = opened;
  announcer.events = await openEvents(settings, cluster?.client, log);
  const host = dryRun ? dryRunHost(opened.host, log) : opened.host;
  const cloud = await access.adapter(host);
  const onEvent = (event: TerminationEvent) => {
    announcer.onEvent(event);
    showTimeline(event);
  };
  const coordinator = new Coordinator({ clock, log, policy, cloud, host, onEvent });
  Object.assign(state, { coordinator, leadership });
  log.info(
    { cloud: cloud.name, notices: mode.source, host: mode.host, dryRun: dryRun || undefined },
    'started',
  );

  // A restarted agent has heartbeats to send, so it does not wait for the check.
  const checking = coordinator.whenReady.then(async () => {
    // An access review is a POST, which an audit log would show as a write.
    if (dryRun) return;
    const { checkPermissions } = await import('../doctor/start-up.ts');
    const instanceIds = [...host.nodes()].map((node) => node.instanceId);
    await checkPermissions({ settings, cluster, cloud: access.iam, instanceIds, log }, signal);
    log.debug('permissions checked');
  });
  const running = leadership ? leadership.run(coordinator, signal) : coordinator.run(signal);
  await Promise.race([running, checking.then(() => running)]);
}
