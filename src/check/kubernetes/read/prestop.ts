import { SECOND, tryParseDuration } from '../../../lib/time/duration.ts';
import type { Field } from '../../field.ts';
import type { TextMap } from '../model.ts';
import { hookOf, NO_HOOK, OPAQUE_HOOK, plainSleepMs, type Hook } from '../prestop.ts';
import { lacksShell } from '../programs.ts';

const HANDLERS = ['exec', 'httpGet', 'sleep', 'tcpSocket'];

export interface HookContext {
  image: string;
  hostNetwork: boolean;
  env: () => TextMap;
}

/** Reads a container's `lifecycle.preStop`, which may be in a shape that Kubernetes does not take. */
export function readPreStop(preStop: Field, context: HookContext): Hook {
  const fault = faultOfShape(preStop) ?? faultAtRunTime(preStop, context);
  if (fault !== undefined) return brokenHook(preStop, fault);
  const seconds = preStop.at('sleep', 'seconds').integer();
  if (seconds !== undefined) return sleepingHook(Math.max(seconds, 0) * SECOND);
  const command = preStop.at('exec', 'command').texts();
  if (command.length === 0) return OPAQUE_HOOK;
  const sleepMs = plainSleepOf(command);
  if (sleepMs !== undefined) return sleepingHook(sleepMs, command);
  const hook = hookOf(command, command.some((word) => word.includes('$')) ? context.env() : {});
  return hook.broken === undefined ? Object.assign(hook, { command }) : brokenHook(preStop, hook.broken);
}

/** Most hooks are `[sleep, N]` or `[sh, -c, sleep N]`, which take no shell parser to read. */
function plainSleepOf(command: string[]): number | undefined {
  const isWellFormed = command.length === (command[1]?.startsWith('-') ? 3 : 2) && !command[0]?.includes(' ');
  return isWellFormed ? plainSleepMs(command.join(' ')) : undefined;
}

function sleepingHook(sleepMs: number, command?: string[]): Hook {
  return { sleepMs, laterSleepMs: 0, openEnded: false, delayUnknown: false, command };
}

function faultOfShape(preStop: Field): string | undefined {
  const handlers = HANDLERS.filter((handler) => preStop.at(handler).present);
  const [handler] = handlers;
  if (handler === undefined) return 'it has none of sleep, exec and httpGet';
  if (handlers.length > 1) return `it has both ${handlers.join(' and ')}, and Kubernetes takes only one`;
  if (handler === 'sleep' && !preStop.at('sleep', 'seconds').present) return 'sleep has no seconds';
  if (handler !== 'exec') return undefined;
  const command = preStop.at('exec', 'command');
  if (command.text() !== undefined) return 'its command is one string, and must be a list';
  return command.items().length === 0 ? 'exec has no command' : undefined;
}

function faultAtRunTime(preStop: Field, { image, hostNetwork }: HookContext): string | undefined {
  if (preStop.at('tcpSocket').present) return 'the kubelet does not run tcpSocket hooks';
  const host = preStop.at('httpGet', 'host').text() ?? '';
  if (/^(?:localhost|127\.0\.0\.1)$/.test(host) && !hostNetwork) {
    return `the kubelet makes the request, so the host ${host} is the node and not the pod`;
  }
  const program = preStop.at('exec', 'command').items()[0]?.text() ?? '';
  // At any other path, the program may have been copied into the image or mounted.
  const isStandard = /^(?:(?:\/usr)?\/bin\/)?(?:sh|bash|sleep)$/.test(program);
  return isStandard && lacksShell(image) ? `the image ${image} has no ${program}` : undefined;
}

/** What a hook was meant to do is known only if that is a sleep. */
function brokenHook(preStop: Field, broken: string): Hook {
  const sleep = [preStop.at('sleep'), preStop.at('exec', 'sleep'), preStop].find((field) => field.present);
  const command = [preStop.at('exec', 'command'), preStop.at('command'), preStop.at('exec'), preStop]
    .map((field) => field.text() ?? field.texts().join(' '))
    .find((text) => text !== '');
  const doesMore = preStop.at('httpGet').present || preStop.at('tcpSocket').present;
  const intendedMs =
    command === undefined
      ? tryParseDuration(sleep?.at('seconds').text() ?? sleep?.text())
      : plainSleepMs(command);
  if (intendedMs === undefined || doesMore) return { ...OPAQUE_HOOK, openEnded: false, broken };
  const isMapping = (field: Field) => !field.present || field.keys().length > 0;
  const canBeMerged = isMapping(preStop) && isMapping(preStop.at('sleep'));
  const strayKeys = canBeMerged ? preStop.keys().filter((key) => key !== 'sleep') : undefined;
  return { ...NO_HOOK, broken, intended: { sleepMs: intendedMs, strayKeys } };
}
