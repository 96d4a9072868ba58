// What the stand-ins of Azure's and Compute Engine's metadata services share.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { aborted, withTimeout } from '../../src/lib/time/wait.ts';

/** Replies that prove nothing, for `fail`. */
export const BAD_REPLIES = [
  ...[410, 429, 500, 503].map((status) => ({ status })),
  ...['', '<html>'].map((body) => ({ status: 200, body })),
  'silence',
];

/** A cloud of VMs, each with its own view of the metadata service. It runs on the given clock and does no I/O. */
export class MetadataStandIn {
  /** `{ at, vm, method, path }` of every request. */
  requests = [];
  vms = new Map();
  #faults = new Set();
  #timers = new Set();
  #listeners = [];

  constructor(clock) {
    this.clock = clock;
  }

  /** Answers a VM's requests with this reply, or with `silence`. Returns what ends the fault. */
  fail(vm, reply, times = Infinity) {
    const fault = { vm, reply, times };
    this.#faults.add(fault);
    return () => void this.#faults.delete(fault);
  }

  /** Calls back with a VM's name and `down`, `up` or `deleted`. */
  onPower(listener) {
    this.#listeners.push(listener);
  }

  setPower(name, power) {
    this.vms.get(name).power = power;
    for (const listener of this.#listeners) listener(name, power);
  }

  after(delayMs, callback) {
    const stop = this.clock.after(delayMs, () => this.#timers.delete(stop) && callback());
    this.#timers.add(stop);
    return () => this.#timers.delete(stop) && stop();
  }

  close() {
    for (const stop of this.#timers) stop();
    this.#timers.clear();
  }

  async handle(vm, { method = 'GET', path, headers, body }, signal) {
    this.requests.push({ at: this.clock.now(), vm, method, path });
    const fault = [...this.#faults].find((each) => each.vm === vm);
    if (fault && --fault.times === 0) this.#faults.delete(fault);
    if (fault?.reply === 'silence') await aborted(signal);
    if (fault) return { body: '', ...fault.reply };
    return this.answer(this.vms.get(vm), { method, url: new URL(path, 'http://vm'), headers, body }, signal);
  }

  /** The service as one VM has it, with no socket in between. */
  serverOf(vm, clock = this.clock) {
    const send = (request, signal) =>
      withTimeout(clock, request.limitMs, signal, (bound) => this.handle(vm, request, bound));
    return { url: `stand-in of ${vm}`, send };
  }

  /** Serves it on loopback. `urlOf(vm)` is for `--metadata-url`. */
  async serve() {
    const server = createServer(async (request, response) => {
      const caller = new AbortController();
      response.on('close', () => caller.abort());
      const [, vm, path] = /^\/([^/]+)(.*)/.exec(request.url);
      const { method, headers } = request;
      try {
        const reply = await this.handle(
          vm,
          { method, path, headers, body: await text(request) },
          caller.signal,
        );
        response.writeHead(reply.status, reply.etag ? { etag: reply.etag } : {}).end(reply.body);
      } catch (error) {
        if (!caller.signal.aborted) response.writeHead(500).end(String(error));
      }
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return {
      urlOf: (vm) => `http://127.0.0.1:${server.address().port}/${vm}`,
      close: () => {
        this.close();
        server.close().closeAllConnections();
      },
    };
  }
}
