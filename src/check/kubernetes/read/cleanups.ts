import { FIGURES } from '../../../budget/figures.ts';
import { SECOND, tryParseDuration } from '../../../lib/time/duration.ts';
import type { Field } from '../../field.ts';
import type { Manifests } from '../model.ts';
import { withMetadata, isDeletedByHelm, ownerOf } from './named.ts';

export function readJobCleanup(object: Field, jobSpec: Field, { cleanups }: Manifests): void {
  const field = jobSpec.at('ttlSecondsAfterFinished');
  const seconds = field.integer();
  if (seconds === undefined || ownerOf(object)?.startsWith('CronJob/')) return;
  if (isDeletedByHelm(object)) return;
  const afterMs = { value: seconds * SECOND, written: true, line: field.lazyLine() };
  const podAnnotations = jobSpec.at('template', 'metadata', 'annotations').textMap();
  cleanups.push(withMetadata(object, { field: 'ttlSecondsAfterFinished', afterMs }, podAnnotations));
}

export function readWorkflowCleanup(object: Field, { cleanups }: Manifests): void {
  const isCron = object.at('kind').text() === 'CronWorkflow';
  const spec = isCron ? object.at('spec', 'workflowSpec') : object.at('spec');
  const podGC = spec.at('podGC');
  // Argo copies the logs itself before it deletes anything.
  if (!podGC.at('strategy').text() || spec.at('archiveLogs').text() === 'true') return;
  const ms = tryParseDuration(podGC.at('deleteDelayDuration').text());
  cleanups.push(
    withMetadata(object, {
      field: 'podGC.deleteDelayDuration',
      afterMs: { value: ms ?? FIGURES.argoDeleteDelay.ms, written: ms !== undefined, line: podGC.lazyLine() },
    }),
  );
}
