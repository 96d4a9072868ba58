import { Agent, request, type ClientRequestArgs } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { createSecureContext, TLSSocket, type SecureContext } from 'node:tls';
import { messageOf, UsageError } from '../../errors/errors.ts';
import { trusting } from '../../http/trust.ts';
import type { Clock } from '../../time/clock.ts';
import { SECOND } from '../../time/duration.ts';
import { NEVER_ABORTED, withTimeout } from '../../time/wait.ts';
import type { Cluster, Credentials } from '../credentials/cluster.ts';
import { dial } from '../../http/dial.ts';
import type { Outgoing, Reply } from './exchange.ts';
import { Http2Connection } from './http2-connection.ts';

const DIAL_LIMIT_MS = 10 * SECOND;

/**
 * The connections of one client identity. HTTP/2 where the server offers it, with another connection whenever
 * the others are at the server's limit of streams; otherwise HTTP/1.1, kept alive.
 */
export class Transport {
  readonly cert: string | undefined;
  readonly #clock: Clock;
  readonly #cluster: Cluster;
  readonly #tls: SecureContext;
  #connections: Http2Connection[] = [];
  #dialing: { done: Promise<void>; scope: AbortController; waiters: number } | undefined;
  #http1: Agent | undefined;

  constructor(clock: Clock, cluster: Cluster, { cert, key }: Credentials) {
    this.cert = cert;
    this.#clock = clock;
    this.#cluster = cluster;
    try {
      this.#tls = createSecureContext({ ...trusting(cluster.ca), cert, key });
    } catch (error) {
      throw new UsageError(`the Kubernetes client certificate or its key is not usable: ${messageOf(error)}`);
    }
  }

  async send(outgoing: Outgoing, signal: AbortSignal): Promise<Reply> {
    while (this.#http1 === undefined) {
      signal.throwIfAborted();
      const connection = this.#connections.find((each) => each.usable && each.hasRoom);
      if (connection) return connection.send(outgoing, signal);
      await this.#awaitConnection(signal);
    }
    return this.#sendHttp1(outgoing, signal);
  }

  /** Lets the requests under way end. */
  retire(): void {
    for (const connection of this.#connections) connection.retire();
  }

  /** Requests share one dial, which is given up when the last of them is. */
  async #awaitConnection(signal: AbortSignal): Promise<void> {
    if (this.#dialing === undefined) {
      const scope = new AbortController();
      const done = withTimeout(this.#clock, DIAL_LIMIT_MS, scope.signal, (bounded) => this.#connect(bounded));
      this.#dialing = { done, scope, waiters: 0 };
    }
    const dialing = this.#dialing;
    const finish = () => {
      if (this.#dialing === dialing) this.#dialing = undefined;
    };
    const leave = () => {
      if (--dialing.waiters > 0) return;
      finish();
      dialing.scope.abort(signal.reason);
    };
    dialing.waiters++;
    signal.addEventListener('abort', leave, { once: true });
    try {
      await dialing.done;
    } finally {
      signal.removeEventListener('abort', leave);
      finish();
    }
  }

  async #connect(signal: AbortSignal): Promise<void> {
    const socket = await dial(this.#cluster, this.#tls, ['h2', 'http/1.1'], signal);
    if (socket instanceof TLSSocket && socket.alpnProtocol === 'h2') {
      const connection = new Http2Connection(this.#clock, this.#cluster.server.origin, socket);
      await connection.open(signal);
      this.#connections = [...this.#connections.filter((each) => each.usable), connection];
    } else {
      socket.destroy();
      this.#http1 = new DialingAgent(() =>
        withTimeout(this.#clock, DIAL_LIMIT_MS, NEVER_ABORTED, (bounded) =>
          dial(this.#cluster, this.#tls, ['http/1.1'], bounded),
        ),
      );
    }
  }

  #sendHttp1({ method, path, headers, body }: Outgoing, signal: AbortSignal): Promise<Reply> {
    const host = this.#cluster.server.host;
    return new Promise((resolve, reject) => {
      request({ method, path, headers: { host, ...headers }, agent: this.#http1, signal }, (reply) =>
        resolve({ status: reply.statusCode ?? 0, retryAfter: reply.headers['retry-after'], body: reply }),
      )
        .on('error', reject)
        .end(body);
    });
  }
}

class DialingAgent extends Agent {
  readonly #dial: () => Promise<Socket>;

  constructor(open: () => Promise<Socket>) {
    // Idle connections are dropped before the usual 60 s of a load balancer, which would race with a request.
    super({ keepAlive: true, timeout: 30 * SECOND });
    this.#dial = open;
  }

  override createConnection(
    _options: ClientRequestArgs,
    done: (error: Error | null, socket: Duplex) => void,
  ): undefined {
    this.#dial().then(
      (socket) => done(null, socket),
      (error: Error) => (done as (error: Error) => void)(error),
    );
  }
}
