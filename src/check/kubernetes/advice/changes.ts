import { wholeSeconds } from '../../../budget/figure.ts';
import type { Path } from '../../../lib/input/document.ts';
import { SECOND } from '../../../lib/time/duration.ts';
import { isScript } from '../../../run/shell.ts';
import type { InjectedProxy } from '../meshes.ts';
import type { Container, Workload } from '../model.ts';
import { NO_HOOK, plainSleepMs, type Hook } from '../prestop.ts';
import { GRACE_FIELD } from '../read/misplaced.ts';
import { NGINX_DELAY_FLAG } from '../waits.ts';

/** One change to a workload: in words, as a patch, and as its effect on the model. */
export interface Change {
  /** What it sets. A later change of the same thing takes its place. */
  key: string;
  /** Such as `set terminationGracePeriodSeconds: 60`. */
  text: string;
  /** Values by their paths in the pod template. Absent if it has to be made by hand. */
  patch?: [Path, unknown][];
  apply: (workload: Workload) => Workload;
}

export function setGrace(ms: number): Change {
  const seconds = wholeSeconds(ms);
  return {
    key: GRACE_FIELD,
    text: `set ${GRACE_FIELD}: ${seconds}`,
    patch: [[['spec', GRACE_FIELD], seconds]],
    apply: (workload) => ({ ...workload, graceMs: { ...workload.graceMs, value: seconds * SECOND } }),
  };
}

/** Has the container's hook sleep this long in all. Whatever else the hook does, it goes on doing. */
export function setSleep(container: Container, ms: number): Change {
  const { name, hook = NO_HOOK } = container;
  const seconds = wholeSeconds(ms);
  const preStop = [...pathOf(container), 'lifecycle', 'preStop'];
  const change = (text: string, sleepMs: number, patch?: Change['patch']): Change => {
    const changed: Hook = { ...hook, sleepMs, broken: undefined, intended: undefined };
    return { key: `preStop of ${name}`, text, patch, apply: changing(name, { hook: changed }) };
  };

  const native = `preStop: { sleep: { seconds: ${seconds} } }`;
  const nativePatch: Change['patch'] = [[[...preStop, 'sleep', 'seconds'], seconds]];
  if (hook.intended) {
    const removals = hook.intended.strayKeys?.map((key): [Path, null] => [[...preStop, key], null]);
    return change(
      `replace the hook of ${name} with ${native}`,
      seconds * SECOND,
      removals && [...removals, ...nativePatch],
    );
  }
  if (!hook.command && !hook.openEnded && !hook.broken)
    return change(`give ${name} ${native}`, seconds * SECOND, nativePatch);

  const { command = [] } = hook;
  const commandPath = [...preStop, 'exec', 'command'];
  if (plainSleepMs(command.join(' ')) !== undefined) {
    const last = command.at(-1)?.replace(/[\d.]+[smhd]?(?=;?\s*$)/, String(seconds));
    const text = `lengthen the preStop sleep of ${name} to ${seconds}s`;
    return change(text, seconds * SECOND, [[commandPath, [...command.slice(0, -1), last]]]);
  }

  const extraSeconds = wholeSeconds(ms - hook.sleepMs);
  const script = isScript(command, 2) ? command[2] : undefined;
  const withSleep = script === undefined ? undefined : command.with(2, `sleep ${extraSeconds}; ${script}`);
  return change(
    `have the preStop hook of ${name} begin with sleep ${extraSeconds}`,
    hook.sleepMs + extraSeconds * SECOND,
    withSleep && [[commandPath, withSleep]],
  );
}

/** Its own hook sends SIGTERM at once, so ingress-nginx gets its delay from a flag. */
export function setNginxDelay(container: Container, ms: number): Change {
  const { name, argv, commandLength = 0 } = container;
  const flag = `${NGINX_DELAY_FLAG}=${wholeSeconds(ms)}`;
  const written = argv.slice(commandLength);
  const isOldFlag = (word: string, index: number) =>
    word.split('=', 1)[0] === NGINX_DELAY_FLAG || written[index - 1] === NGINX_DELAY_FLAG;
  const args = [...written.filter((word, index) => !isOldFlag(word, index)), flag];
  return {
    key: `args of ${name}`,
    text: `give ${name} ${flag}`,
    // Arguments that are given replace those of the image, so there must be some already.
    patch: argv.length > 0 ? [[[...pathOf(container), 'args'], args]] : undefined,
    apply: changing(name, { argv: [...argv.slice(0, commandLength), ...args] }),
  };
}

export function setProxyWait(proxy: InjectedProxy, ms: number): Change {
  const [key, value] = proxy.annotationFor(wholeSeconds(ms));
  return {
    key,
    text: `annotate the pod with ${key}: ${JSON.stringify(value)}`,
    patch: [[['metadata', 'annotations', key], value]],
    apply: (workload) => ({ ...workload, annotations: { ...workload.annotations, [key]: value } }),
  };
}

function pathOf({ nativeSidecar, index }: Container): Path {
  return ['spec', nativeSidecar ? 'initContainers' : 'containers', index];
}

function changing(name: string, fields: Partial<Container>): Change['apply'] {
  return (workload) => ({
    ...workload,
    containers: workload.containers.map((it) => (it.name === name ? { ...it, ...fields } : it)),
  });
}
