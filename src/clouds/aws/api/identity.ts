import * as z from 'zod/mini';
import { parseItem } from '../../metadata/json.ts';
import type { MetadataClient } from './metadata.ts';

/** The machine that this process runs on. A field that the instance does not have is empty. */
export interface Identity {
  instanceId: string;
  accountId: string;
  region: string;
  zone: string;
  instanceType: string;
  /** `spot` or `on-demand`. */
  lifeCycle: string;
  /** Its latest start. A reboot is not one. */
  startedAt: number;
  localHostname: string;
  localIp: string;
  publicHostname: string;
  publicIp: string;
}

const text = z.catch(z.string(), '');
const Document = z.object({
  instanceId: z.string(),
  region: text,
  accountId: text,
  availabilityZone: text,
  instanceType: text,
  privateIp: text,
  pendingTime: text,
});

const DOCUMENT = 'dynamic/instance-identity/document';
const ITEMS = ['instance-life-cycle', 'local-hostname', 'public-hostname', 'public-ipv4'];

export async function readIdentity(
  metadata: Pick<MetadataClient, 'read'>,
  signal: AbortSignal,
): Promise<Identity> {
  const document = parseItem('EC2', DOCUMENT, Document, (await metadata.read(DOCUMENT, signal)) ?? '');
  const [lifeCycle = '', localHostname = '', publicHostname = '', publicIp = ''] = await Promise.all(
    ITEMS.map((item) => metadata.read(`meta-data/${item}`, signal)),
  );
  const { availabilityZone: zone, privateIp: localIp, pendingTime, ...rest } = document;
  const startedAt = Date.parse(pendingTime) || 0;
  return { ...rest, zone, lifeCycle, startedAt, localHostname, localIp, publicHostname, publicIp };
}

export function nomadAttributeOf(instanceId: string): [name: string, value: string] {
  return ['unique.platform.aws.instance-id', instanceId];
}
