import { createServer, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Clock } from '../lib/time/clock.ts';
import { SECOND } from '../lib/time/duration.ts';
import { LifecycleAction } from './lifecycle-action.ts';
import { listen, LOOPBACK } from './loopback.ts';
import { SCRIPT } from './script.ts';

export const REGION = 'eu-west-1';
const INSTANCE = 'i-0123456789abcdef0';
const GROUP = 'web';
const HOOK = 'drain';

type Reply = [status: number, body?: string];

/** As much of AWS as an agent on a plain VM uses: its instance's metadata, and a group with one lifecycle hook. */
export class DemoAws {
  readonly #clock: Clock;
  #action: LifecycleAction | undefined;
  // Idle sockets are left open, so that closing one cannot race with a client's next request.
  readonly #server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    this.#answer(request).then(
      ([status, body]) => response.writeHead(status).end(body),
      () => response.destroy(),
    );
  });

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Resolves to the URL of both the metadata and the Auto Scaling API. */
  async listen(): Promise<string> {
    return `http://${LOOPBACK}:${await listen(this.#server)}`;
  }

  scaleIn(): LifecycleAction {
    this.#action = new LifecycleAction(this.#clock);
    return this.#action;
  }

  close(): void {
    this.#action?.end('expired');
    this.#server.close().closeAllConnections();
  }

  async #answer(request: IncomingMessage): Promise<Reply> {
    if (request.method === 'POST') return this.#autoScaling(new URLSearchParams(await text(request)));
    switch (request.url) {
      case '/latest/api/token':
        return [200, 'token'];
      case '/latest/dynamic/instance-identity/document':
        return [200, JSON.stringify({ instanceId: INSTANCE, region: REGION })];
      case '/latest/meta-data/autoscaling/target-lifecycle-state':
        return [200, this.#action ? 'Terminated' : 'InService'];
      default:
        return [404];
    }
  }

  #autoScaling(form: URLSearchParams): Reply {
    const operation = form.get('Action');
    const succeed = (result: object = {}): Reply => [
      200,
      toXml({ [`${operation}Response`]: { [`${operation}Result`]: result } }),
    ];
    if (operation?.startsWith('Describe')) return succeed(this.#describe(operation));

    const action = this.#action;
    if (!action || action.outcome || form.get('LifecycleHookName') !== HOOK) {
      const error = { Code: 'ValidationError', Message: 'No active Lifecycle Action found' };
      return [400, toXml({ ErrorResponse: { Error: error } })];
    }
    const result = form.get('LifecycleActionResult');
    if (result === null) action.heartbeat();
    else action.end(result);
    return succeed();
  }

  #describe(operation: string): object {
    switch (operation) {
      case 'DescribeAutoScalingInstances': {
        const member = { InstanceId: INSTANCE, AutoScalingGroupName: GROUP, LifecycleState: this.#state() };
        return { AutoScalingInstances: { member } };
      }
      case 'DescribeLifecycleHooks': {
        const member = {
          LifecycleHookName: HOOK,
          LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING',
          HeartbeatTimeout: SCRIPT.hookTimeoutMs / SECOND,
        };
        return { LifecycleHooks: { member } };
      }
      default:
        return {};
    }
  }

  #state(): string {
    if (!this.#action) return 'InService';
    return this.#action.outcome ? 'Terminating:Proceed' : 'Terminating:Wait';
  }
}

/** No value here needs escaping. */
function toXml(fields: object): string {
  const elements = Object.entries(fields).map(([tag, value]: [string, object | string | number]) => {
    const content = typeof value === 'object' ? toXml(value) : value;
    return `<${tag}>${content}</${tag}>`;
  });
  return elements.join('');
}
