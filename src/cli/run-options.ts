import { Option, type Command } from 'commander';
import { LOAD_BALANCER_KINDS, type LoadBalancerKind } from '../budget/figures.ts';
import { parsePlatform } from '../budget/platform.ts';
import { UsageError } from '../lib/errors/errors.ts';
import { bareNumberWarning } from '../run/bare-numbers.ts';
import { DEFAULTS } from '../run/defaults.ts';
import type { GroupFile } from '../run/schema.ts';
import * as values from '../run/values.ts';
import { durationOption, outputOption, parsedBy } from './options.ts';
import { reportOption } from './report.ts';

export interface RunFlags {
  file?: string;
  shutdownDelay?: number | 'auto';
  platform?: GroupFile['platform'];
  deadline?: number;
  killMode?: values.KillMode;
  restartSignal?: NodeJS.Signals;
  dryRun?: boolean;
  quiet?: boolean;
  report?: string;
  output: 'text' | 'json';
  killSignal?: NodeJS.Signals;
  killTimeout?: number;
  restart?: number;
  restartDelay?: number;
  port?: number;
  readiness?: { host?: string; port: number };
  readinessPath?: string;
  haproxySocket?: string;
  haproxyServer?: string;
  consulService?: string;
  targetGroup?: string;
  target?: string;
  loadBalancer?: LoadBalancerKind;
}

function option<T>(flags: string, description: string, parse: (text: string) => T): Option {
  return new Option(flags, description).argParser(parsedBy(parse));
}

/** Returns a list that fills with warnings as the command line is parsed. */
export function addRunOptions(command: Command): string[] {
  const general = [
    new Option('-f, --file <group.yaml>', 'run the tasks of a group file'),
    option(
      '--shutdown-delay <duration>',
      'keep serving this long after leaving the load balancer (default: auto)',
      values.parseDelay,
    ),
    option(
      '--platform <name>',
      'aws, gcp, azure or none: take the default shutdown delay from this platform',
      parsePlatform,
    ),
    durationOption('--deadline <duration>', 'shorten the waits so that the whole stop ends within this'),
    option(
      '--restart-signal <signal>',
      'on this signal, stop gracefully and start again',
      values.parseRestartSignal,
    ),
    new Option(
      '--kill-mode <mode>',
      "mixed (the default) signals a task's first process; group signals all its processes",
    ).choices(values.KILL_MODES),
    new Option('--dry-run', 'draw the worst-case timeline, and start nothing'),
    new Option('-q, --quiet', 'log only warnings'),
    reportOption(),
    outputOption(),
  ];
  const forOneCommand = [
    option(
      '--kill-signal <signal>',
      `the signal that stops the command (default: ${DEFAULTS.killSignal})`,
      values.parseSignal,
    ),
    durationOption(
      '--kill-timeout <duration>',
      `send SIGKILL this long after that signal (default: ${DEFAULTS.killTimeout})`,
    ),
    option(
      '--restart <attempts>',
      `restart after a failure, at most this many times in ${DEFAULTS.restartInterval}`,
      values.parseCount,
    ),
    durationOption(
      '--restart-delay <duration>',
      `wait this long before a restart (default: ${DEFAULTS.restartDelay})`,
    ),
    option(
      '--port <port>',
      "the command's port: services are registered once it accepts connections",
      values.parsePort,
    ),
    option('--readiness <[host:]port>', 'serve a readiness endpoint at this address', values.parseListen),
    option(
      '--readiness-path <path>',
      'the only path that the readiness endpoint answers (default: any)',
      parsePath,
    ),
    new Option('--haproxy-socket <path>', "HAProxy's runtime API: a path, or HOST:PORT"),
    option('--haproxy-server <backend/name>', 'the HAProxy server to drain', values.parseHaproxyServer),
    new Option('--consul-service <name>', 'register under this name with the agent at CONSUL_HTTP_ADDR'),
    option('--target-group <arn>', 'register with this AWS target group', values.parseTargetGroup),
    new Option('--target <id>', 'its target: an instance id or IP address (default: this instance)'),
    new Option('--load-balancer <kind>', 'the kind of load balancer, which sets the default delay').choices(
      LOAD_BALANCER_KINDS,
    ),
  ];
  for (const each of general) command.addOption(each);
  for (const each of forOneCommand)
    command.addOption(each.conflicts('file').helpGroup('Without a group file:'));

  const warnings: string[] = [];
  for (const name of ['shutdown-delay', 'deadline', 'kill-timeout', 'restart-delay']) {
    command.on(`option:${name}`, (written: string) => {
      const warning = bareNumberWarning(`--${name}`, written);
      if (warning) warnings.push(warning);
    });
  }
  return warnings;
}

/** The flags that a group file has keys for too. They win over the file. */
export function withFlags(file: GroupFile, flags: RunFlags): GroupFile {
  return {
    ...file,
    shutdown_delay: flags.shutdownDelay ?? file.shutdown_delay,
    platform: flags.platform ?? file.platform,
    deadline: flags.deadline ?? file.deadline,
    kill_mode: flags.killMode ?? file.kill_mode,
    restart_signal: flags.restartSignal ?? file.restart_signal,
  };
}

function parsePath(text: string): string {
  if (text.startsWith('/')) return text;
  throw new UsageError('A path starts with /.');
}
