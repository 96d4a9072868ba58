import { inSeconds, wholeSeconds } from '../../../budget/figure.ts';
import { FIGURES } from '../../../budget/figures.ts';
import type { Findings } from '../../finding.ts';
import type { Cleanup } from '../model.ts';

export function checkCleanup(cleanup: Cleanup, findings: Findings): void {
  const { afterMs, field } = cleanup;
  const { ms: rescanMs, source } = FIGURES.logRescan;
  if (afterMs.value >= rescanMs) return;
  findings.add(cleanup, {
    rule: 'deleted-before-logs',
    line: afterMs.line,
    message: `Its pods are deleted ${inSeconds(afterMs.value)} after they finish${afterMs.written ? '' : ', by default'}, but a new log file can go unseen for ${inSeconds(rescanMs)} (${source}).`,
    fix: `Set ${field}: ${wholeSeconds(rescanMs * 1.5)}${field.endsWith('Duration') ? 's' : ''}, or leave the deleting to lastcall gc.`,
  });
}
