import { UsageError } from '../../../lib/errors/errors.ts';
import type { Clock } from '../../../lib/time/clock.ts';
import { SECOND } from '../../../lib/time/duration.ts';
import { withTimeout } from '../../../lib/time/wait.ts';
import type { Aws, AwsCall, AwsOutput } from './calls.ts';
import { explain } from './errors.ts';
import type { ServiceConfig } from './services/service.ts';

const CALL_LIMIT_MS = 10 * SECOND;
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/** Makes one call, and rejects with an error whose name is AWS's code. */
export type Transport = (call: AwsCall, input: object, signal: AbortSignal) => Promise<unknown>;

export interface AwsSettings {
  clock: Clock;
  region: string;
  /** One address for every service. */
  endpoint?: string;
}

const SERVICES = {
  autoscaling: () => import('./services/autoscaling.ts'),
  ec2: () => import('./services/ec2.ts'),
  elb: () => import('./services/elb.ts'),
  elbv2: () => import('./services/elbv2.ts'),
  sqs: () => import('./services/sqs.ts'),
};
type Service = keyof typeof SERVICES;
type Connection = Record<AwsCall, (input: object, signal: AbortSignal) => Promise<unknown>>;

/** AWS through its SDK. Nothing is loaded or contacted until a service is first called. */
export function createAws({ clock, region, endpoint }: AwsSettings): Aws {
  if (endpoint && !/^https?:\/\/./i.test(endpoint)) {
    throw new UsageError('the AWS endpoint must be a URL that starts with https:// or http://');
  }
  const config: ServiceConfig = {
    region,
    ...(endpoint && { endpoint }),
    // Callers retry, because they know their deadlines. The SDK's own tries would multiply theirs.
    maxAttempts: 1,
    // The SDK reads every other variable itself. It would also write to the console when calls queue.
    requestHandler: { httpsAgent: { proxyEnv: process.env }, logger: SILENT },
  };
  const connections: Partial<Record<Service, Promise<unknown>>> = {};
  return awsOver(clock, region, async (call, input, signal) => {
    const service = call.slice(0, call.indexOf(':')) as Service;
    connections[service] ??= SERVICES[service]().then(({ connect }) => connect(config));
    return ((await connections[service]) as Connection)[call](input, signal);
  });
}

/** Bounds each call of a transport and explains its failures. */
export function awsOver(clock: Clock, region: string, transport: Transport): Aws {
  return {
    region,
    async call(call, input, signal) {
      const longPollMs = 'WaitTimeSeconds' in input ? (input.WaitTimeSeconds ?? 0) * SECOND : 0;
      try {
        const send = (bounded: AbortSignal) => transport(call, input, bounded);
        return (await withTimeout(clock, CALL_LIMIT_MS + longPollMs, signal, send)) as AwsOutput<typeof call>;
      } catch (error) {
        signal.throwIfAborted();
        throw explain(call, error);
      }
    },
  };
}
