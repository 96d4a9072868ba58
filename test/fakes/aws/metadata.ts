import { SECOND } from '../../../src/lib/time/duration.ts';
import type { Ec2, Instance } from './ec2.ts';
import type { Groups } from './groups.ts';
import { ACCOUNT, isoSeconds, known, REGION, ZONE, type World } from './world.ts';

export interface MetadataRequest {
  instanceId: string;
  method: string;
  path: string;
  headers: Record<string, string | string[] | undefined>;
}

export interface MetadataReply {
  status: number;
  body?: string;
}

/** Every instance's metadata service. */
export class Metadata {
  /** `required` is IMDSv2 only. `absent` is a service that knows no tokens, and `disabled` one that is switched off. */
  tokens: 'required' | 'optional' | 'absent' | 'disabled' = 'required';
  /** As seen from a container at a hop limit of 1: a request for a token gets no reply. */
  beyondHopLimit = false;
  /** When `target-lifecycle-state` changes on a scale-in. AWS does not say. */
  targetStateChanges: 'at-terminating' | 'at-wait' = 'at-terminating';
  readonly requests: Omit<MetadataRequest, 'headers'>[] = [];
  readonly #expiries = new Map<unknown, number>();
  readonly #world: World;
  readonly #ec2: Ec2;
  readonly #groups: Groups;

  constructor(world: World, ec2: Ec2, groups: Groups) {
    this.#world = world;
    this.#ec2 = ec2;
    this.#groups = groups;
  }

  revokeTokens(): void {
    this.#expiries.clear();
  }

  /** `undefined` is silence. */
  answer({ headers, ...request }: MetadataRequest): MetadataReply | undefined {
    this.requests.push(request);
    if (this.tokens === 'disabled') return { status: 403 };
    if (request.method === 'PUT')
      return this.#issueToken(Number(headers['x-aws-ec2-metadata-token-ttl-seconds']));
    const token = headers['x-aws-ec2-metadata-token'];
    const valid = (this.#expiries.get(token) ?? 0) > this.#world.clock.now();
    if (token === undefined ? this.tokens === 'required' : !valid) return { status: 401 };
    const item = this.#items(known(this.#ec2.instances, request.instanceId))[
      request.path.replace(/^\/latest\/(meta-data\/)?/, '')
    ];
    if (item === undefined) return { status: 404 };
    return { status: 200, body: typeof item === 'string' ? item : JSON.stringify(item) };
  }

  #issueToken(seconds: number): MetadataReply | undefined {
    if (this.beyondHopLimit) return undefined;
    if (this.tokens === 'absent') return { status: 404 };
    if (!(seconds >= 1 && seconds <= 21_600)) return { status: 400 };
    const token = `token-${this.#world.hex(32)}`;
    this.#expiries.set(token, this.#world.clock.now() + seconds * SECOND);
    return { status: 200, body: token };
  }

  #items({
    id,
    launchedAt,
    spot,
    rebalancedAt,
    maintenance,
  }: Instance): Record<string, string | object | undefined> {
    const member = this.#groups.members.get(id);
    const notYet = this.targetStateChanges === 'at-wait' && member?.state === 'Terminating';
    return {
      'instance-id': id,
      'instance-life-cycle': spot ? 'spot' : 'on-demand',
      'local-hostname': `${id}.${REGION}.compute.internal`,
      'dynamic/instance-identity/document': {
        accountId: ACCOUNT,
        region: REGION,
        availabilityZone: ZONE,
        instanceId: id,
        instanceType: 'm5.large',
        privateIp: '192.0.2.10',
        pendingTime: isoSeconds(launchedAt),
      },
      'spot/instance-action': spot && { action: spot.action, time: isoSeconds(spot.time) },
      'events/recommendations/rebalance':
        rebalancedAt === undefined ? undefined : { noticeTime: isoSeconds(rebalancedAt) },
      'autoscaling/target-lifecycle-state': notYet ? 'InService' : member?.goal,
      'events/maintenance/scheduled': maintenance
        .filter(({ state }) => state !== 'vanished')
        .map((event) => ({
          NotBefore: withoutWeekday(event.start),
          NotAfter: withoutWeekday(event.end),
          Code: event.code,
          Description: 'scheduled maintenance',
          EventId: event.id,
          State: event.state,
        })),
    };
  }
}

function withoutWeekday(time: number): string {
  return new Date(time).toUTCString().replace(/^\w+, 0?/, '');
}
