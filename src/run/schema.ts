import * as z from 'zod/mini';
import { LOAD_BALANCER_KINDS } from '../budget/figures.ts';
import { parsePlatform } from '../budget/platform.ts';
import { messageOf } from '../lib/errors/errors.ts';
import { parseDuration } from '../lib/time/duration.ts';
import { DEFAULTS } from './defaults.ts';
import { shellCommand } from './shell.ts';
import {
  KILL_MODES,
  parseCount,
  parseDelay,
  parseHaproxyServer,
  parseListen,
  parsePort,
  parseRestartSignal,
  parseSignal,
  parseTargetGroup,
} from './values.ts';

const MOST_TASKS = 1000;

const text = z.string().check(z.minLength(1));
const textOrNumber = z.union([z.string(), z.number()]);

/** Reads a value with the parser that the command line uses too. */
function parsed<T>(parse: (written: string) => T, written: z.ZodMiniType<string | number> = textOrNumber) {
  const read = z.transform((value: string | number, context) => {
    try {
      return parse(String(value));
    } catch (error) {
      context.issues.push({ code: 'custom', input: value, message: messageOf(error) });
      return z.NEVER;
    }
  });
  return z.pipe(written, read);
}

const described = <T extends z.ZodMiniType>(type: T, description: string) =>
  type.check(z.describe(description));
const optional = <T extends z.ZodMiniType>(type: T, description: string) =>
  described(z.optional(type), description);

const duration = parsed(parseDuration);
const port = parsed(parsePort);
const count = parsed(parseCount);
const word = z.pipe(
  z.union([z.string(), z.number(), z.boolean()]),
  z.transform((written) => String(written)),
);
const command = z.pipe(
  z.union(
    [z.array(word).check(z.minLength(1)), z.string().check(z.regex(/\S/, 'must not be empty')), z.boolean()],
    {
      error: ({ input }) =>
        typeof input === 'string' || Array.isArray(input)
          ? undefined
          : 'needs a list such as [node, server.js], or one string for sh -c',
    },
  ),
  z.transform((written) => (Array.isArray(written) ? written : shellCommand(String(written)))),
);
const killMode = optional(
  z.enum(KILL_MODES),
  `Who gets a signal: the task's own process first, or its whole group. Default: ${DEFAULTS.killMode}.`,
);

const everyService = {
  port: optional(port, 'The service is registered once this port accepts connections.'),
  host: optional(text, 'Where the port is tried. Default: loopback.'),
};
const loadBalancer = optional(
  z.enum(LOAD_BALANCER_KINDS),
  'The kind of load balancer, which sets the length of an auto delay.',
);

const service = z
  .discriminatedUnion('provider', [
    z.strictObject({
      provider: z.literal('consul'),
      name: described(text, 'The name of the service in Consul.'),
      ...everyService,
      id: optional(text, 'Unique on its agent. Default: the name, address and port.'),
      address: optional(text, "The address to advertise. Default: the agent's."),
      tags: optional(z.array(word), 'Tags of the service.'),
      meta: optional(z.record(z.string(), word), 'Metadata of the service.'),
      check: optional(z.boolean(), 'Whether Consul checks the port over TCP. Default: true.'),
      agent: optional(text, "The agent's HTTP address. Default: CONSUL_HTTP_ADDR, else 127.0.0.1:8500."),
    }),
    z.strictObject({
      provider: z.literal('haproxy'),
      socket: described(text, 'The runtime API at level admin: a path, or HOST:PORT.'),
      server: described(parsed(parseHaproxyServer, text), 'BACKEND/NAME'),
      ...everyService,
      drain_timeout: optional(duration, `The longest auto delay. Default: ${DEFAULTS.drainTimeout}.`),
    }),
    z.strictObject({
      provider: z.literal('aws-target-group'),
      arn: described(parsed(parseTargetGroup, text), 'The ARN of the target group.'),
      target: optional(text, 'An instance id or an IP address. Default: this instance.'),
      ...everyService,
      load_balancer: optional(z.enum(['alb', 'nlb']), 'For the length of an auto delay. Default: nlb.'),
    }),
    z.strictObject({
      provider: z.literal('readiness'),
      listen: described(
        parsed(
          parseListen,
          z.union([z.string(), z.number()], {
            error: 'must be the [HOST:]PORT of the endpoint itself; port is that of the application',
          }),
        ),
        'The [HOST:]PORT on which the endpoint answers 200 or 503.',
      ),
      path: optional(
        text.check(z.startsWith('/', 'must start with /')),
        'The only path to answer. Default: any.',
      ),
      ...everyService,
      load_balancer: loadBalancer,
      health_check: optional(
        z.partial(
          z.strictObject({
            interval: duration,
            threshold: z.pipe(count, z.number().check(z.gte(1))),
            timeout: duration,
          }),
        ),
        'How the balancer polls, for the length of an auto delay.',
      ),
    }),
    z.strictObject({
      provider: z.literal('exec'),
      name: optional(text, 'For logs and timelines. Default: the program that withdraws.'),
      register: optional(command, 'The command that puts the service into rotation.'),
      withdraw: described(command, 'The command that takes the service out of rotation.'),
      timeout: optional(duration, `How long each command may run. Default: ${DEFAULTS.execTimeout}.`),
      ...everyService,
      load_balancer: loadBalancer,
    }),
  ])
  .check(z.meta({ id: 'service' }));

