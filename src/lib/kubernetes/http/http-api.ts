import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { codeOf, messageOf, UsageError } from '../../errors/errors.ts';
import type { Clock } from '../../time/clock.ts';
import { SECOND } from '../../time/duration.ts';
import { sleep, TimeoutError, withTimeout } from '../../time/wait.ts';
import { ApiError, refusedWith } from '../api-error.ts';
import type { Api, ApiRequest, CallOptions, Verb, WatchEvent, WatchListener } from '../api.ts';
import type { Cluster, Credentials } from '../credentials/cluster.ts';
import type { Status } from '../objects.ts';
import { pathOf } from '../path.ts';
import { RequestQueue, type Limits } from '../request-queue.ts';
import { UnsentError, type Outgoing, type Reply } from './exchange.ts';
import { Transport } from './transport.ts';

const METHODS: Record<Verb, string> = {
  get: 'GET',
  list: 'GET',
  watch: 'GET',
  create: 'POST',
  update: 'PUT',
  patch: 'PATCH',
  delete: 'DELETE',
};
const DEFAULT_TIMEOUT_MS = 30 * SECOND;
const MOST_RESENDS = 3;
const LONGEST_RETRY_AFTER_MS = 10 * SECOND;

/** The API of a real server. Nothing needs closing: an idle connection does not keep the process alive. */
export class HttpApi implements Api {
  readonly #clock: Clock;
  readonly #cluster: Cluster;
  readonly #queue: RequestQueue;
  readonly #timeoutMs: number;
  #transport: Transport | undefined;

  constructor(clock: Clock, cluster: Cluster, limits: Limits = {}) {
    this.#clock = clock;
    this.#cluster = cluster;
    this.#queue = new RequestQueue(clock, limits);
    this.#timeoutMs = limits.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  }

  async request(request: ApiRequest, options: CallOptions): Promise<unknown> {
    const { signal, timeoutMs = this.#timeoutMs } = options;
    const attempt = () =>
      withTimeout(this.#clock, timeoutMs, signal, async (bounded) => {
        const text = await readAll(await this.#open(request, bounded));
        return request.verb === 'delete' ? undefined : parse(text);
      });
    for (let resends = 0; ; resends++) {
      try {
        return await this.#queue.run(options, attempt);
      } catch (error) {
        const pauseMs = resends < MOST_RESENDS && !options.urgent ? overloadPauseMs(error) : undefined;
        if (pauseMs === undefined) throw this.#explained(error, signal);
        await sleep(this.#clock, pauseMs, signal);
      }
    }
  }

  async watch(request: ApiRequest, listener: WatchListener, signal: AbortSignal): Promise<void> {
    try {
      const body = await this.#open(request, signal);
      listener.onOpen();
      let partial = '';
      for await (const chunk of body.setEncoding('utf8') as AsyncIterable<string>) {
        const lines = chunk.split('\n');
        lines[0] = partial + lines[0];
        partial = lines.pop() ?? '';
        for (const line of lines) {
          signal.throwIfAborted();
          const event = parse(line) as WatchEvent | { type: 'ERROR'; object: Status };
          if (event.type === 'ERROR') throw new ApiError(request, event.object);
          listener.onEvent(event);
        }
      }
      signal.throwIfAborted();
    } catch (error) {
      throw this.#explained(error, signal);
    }
  }

  /** Resolves to the body of a successful reply. */
  async #open(request: ApiRequest, signal: AbortSignal): Promise<Readable> {
    const { login } = this.#cluster;
    let loggedInAgain = false;
    for (let resends = 0; ; resends++) {
      const credentials = await login.credentials();
      let reply;
      try {
        reply = await this.#transportFor(credentials).send(this.#outgoing(request, credentials), signal);
      } catch (error) {
        if (error instanceof UnsentError && resends < MOST_RESENDS) continue;
        throw error;
      }
      if (reply.status >= 200 && reply.status < 300) return reply.body;
      const refusal = new ApiError(request, await statusOf(reply));
      if (reply.status !== 401 || loggedInAgain) throw refusal;
      login.discard(credentials);
      loggedInAgain = true;
    }
  }

  #transportFor(credentials: Credentials): Transport {
    // A connection keeps the certificate that it was opened with.
    if (this.#transport === undefined || this.#transport.cert !== credentials.cert) {
      this.#transport?.retire();
      this.#transport = new Transport(this.#clock, this.#cluster, credentials);
    }
    return this.#transport;
  }

  #outgoing(request: ApiRequest, credentials: Credentials): Outgoing {
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    const type = request.patchType ? `application/${request.patchType}-patch+json` : 'application/json';
    return {
      method: METHODS[request.verb],
      path: this.#cluster.server.pathname.replace(/\/$/, '') + pathOf(request),
      headers: {
        accept: 'application/json',
        'user-agent': 'lastcall',
        ...(body !== undefined && { 'content-type': type, 'content-length': `${Buffer.byteLength(body)}` }),
        ...credentials.headers,
      },
      body,
    };
  }

  /** Says which server a failure of the network is about. */
  #explained(error: unknown, signal: AbortSignal): unknown {
    if (signal.aborted) return signal.reason;
    if (error instanceof ApiError || error instanceof UsageError) return error;
    const message = `Kubernetes API at ${this.#cluster.server.origin}: ${messageOf(error)}${adviceFor(codeOf(error))}`;
    return new (error instanceof TimeoutError ? TimeoutError : Error)(message, { cause: error });
  }
}

function adviceFor(code = ''): string {
  if (/CERT|SIGNATURE/.test(code)) return ". Check the kubeconfig's certificate-authority";
  return /ECONNREFUSED|ENOTFOUND|UNREACH/.test(code)
    ? '. Check that it is up, and that this is the right context'
    : '';
}

/** How long an overloaded server asks for. A disruption budget's 429 is an answer, which the caller must see. */
function overloadPauseMs(error: unknown): number | undefined {
  if (!refusedWith(error, 429) || error.causes.length > 0 || error.retryAfterMs === undefined)
    return undefined;
  return Math.min(error.retryAfterMs, LONGEST_RETRY_AFTER_MS);
}

async function readAll(body: Readable): Promise<string> {
  const chunks: Buffer[] = [];
  await finished(
    body.on('data', (chunk: Buffer) => chunks.push(chunk)),
    { writable: false },
  );
  return Buffer.concat(chunks).toString();
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error('its reply was cut short or is not JSON');
  }
}

/** Proxies, and the server's own limit on requests, answer in plain text. */
async function statusOf({ status: code, retryAfter, body }: Reply): Promise<Status> {
  const text = await readAll(body);
  let status: Status | null = null;
  try {
    status = JSON.parse(text) as Status | null;
  } catch {
    // The text itself is the message.
  }
  if (status?.kind !== 'Status') {
    const said = text.replaceAll(/\s+/g, ' ').trim().slice(0, 200);
    status = { message: `the API server answered ${code}${said && `: ${said}`}` };
  }
  const retryAfterSeconds = /^\d+$/.test(retryAfter ?? '') ? Number(retryAfter) : undefined;
  return { ...status, code, details: { retryAfterSeconds, ...status.details } };
}
