import { messageOf, UsageError } from '../lib/errors/errors.ts';
import { readSource } from '../lib/input/source.ts';
import type { Logger } from '../lib/telemetry/logger.ts';
import type { Clock } from '../lib/time/clock.ts';
import { SECOND } from '../lib/time/duration.ts';
import { TimeoutError, withTimeout } from '../lib/time/wait.ts';
import { Outbox } from './outbox.ts';
import { post, PostError, type Destination } from './post.ts';
import type { BodyFormat } from '../compat/nth/template/body.ts';
import type { TemplateInputs } from '../compat/nth/template/functions.ts';
import { compileTemplate } from '../compat/nth/template/template.ts';
import type { Value } from '../compat/nth/template/values.ts';
import type { InstanceInfo } from '../compat/nth/vocabulary.ts';
import { fieldsOf, SAMPLE_FIELDS, type Report } from '../compat/nth/webhook-fields.ts';

const TRY_LIMIT_MS = 5 * SECOND;

export interface WebhookOptions extends Destination {
  template: string;
  templateFile?: string;
  clock: Clock;
  log: Logger;
  env: TemplateInputs['env'];
  /** Called once for each report. */
  onSettled?: (delivered: boolean) => void;
}

export type Webhook = Outbox<{ report: Report; instance: InstanceInfo }>;

/** Rejects with a `UsageError` if the template is one that could fail when it is needed. */
export async function openWebhook(options: WebhookOptions): Promise<Webhook> {
  const { clock, log, templateFile } = options;
  let render = await loadTemplate(options);
  const keepLast = (error: unknown) => {
    log.warn(`${messageOf(error)}. The last good template is used instead`);
    return render;
  };
  return new Outbox(clock, {
    async send({ report, instance }, signal) {
      if (templateFile !== undefined) render = await loadTemplate(options).catch(keepLast);
      const body = render(fieldsOf(report, instance));
      await withTimeout(clock, TRY_LIMIT_MS, signal, (bounded) => post(options, body, bounded));
    },
    pauseAfter(error) {
      if (error instanceof TimeoutError) return 0;
      return error instanceof PostError ? error.pauseMs : undefined;
    },
    onSettled({ report: { termination } }, error) {
      const fields = { instance: termination.instanceId, node: termination.node?.name };
      if (error === undefined) log.info(fields, 'webhook sent');
      else log.error(fields, `webhook not sent: ${messageOf(error)}`);
      options.onSettled?.(error === undefined);
    },
  });
}

async function loadTemplate(options: WebhookOptions): Promise<(fields: Value) => string> {
  const { clock, env, headers, template, templateFile } = options;
  try {
    const source = templateFile === undefined ? template : (await readSource(templateFile)).text;
    if (source.trim() === '') throw new Error('it is empty');
    const now = () => clock.now();
    return compileTemplate(source, { format: formatOf(headers), sample: SAMPLE_FIELDS, now, env });
  } catch (error) {
    throw new UsageError(
      `--webhook-template${templateFile === undefined ? '' : '-file'}: ${messageOf(error)}`,
    );
  }
}

function formatOf(headers: Destination['headers']): BodyFormat {
  const [, type = 'json'] = Object.entries(headers).find(([name]) => /^content-type$/i.test(name)) ?? [];
  if (/json/i.test(type)) return 'json';
  return /x-www-form-urlencoded/i.test(type) ? 'form' : 'text';
}