const task = z.strictObject({
  command: described(command, 'The program and its arguments as a list, or one string for sh -c.'),
  env: optional(
    z.record(z.string().check(z.regex(/^[^=]+$/, 'is not a valid name for a variable')), word),
    'Added variables.',
  ),
  cwd: optional(text, 'The working directory.'),
  leader: optional(z.boolean(), 'It is stopped first, and the group stops when it exits.'),
  lifecycle: optional(
    z.strictObject({
      hook: described(
        z.enum(['prestart', 'poststart', 'poststop']),
        'When it starts, beside the main tasks.',
      ),
      sidecar: optional(z.boolean(), 'It keeps running, and is stopped after the main tasks.'),
    }),
    'Without it, this is a main task.',
  ),
  port: optional(port, 'For a prestart sidecar: the other tasks start once this port accepts connections.'),
  services: optional(z.array(service), 'Services that are withdrawn whenever this task ends.'),
  shutdown_delay: optional(parsed(parseDelay), "The wait before its signal. Adds to the group's."),
  kill_signal: optional(parsed(parseSignal, text), `Asks it to stop. Default: ${DEFAULTS.killSignal}.`),
  kill_mode: killMode,
  kill_timeout: optional(duration, `From the signal to SIGKILL. Default: ${DEFAULTS.killTimeout}.`),
  restart: optional(
    z.strictObject({
      attempts: described(count, 'How many restarts the interval allows.'),
      delay: optional(duration, `The wait before each. Default: ${DEFAULTS.restartDelay}.`),
      interval: optional(duration, `How long a restart counts. Default: ${DEFAULTS.restartInterval}.`),
    }),
    'Starts it again when it fails.',
  ),
  restart_signal: optional(parsed(parseRestartSignal, text), 'Sent to lastcall, it restarts this task.'),
});

const taskName = z.string().check(z.regex(/^.{1,63}$/, 'name a task with one line of up to 63 characters'));

/** A group file. What it gives has the file's own keys, with durations in milliseconds. */
export const groupFileSchema = z
  .strictObject({
    $schema: optional(text, 'For editors.'),
    shutdown_delay: optional(
      parsed(parseDelay),
      'The wait between leaving the load balancers and stopping the first task. Default: auto.',
    ),
    platform: optional(
      parsed(parsePlatform, text),
      'Gives an auto delay its length: aws, gcp, azure or none.',
    ),
    deadline: optional(duration, 'The waits are shortened so that the whole stop ends within this time.'),
    kill_mode: killMode,
    prefix: optional(z.boolean(), "Whether each line of output starts with its task's name. Default: true."),
    restart_signal: optional(parsed(parseRestartSignal, text), 'Sent to lastcall, it restarts every task.'),
    services: optional(z.array(service), 'Services of the whole group.'),
    tasks: z.record(taskName, task).check(
      z.refine((tasks) => Object.keys(tasks).length <= MOST_TASKS, `can be at most ${MOST_TASKS}`),
      z.describe('The processes, by name.'),
    ),
  })
  .check(z.meta({ title: 'lastcall group file' }));

export type GroupFile = z.output<typeof groupFileSchema>;
export type TaskEntry = z.output<typeof task>;
export type ServiceEntry = z.output<typeof service>;
export type EntryOf<Provider> = Extract<ServiceEntry, { provider: Provider }>;
