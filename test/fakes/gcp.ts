// Compute Engine's metadata server, for the VMs of one zone.
import { HOUR, MINUTE, SECOND } from '../../src/lib/time/duration.ts';
import { Wakeup } from '../../src/lib/time/wakeup.ts';
import { MetadataStandIn } from './metadata.ts';

const ZONE = 'europe-west1-b';
const iso = (ms) => new Date(ms).toISOString();

/** What `upcoming-maintenance` is known to answer when there is none. */
export const NO_UPCOMING = {
  text: { status: 200, body: 'NONE' },
  json: { status: 200, body: '"NONE"' },
  empty: { status: 200, body: '{ }' },
  unavailable: {
    status: 503,
    body: '{ "error": "no notifications have been received yet, try again later" }',
  },
  absent: { status: 404, body: '' },
};

/** The ways in which Google's pages write it when there is some. */
export const UPCOMING = {
  camel: (start, end) => ({
    type: 'SCHEDULED',
    canReschedule: true,
    maintenanceStatus: 'PENDING',
    windowStartTime: iso(start),
    windowEndTime: iso(end),
  }),
  strings: (start, end) => ({
    maintenanceType: 'SCHEDULED',
    canReschedule: 'true',
    windowStartTime: iso(start),
    windowEndTime: iso(end),
  }),
  snake: (start, end) => ({
    maintenance_status: 'PENDING',
    window_start_time: iso(start).replace('.000Z', '+00:00'),
    window_end_time: iso(end).replace('.000Z', '+00:00'),
  }),
};

export class GcpStandIn extends MetadataStandIn {
  noUpcoming = NO_UPCOMING.text;
  /** Google's pages show `shutdown-details` both as a directory and as a single value. */
  shutdownDetails = 'shutdown-details/';
  /** How long a VM is down for host maintenance. */
  rebootMs = MINUTE;
  #versions = 0;

  /** Returns the VM's name. With `graceful`, its `shutdown-details` exist while it is idle too. */
  addVm({ spot = false, onHostMaintenance = 'TERMINATE', graceful = false } = {}) {
    const name = `pool-${this.vms.size}`;
    // Too large for a double.
    const id = `90071992547409930${this.vms.size}`;
    const vm = {
      name,
      power: 'up',
      keys: new Map(),
      polls: new Set(),
      providerId: `gce://shop/${ZONE}/${name}`,
    };
    this.vms.set(name, { ...vm, nomadAttributes: { 'unique.platform.gce.id': id } });
    const keys = {
      name,
      id,
      zone: `projects/123/zones/${ZONE}`,
      'machine-type': 'projects/123/machineTypes/n2-standard-2',
      preempted: 'FALSE',
      'maintenance-event': 'NONE',
      'scheduling/preemptible': spot ? 'TRUE' : 'FALSE',
      'scheduling/on-host-maintenance': onHostMaintenance,
      ...(graceful && { [this.shutdownDetails]: '{"stopState":"UNSPECIFIED"}' }),
    };
    for (const [key, value] of Object.entries(keys)) this.set(name, key, value);
    return name;
  }

  /** Sets or, with no value, removes a key under `instance/`. */
  set(name, key, body) {
    const { keys, polls } = this.vms.get(name);
    if (body === undefined) keys.delete(key);
    else keys.set(key, { status: 200, body, etag: (++this.#versions).toString(16).padStart(16, 'e') });
    for (const poll of polls) poll.ring();
  }

  preempt(name, { noticeMs = 30 * SECOND } = {}) {
    this.set(name, 'preempted', 'TRUE');
    this.after(noticeMs, () => this.setPower(name, 'deleted'));
  }

  migrate(name) {
    this.set(name, 'maintenance-event', 'MIGRATE_ON_HOST_MAINTENANCE');
    this.after(MINUTE, () => {
      this.fail(name, { status: 503 }, 3);
      this.set(name, 'maintenance-event', 'NONE');
    });
  }

  /** Returns what calls it off. */
  stopForMaintenance(name, { noticeMs = HOUR } = {}) {
    this.set(name, 'maintenance-event', 'TERMINATE_ON_HOST_MAINTENANCE');
    const clear = () =>
      ['upcoming-maintenance', 'maintenance-event'].map((key, at) =>
        this.set(name, key, [undefined, 'NONE'][at]),
      );
    const stop = this.after(noticeMs, () => {
      this.setPower(name, 'down');
      this.after(this.rebootMs, () => [clear(), this.setPower(name, 'up')]);
    });
    return () => [stop(), clear()];
  }

  announceMaintenance(name, { start, end = start + 4 * HOUR, spelling = 'camel' }) {
    this.set(name, 'upcoming-maintenance', JSON.stringify(UPCOMING[spelling](start, end)));
  }

  /** A stop or delete with graceful shutdown. Returns what ends the period early. */
  shutDown(name, { periodMs = 10 * MINUTE, targetState = 'DELETED', softOffMs = 30 * SECOND } = {}) {
    const show = (details) =>
      this.set(
        name,
        this.shutdownDetails,
        JSON.stringify({ targetState, requestTimestamp: iso(this.clock.now()), ...details }),
      );
    show({ stopState: 'PENDING_STOP', maxDuration: String(periodMs / SECOND) });
    const stopping = () => {
      show({ stopState: 'STOPPING' });
      this.after(softOffMs, () => this.setPower(name, targetState === 'DELETED' ? 'deleted' : 'down'));
    };
    const stop = this.after(periodMs, stopping);
    return () => [stop(), stopping()];
  }

  async answer(vm, { url, headers }, signal) {
    if (headers['metadata-flavor'] !== 'Google') return { status: 403, body: '' };
    if (url.pathname === '/computeMetadata/v1/project/project-id') return { status: 200, body: 'shop' };
    const key = url.pathname.replace('/computeMetadata/v1/instance/', '');
    const query = Object.fromEntries(url.searchParams);
    if (key.endsWith('/') && query.recursive !== 'true') return { status: 400, body: '' };
    if (vm.keys.has(`${key}/`)) return { status: 301, body: '' };
    if (query.wait_for_change === 'true' && vm.keys.has(key)) await this.#change(vm, key, query, signal);
    return vm.keys.get(key) ?? (key === 'upcoming-maintenance' ? this.noUpcoming : { status: 404, body: '' });
  }

  async #change(
    { keys, polls },
    key,
    { last_etag: etag = keys.get(key).etag, timeout_sec: seconds = Infinity },
    signal,
  ) {
    const [poll, end] = [new Wakeup(this.clock), this.clock.monotonic() + Number(seconds) * SECOND];
    polls.add(poll);
    while (keys.get(key)?.etag === etag && this.clock.monotonic() < end && !signal.aborted)
      await poll.wait(end - this.clock.monotonic(), signal);
    polls.delete(poll);
  }
}
