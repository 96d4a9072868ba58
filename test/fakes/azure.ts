// Azure's Instance Metadata Service and Scheduled Events, for the VMs of one scale set.
import { MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { sleep } from '../../src/lib/time/wait.ts';
import { MetadataStandIn } from './metadata.ts';

const NOTICE_MS = {
  Freeze: 15 * MINUTE,
  Reboot: 15 * MINUTE,
  Redeploy: 10 * MINUTE,
  Preempt: 30 * SECOND,
  Terminate: 5 * MINUTE,
};
const SCALE_SET =
  '/subscriptions/sub/resourceGroups/Group/providers/Microsoft.Compute/virtualMachineScaleSets/pool';
const guid = (serial) => `00000000-0000-4000-A000-${String(serial).padStart(12, '0')}`;

export class AzureStandIn extends MetadataStandIn {
  /** Every event so far. It is listed while its status is `Scheduled` or `Started`. */
  events = [];
  /** How long the request that switches Scheduled Events on takes. */
  firstAnswerMs = 0;
  /** How long a VM is down for a reboot, and how long its event then stays listed. */
  rebootMs = MINUTE;
  startedMs = 10 * MINUTE;
  #onAt;
  #incarnation = 1;

  /** Returns the VM's name. */
  addVm({ spot = false } = {}) {
    const index = this.vms.size;
    const name = `pool_${index}`;
    const resourceId = `${SCALE_SET}/virtualMachines/${index}`;
    // The cloud controller manager writes the resource group in lower case.
    const providerId = `azure://${resourceId.replace('/Group/', '/group/')}`;
    const nomadAttributes = {
      'unique.platform.azure.id': guid(1000 + index),
      'unique.platform.azure.name': name,
    };
    this.vms.set(name, { name, resourceId, providerId, nomadAttributes, spot, power: 'up', recent: [] });
    return name;
  }

  /** `started` skips the notice, as a hardware failure does. `freezes` makes a `Reboot` only a pause. */
  schedule(
    type,
    names,
    { noticeMs = NOTICE_MS[type] ?? MINUTE, source = 'Platform', started = false, freezes } = {},
  ) {
    const notBefore = Math.ceil((this.clock.now() + noticeMs) / SECOND) * SECOND;
    const event = {
      id: guid(this.events.length),
      type,
      names: [names].flat(),
      source,
      freezes,
      status: 'Scheduled',
    };
    this.events.push(event);
    if (started) this.#start(event);
    else this.move(event, notBefore);
    return event;
  }

  move(event, notBefore) {
    event.stopTimer?.();
    event.notBefore = notBefore;
    event.stopTimer = this.after(notBefore - this.clock.now(), () => this.#start(event));
    this.#incarnation++;
  }

  /** Takes it off the list, whether it is cancelled or over. */
  end(event) {
    event.stopTimer?.();
    event.status = 'gone';
    this.#incarnation++;
  }

  async answer(vm, { method, url, headers, body }, signal) {
    const now = this.clock.now();
    vm.recent = [...vm.recent.filter((at) => now - at < SECOND), now];
    if (vm.recent.length > 5) return { status: 429, body: '' };
    if (headers.metadata !== 'true' || !url.searchParams.has('api-version')) return { status: 400, body: '' };
    if (url.pathname === '/metadata/instance/compute') return json(computeOf(vm));
    if (url.pathname !== '/metadata/scheduledevents') return { status: 404, body: '' };
    if (method === 'POST') return this.#approve(vm, JSON.parse(body).StartRequests);
    this.#onAt ??= now + this.firstAnswerMs;
    if (now < this.#onAt) await sleep(this.clock, this.#onAt - now, signal);
    const Events = this.events.filter(({ status }) => status !== 'gone').map(describe);
    return json({ DocumentIncarnation: this.#incarnation, Events });
  }

  #approve(vm, requests) {
    const events = requests.map(({ EventId }) =>
      this.events.find(({ id, status }) => id === EventId && status !== 'gone'),
    );
    if (events.includes(undefined)) return { status: 400, body: '' };
    for (const event of events) event.approved ??= { by: vm.name, at: this.clock.now() };
    this.#startApproved();
    return { status: 200, body: '' };
  }

  /** A delete waits until the other pending deletes are approved too, or have timed out. */
  #startApproved() {
    const pending = this.events.filter(({ status }) => status === 'Scheduled');
    const deletesWait = pending.some(({ type, approved }) => type === 'Terminate' && !approved);
    for (const event of pending)
      if (event.approved && !(event.type === 'Terminate' && deletesWait)) this.#start(event);
  }

  #start(event) {
    if (event.status !== 'Scheduled') return;
    event.stopTimer?.();
    Object.assign(event, { status: 'Started', startedAt: this.clock.now() });
    event.stopTimer = this.after(this.startedMs, () => this.end(event));
    this.#incarnation++;
    const reboots = /^(Reboot|Redeploy)$/.test(event.type) && !event.freezes;
    for (const name of event.names) {
      if (/^(Preempt|Terminate)$/.test(event.type)) this.setPower(name, 'deleted');
      if (!reboots) continue;
      this.setPower(name, 'down');
      this.after(this.rebootMs, () => this.vms.get(name).power === 'down' && this.setPower(name, 'up'));
    }
    this.#startApproved();
  }
}

const json = (value) => ({ status: 200, body: JSON.stringify(value) });

function computeOf({ name, resourceId, nomadAttributes, spot }) {
  const place = { subscriptionId: 'sub', location: 'WestEurope', zone: '1', vmScaleSetName: 'pool' };
  const vmId = nomadAttributes['unique.platform.azure.id'];
  return { name, resourceId, vmId, vmSize: 'Standard_D2s_v5', priority: spot ? 'Spot' : '', ...place };
}

function describe({ id, type, status, names, notBefore, source }) {
  return {
    EventId: id,
    EventType: type,
    ResourceType: 'VirtualMachine',
    Resources: names,
    EventStatus: status,
    NotBefore: status === 'Scheduled' ? new Date(notBefore).toUTCString() : '',
    Description: '',
    EventSource: source,
    DurationInSeconds: -1,
  };
}
