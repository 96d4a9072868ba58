import { dirname, resolve } from 'node:path';
import { documented, given, wholeSeconds, type Figure } from '../../budget/figure.ts';
import { isRecord } from '../../lib/input/document.ts';
import { tryParseDuration } from '../../lib/time/duration.ts';
import type { Field } from '../field.ts';
import { IGNORE, ignoredBy } from '../finding.ts';
import type { KillTime } from '../kill-time.ts';
import { commandsOf } from '../kubernetes/shell.ts';
import { splitAssignments, variablesInFile, type ManagedService } from './service.ts';

const DEFAULT_GRACE = documented(10, "Compose's default stop_grace_period");
const SERVICE_KEYS = ['image', 'build', 'extends', 'command', 'entrypoint', 'stop_grace_period'];
/** `$$` is a dollar sign, and `${NAME:-default}` has a default. Other variables come from whoever runs Compose. */
const INTERPOLATION = /\$\$|\$\{\w+:?-([^{}$]*)\}/g;

export function isComposeFile(root: Field): boolean {
  const services = root.at('services');
  const looksLikeOne = (name: string) => SERVICE_KEYS.some((key) => services.at(name, key).present);
  return !root.at('tasks').present && services.keys().some(looksLikeOne);
}

export function composeServicesIn(root: Field): ManagedService[] {
  const services = root.at('services');
  return services.keys().map((name) => serviceOf(name, services.at(name)));
}

function serviceOf(name: string, service: Field): ManagedService {
  const { file } = service.document;
  const envFiles = envFilesOf(service.at('env_file')).map((path) =>
    variablesInFile(resolve(dirname(file), path)),
  );
  const argv = [...wordsOf(service.at('entrypoint')), ...wordsOf(service.at('command'))];
  const env: Record<string, string> = {};
  for (const variables of [...envFiles, pairsOf(service.at('environment'))]) Object.assign(env, variables);
  return {
    object: `service/${name}`,
    name,
    file,
    line: service.line(),
    ignored: ignoredBy(pairsOf(service.at('labels'))[IGNORE]),
    launch: { argv, image: service.at('image').text(), env },
    killTime: killTimeOf(name, service),
    unreadVariables: envFiles.includes(undefined),
  };
}

function killTimeOf(name: string, service: Field): KillTime | undefined {
  const grace = service.at('stop_grace_period');
  const time = grace.present ? graceOf(grace) : DEFAULT_GRACE;
  const certain = grace.present || !service.at('extends').present;
  const settingFor = (ms: number) => `stop_grace_period: ${wholeSeconds(ms)}s`;
  return time && { name, time, line: grace.line(), certain, settingFor };
}

function graceOf(field: Field): Figure | undefined {
  const text = interpolated(field.text() ?? '');
  if (text.includes('$')) return undefined;
  const ms = tryParseDuration(text);
  if (ms === undefined) throw field.wrong('a duration, such as 30s');
  return given(ms, 'stop_grace_period');
}

function interpolated(text: string): string {
  return text.replaceAll(INTERPOLATION, (_, fallback?: string) => fallback ?? '$');
}

/** A command is a list of words, or one string that is split as a shell would. */
function wordsOf(command: Field): string[] {
  const text = command.text();
  if (text === undefined) return command.texts().map(interpolated);
  const commands = commandsOf(interpolated(text).replaceAll('\n', ' '), {});
  return Array.from(commands, ({ words }) => words).flat();
}

/** Variables and labels are a mapping, or a list of `NAME=value`. */
function pairsOf(field: Field): Record<string, string> {
  const pairs = isRecord(field.value) ? field.textMap() : splitAssignments(field.texts());
  return Object.fromEntries(Object.entries(pairs).map(([name, value]) => [name, interpolated(value)]));
}

function envFilesOf(field: Field): string[] {
  return [field, ...field.items()].flatMap((entry) => entry.text() ?? entry.at('path').text() ?? []);
}
