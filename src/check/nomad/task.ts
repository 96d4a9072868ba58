import { FIGURES } from '../../budget/figures.ts';
import { tryParseDuration } from '../../lib/time/duration.ts';
import { roleOf, type Role } from '../../run/plan.ts';
import type { Field } from '../field.ts';
import type { ProcessSpec } from '../run-call.ts';
import { variablesInText } from '../services/service.ts';

const NANOSECONDS_PER_MS = 1e6;

export interface NomadTask {
  name: string;
  line: number;
  role: Role;
  services: string[];
  /** Absent, as is the timeout, where it is an expression. */
  delayMs?: number;
  killSignal: string;
  killTimeoutMs?: number;
  killTimeoutLine: number;
  launch: ProcessSpec;
}

export function taskOf(task: Field): NomadTask {
  const hook = task.at('Lifecycle', 'Hook').text();
  const lifecycle = hook ? { hook, sidecar: isTrue(task.at('Lifecycle', 'Sidecar')) } : undefined;
  const killTimeoutMs = durationAt(task.at('KillTimeout'), 0);
  return {
    name: task.at('Name').text() ?? '',
    line: task.line(),
    role: roleOf({ leader: isTrue(task.at('Leader')), lifecycle }),
    services: task.at('Services').items().map(serviceName),
    delayMs: durationAt(task.at('ShutdownDelay'), 0),
    killSignal: task.at('KillSignal').text() || 'signal',
    // Nomad takes a zero as unset.
    killTimeoutMs: killTimeoutMs === 0 ? FIGURES.nomadKillTimeout.ms : killTimeoutMs,
    killTimeoutLine: task.at('KillTimeout').line(),
    launch: processSpecOf(task),
  };
}

/** The exec, raw_exec, Docker and Podman drivers name these alike. A template's variables win over `env`. */
function processSpecOf(task: Field): ProcessSpec {
  const config = task.at('Config');
  const env = { ...task.at('Env').textMap() };
  for (const template of task.at('Templates').items()) {
    const data = template.at('EmbeddedTmpl').text() ?? '';
    if (isTrue(template.at('Envvars'))) Object.assign(env, variablesInText(data));
  }
  // Nomad fills in the task's variables before it starts the command.
  const filled = (word: string) =>
    word.replaceAll(/\$\{(\w+)\}/g, (written, name: string) =>
      Object.hasOwn(env, name) ? `${env[name]}` : written,
    );
  const wordsAt = (key: string) => config.at(key).text() ?? config.at(key).texts();
  const argv = ['entrypoint', 'command', 'args'].flatMap(wordsAt).map(filled);
  return { argv, image: config.at('image').text(), env };
}

export const serviceName = (service: Field): string => service.at('Name').text() || 'unnamed';
export const isExpression = (field: Field): boolean => field.text()?.includes('${') ?? false;
export const isTrue = (field: Field): boolean => field.text() === 'true';

/** A bare number is nanoseconds, in HCL too. */
export function durationAt(field: Field, fallbackMs: number): number | undefined {
  if (!field.present) return fallbackMs;
  if (isExpression(field)) return undefined;
  if (typeof field.value === 'number' && field.value >= 0)
    return Math.round(field.value / NANOSECONDS_PER_MS);
  const text = field.text() ?? '';
  const ms = Number(text) > 0 ? undefined : tryParseDuration(text);
  if (ms === undefined) throw field.wrong('a duration with a unit, such as "30s"');
  return ms;
}
