import { Refusal } from '../fakes/aws/world.ts';
import { withTimeout } from '../../src/lib/time/wait.ts';
import { refusal } from '../fakes/kubernetes/api-server.ts';

const NEVER = new Promise(() => {});

/**
 * One agent's connection to one API. Its `fault` is `refused`, `silent` (packets vanish), `flaky` (errors, before or
 * after the call has had its effect) or `throttled`.
 */
export class Connection {
  fault;
  #clock;
  #random;
  #watches = new Set();

  constructor(clock, random) {
    this.#clock = clock;
    this.#random = random;
  }

  fail(fault) {
    this.fault = fault;
    if (fault !== 'throttled') for (const disconnect of this.#watches) disconnect(fault);
  }

  /** Now and then a reply or a watch is much slower than the rest. */
  #lagMs() {
    return 1 + this.#random() * (this.#random() < 0.15 ? 300 : 60);
  }

  async #send(call, errors, lost = () => NEVER) {
    await new Promise((resolve) => this.#clock.after(1 + this.#random() * 40, resolve));
    const { fault } = this;
    if (fault === 'silent') return lost();
    if (fault === 'refused') throw new Error('connect ECONNREFUSED');
    const roll = fault && this.#random();
    if (fault === 'throttled' && roll < 0.7) throw errors.throttled();
    if (fault === 'flaky' && roll < 0.3) throw errors.failed();
    const reply = await call();
    if (this.fault === 'silent') return lost();
    if (fault === 'flaky' && roll < 0.6) throw new Error('read ECONNRESET');
    return reply;
  }

  toAws(cloud) {
    const errors = {
      throttled: () => new Refusal('Throttling', 'Rate exceeded'),
      failed: () => new Refusal('InternalFailure', 'An internal error occurred', 500),
    };
    return (call, input, signal) => this.#send(() => cloud.handle(call, input, signal), errors);
  }

  /** The metadata service of Azure or Compute Engine, as one VM has it. */
  toMetadata(cloud, vm) {
    const reply = (status) => Object.assign(new Error(`HTTP ${status}`), { reply: { status, body: '' } });
    const errors = { throttled: () => reply(429), failed: () => reply(this.#random() < 0.5 ? 500 : 503) };
    const send = (request, signal) =>
      withTimeout(this.#clock, request.limitMs, signal, (bound) =>
        this.#send(() => cloud.handle(vm, request, bound), errors).catch(
          (error) => error.reply ?? Promise.reject(error),
        ),
      );
    return { url: `stand-in of ${vm}`, send };
  }

  toKubernetes(cluster) {
    const errorsOf = (request) => ({
      throttled: () => refusal(request, 429, 'Too many requests', { retryAfterSeconds: 1 }),
      failed: () => refusal(request, 500, 'etcdserver: request timed out'),
    });
    return {
      request: async (request, { signal, timeoutMs = 30_000 }) => {
        signal.throwIfAborted();
        // A time limit on every request would cost more than the requests do, so only a lost one gets it.
        const lost = () => withTimeout(this.#clock, timeoutMs, signal, () => NEVER);
        const sent = { ...request, sentAt: cluster.clock.now() };
        const reply = await this.#send(() => cluster.handle(sent), errorsOf(request), lost);
        // A watch can show a write to a pod before its answer comes.
        if (request.resource.plural === 'pods')
          await new Promise((resolve) => this.#clock.after(this.#lagMs(), resolve));
        signal.throwIfAborted();
        return reply;
      },
      watch: async (request, listener, signal) => {
        await this.#send(() => {}, errorsOf(request));
        signal.throwIfAborted();
        await this.#watch(cluster.api, request, listener, signal);
      },
    };
  }

  #watch(api, request, listener, signal) {
    return new Promise((resolve, reject) => {
      // Each watch lags by its own time, so one kind of object can be seen to change before another.
      const lagMs = this.#lagMs();
      const send = (event) => this.#clock.after(lagMs, () => signal.aborted || listener.onEvent(event));
      const close = api.watch(request, send, () => {
        disconnect('silent');
        this.#clock.after(lagMs, resolve);
      });
      const disconnect = (fault) => {
        close();
        this.#watches.delete(disconnect);
        if (fault !== 'silent') reject(signal.reason ?? new Error('read ECONNRESET'));
      };
      this.#watches.add(disconnect);
      signal.addEventListener('abort', disconnect, { once: true });
      listener.onOpen();
    });
  }
}
