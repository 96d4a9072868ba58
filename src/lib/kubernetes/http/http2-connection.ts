import { once } from 'node:events';
import { connect, constants, type ClientHttp2Session } from 'node:http2';
import type { Socket } from 'node:net';
import type { Clock } from '../../time/clock.ts';
import { SECOND } from '../../time/duration.ts';
import { TimeoutError } from '../../time/wait.ts';
import { UnsentError, type Outgoing, type Reply } from './exchange.ts';

/** The protocol's own 64 KiB would make a long list wait for a round trip at every step. */
const WINDOW_BYTES = 4 * 2 ** 20;
const PING_EVERY_MS = 5 * SECOND;
const SILENT_PINGS = 2;

/** One HTTP/2 connection. It keeps the process alive, and pings the server, only while it is in use. */
export class Http2Connection {
  readonly #clock: Clock;
  readonly #socket: Socket;
  readonly #session: ClientHttp2Session;
  #streams = 0;
  #retired = false;
  #stopPings: (() => void) | undefined;

  constructor(clock: Clock, origin: string, socket: Socket) {
    this.#clock = clock;
    this.#socket = socket;
    this.#session = connect(origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: WINDOW_BYTES },
      maxSessionMemory: 256,
    });
    // Each open stream is told of a failure itself.
    this.#session.on('error', () => this.retire()).on('goaway', () => this.retire());
  }

  /** Waits to learn how many streams the server allows. */
  async open(signal: AbortSignal): Promise<void> {
    try {
      await once(this.#session, 'remoteSettings', { signal });
      this.#session.setLocalWindowSize(2 * WINDOW_BYTES);
      this.#session.unref();
    } catch (error) {
      this.#session.destroy();
      throw error;
    }
  }

  get usable(): boolean {
    return !this.#retired && !this.#session.closed && !this.#session.destroyed;
  }

  get hasRoom(): boolean {
    return this.#streams < (this.#session.remoteSettings.maxConcurrentStreams ?? 100);
  }

  /** Takes no more requests, and closes when those under way have ended. */
  retire(): void {
    this.#retired = true;
    if (this.#streams === 0) this.#session.destroy();
  }

  send({ method, path, headers, body }: Outgoing, signal: AbortSignal): Promise<Reply> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const stream = this.#session.request(
        { ':method': method, ':path': path, ...headers },
        { endStream: body === undefined },
      );
      this.#countStreams(1);
      const cancel = () => {
        // A connection that may be dead must not take the retry as well.
        if (signal.reason instanceof TimeoutError) this.retire();
        if (!stream.closed) stream.close(constants.NGHTTP2_CANCEL);
        stream.destroy();
      };
      const fail = (error: Error) =>
        reject(stream.rstCode === constants.NGHTTP2_REFUSED_STREAM ? new UnsentError(error.message) : error);
      signal.addEventListener('abort', cancel, { once: true });
      stream.on('error', fail).on('close', () => {
        signal.removeEventListener('abort', cancel);
        this.#countStreams(-1);
        if (!answered) fail(new Error('the connection closed'));
      });
      let answered = false;
      stream.on('response', (reply) => {
        answered = true;
        resolve({ status: reply[':status'] ?? 0, retryAfter: reply['retry-after'], body: stream });
      });
      if (body !== undefined) stream.end(body);
    });
  }

  #countStreams(change: 1 | -1): void {
    this.#streams += change;
    if (this.#streams === 0) {
      this.#stopPings?.();
      if (this.usable) this.#session.unref();
      else this.retire();
    } else if (this.#streams === 1 && change === 1) {
      this.#session.ref();
      this.#pingWhileSilent(0);
    }
  }

  /** A peer that vanished sends nothing, not even a reset, so its watches would only seem quiet. */
  #pingWhileSilent(silentPings: number): void {
    const heard = this.#socket.bytesRead;
    this.#stopPings = this.#clock.after(PING_EVERY_MS, () => {
      if (this.#session.destroyed) return;
      if (this.#socket.bytesRead > heard) this.#pingWhileSilent(0);
      else if (silentPings === SILENT_PINGS) this.#session.destroy(new Error('the connection went silent'));
      else {
        this.#pingWhileSilent(silentPings + 1);
        this.#session.ping(() => {});
      }
    });
  }
}
