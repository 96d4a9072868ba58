import { messageOf, UsageError } from '../../lib/errors/errors.ts';
import type { Logger } from '../../lib/telemetry/logger.ts';
import type { TerminationEvent } from '../../core/events.ts';
import { timelineJson } from '../../lib/timeline/json.ts';
import type { Timeline } from '../../lib/timeline/timeline.ts';
import type { AgentSettings } from '../../agent/settings.ts';
import { showTimeline, writablePath, writeReport } from '../report.ts';

const MOST_REPORTED = 20;

/** Shows the timeline of each released machine in the log, and in the page that `--report` names. */
export function timelineShower(
  { log: { level, json }, report }: AgentSettings,
  log: Logger,
): (event: TerminationEvent) => void {
  const path = report === undefined ? undefined : reportPath(report);
  let timelines: Timeline[] = [];
  return (event) => {
    if (event.type !== 'released') return;
    const { timeline, termination } = event;
    if (json) log.info({ instance: termination.instanceId, timeline: timelineJson(timeline) }, 'timeline');
    else if (level === 'debug' || level === 'info') showTimeline(timeline, process.stderr);
    if (path === undefined) return;
    timelines = [timeline, ...timelines].slice(0, MOST_REPORTED);
    writeReport(path, { title: 'lastcall agent', timelines }).catch((error: unknown) =>
      log.warn(messageOf(error)),
    );
  };
}

function reportPath(written: string): string {
  try {
    return writablePath(written);
  } catch (error) {
    throw new UsageError(`--report: ${messageOf(error)}`);
  }
}
