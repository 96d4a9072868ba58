import * as z from 'zod/mini';
import type { MetadataServer } from '../../lib/http/metadata-server.ts';
import { MINUTE, SECOND } from '../../lib/time/duration.ts';
import { parseItem, time } from '../metadata/json.ts';
import { refusalOf, type OwnMachine } from '../metadata/own-machine.ts';

const COMPUTE = '/metadata/instance/compute?api-version=2021-02-01';
const EVENTS = '/metadata/scheduledevents?api-version=2020-07-01';
const LIMIT_MS = 5 * SECOND;
/** The first request switches Scheduled Events on, which can take two minutes. */
const FIRST_LIMIT_MS = 2.5 * MINUTE;

const text = z.catch(z.string(), '');
const Compute = z.object({
  name: z.string().check(z.minLength(1)),
  resourceId: text,
  vmId: text,
  vmScaleSetName: text,
  vmSize: text,
  location: text,
  zone: text,
  subscriptionId: text,
  priority: text,
});

const Event = z.object({
  EventId: z.string(),
  EventType: z.string(),
  EventStatus: z.string(),
  Resources: z.array(z.string()),
  /** Empty once the event has started. */
  NotBefore: z.catch(z.optional(time), undefined),
  EventSource: text,
});
export type ScheduledEvent = z.output<typeof Event>;
const Document = z.object({ Events: z.array(Event) });

/** Azure's Instance Metadata Service. Each call is one bounded try. */
export class AzureMetadata {
  readonly #server: MetadataServer;
  #eventsAreOn = false;

  constructor(server: MetadataServer) {
    this.#server = server;
  }

  async machine(signal: AbortSignal): Promise<OwnMachine> {
    const vm = parseItem('Azure', 'instance/compute', Compute, await this.#send(COMPUTE, {}, signal));
    // Kubernetes writes these two in lower case.
    const region = vm.location.toLowerCase();
    const resourceId = vm.resourceId.replace(/(?<=\/resourceGroups\/)[^/]+/, (name) => name.toLowerCase());
    return {
      instanceId: vm.name,
      providerId: `azure://${resourceId}`,
      nomadAttribute: ['unique.platform.azure.id', vm.vmId],
      group: vm.vmScaleSetName || undefined,
      instanceType: vm.vmSize,
      zone: vm.zone ? `${region}-${vm.zone}` : '',
      region,
      accountId: vm.subscriptionId,
      lifeCycle: /^(spot|low)$/i.test(vm.priority) ? 'spot' : 'on-demand',
    };
  }

  /** Those of the whole scale set or availability set. It resolves only if the list is whole. */
  async events(signal: AbortSignal): Promise<ScheduledEvent[]> {
    const body = await this.#send(EVENTS, { limitMs: this.#eventsAreOn ? LIMIT_MS : FIRST_LIMIT_MS }, signal);
    if (body.trim() === '') throw new Error('the reply is empty');
    this.#eventsAreOn = true;
    return parseItem('Azure', 'scheduledevents', Document, body).Events;
  }

  /** Lets the event start before its time, for every machine that it names. */
  async approve(EventId: string, signal: AbortSignal): Promise<void> {
    await this.#send(
      EVENTS,
      { method: 'POST', body: JSON.stringify({ StartRequests: [{ EventId }] }) },
      signal,
    );
  }

  async #send(
    path: string,
    more: { method?: string; body?: string; limitMs?: number },
    signal: AbortSignal,
  ): Promise<string> {
    const headers = { metadata: 'true', ...(more.body && { 'content-type': 'application/json' }) };
    const { status, body } = await this.#server.send({ path, headers, limitMs: LIMIT_MS, ...more }, signal);
    if (status === 200) return body;
    throw refusalOf(path, status);
  }
}
