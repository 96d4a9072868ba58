import { cloudOfFirmware, type CloudName } from '../clouds/metadata/detect.ts';
import { DEFAULT_METADATA_URL, DEFAULT_TEMPLATE } from '../compat/nth/options.ts';
import type { Clock } from '../lib/time/clock.ts';
import { SECOND } from '../lib/time/duration.ts';
import { withTimeout } from '../lib/time/wait.ts';
import type { AgentSettings } from './settings.ts';

/** Short, because an agent on AWS has notices to read even while its scheduler is down. */
const ASK_LIMIT_MS = 3 * SECOND;
/** Where there is no firmware to ask next, giving up on a slow scheduler would mean a wrong guess. */
const ONLY_SOURCE_LIMIT_MS = 20 * SECOND;

export type AskScheduler = (settings: AgentSettings, signal: AbortSignal) => Promise<CloudName | undefined>;

/** Detects the cloud, unless the options name it. */
export async function withCloud(
  settings: AgentSettings,
  { clock, askScheduler }: { clock: Clock; askScheduler: AskScheduler },
  signal: AbortSignal,
): Promise<AgentSettings> {
  // Another address is most likely an emulator's, of which the firmware says nothing.
  const trustsFirmware = settings.metadata.url === DEFAULT_METADATA_URL;
  const limitMs = trustsFirmware ? ASK_LIMIT_MS : ONLY_SOURCE_LIMIT_MS;
  // If the scheduler cannot be reached, that is reported when the host is opened.
  const fromScheduler = () =>
    withTimeout(clock, limitMs, signal, (bound) => askScheduler(settings, bound)).catch(() => undefined);
  const fromFirmware = () => (trustsFirmware ? cloudOfFirmware() : undefined);
  const cloud = settings.cloud ?? (await fromScheduler()) ?? fromFirmware() ?? 'aws';

  const { webhook } = settings;
  if (cloud === 'aws' || webhook?.template !== DEFAULT_TEMPLATE) return { ...settings, cloud };
  const template = DEFAULT_TEMPLATE.replace('[NTH]', '[lastcall]');
  return { ...settings, cloud, webhook: { ...webhook, template } };
}
