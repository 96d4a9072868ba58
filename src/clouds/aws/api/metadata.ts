import { codeOf, messageOf } from '../../../lib/errors/errors.ts';
import {
  metadataServer,
  type MetadataReply,
  type MetadataServer,
} from '../../../lib/http/metadata-server.ts';
import type { Clock } from '../../../lib/time/clock.ts';
import { HOUR, MINUTE, SECOND } from '../../../lib/time/duration.ts';
import { retry } from '../../../lib/time/retry.ts';
import { TimeoutError } from '../../../lib/time/wait.ts';

const REQUEST_LIMIT_MS = 2 * SECOND;
const TOKEN_LIFE_MS = 6 * HOUR;

const HOP_LIMIT =
  'it requires an IMDSv2 token, and the request for one timed out. In a container the cause is the hop limit: use the ' +
  'host network, or run "aws ec2 modify-instance-metadata-options --instance-id ID --http-put-response-hop-limit 2"';

export interface MetadataOptions {
  clock: Clock;
  url: string;
  /** For each read. */
  tries?: number;
}

interface Session {
  /** With none, requests are IMDSv1. */
  token?: string;
  timedOut?: boolean;
  renewAt: number;
}

/** Reads EC2 instance metadata: IMDSv2, or v1 where no token can be had. */
export class MetadataClient {
  readonly #clock: Clock;
  readonly #server: MetadataServer;
  readonly #tries: number;
  #session: Session | undefined;

  constructor({ clock, url, tries = 3 }: MetadataOptions) {
    this.#clock = clock;
    this.#server = metadataServer(clock, url);
    this.#tries = tries;
  }

  /** The item at a path under `/latest/`, or `undefined` if there is none. */
  async read(path: string, signal: AbortSignal): Promise<string | undefined> {
    const onFailure = (_: unknown, failures: number) => failures < this.#tries;
    try {
      return await retry(this.#clock, { signal, onFailure }, () => this.#readOnce(path, signal));
    } catch (error) {
      signal.throwIfAborted();
      const unreachable = error instanceof TimeoutError || codeOf(error) !== undefined;
      const cure = unreachable ? '. It answers only on the EC2 instance itself' : '';
      throw new Error(`cannot read instance metadata at ${this.#server.url}: ${messageOf(error)}${cure}`, {
        cause: error,
      });
    }
  }

  async #readOnce(path: string, signal: AbortSignal): Promise<string | undefined> {
    const kept = this.#session && this.#clock.monotonic() < this.#session.renewAt ? this.#session : undefined;
    const session = kept ?? (this.#session = await this.#openSession(signal));
    const headers: Record<string, string> =
      session.token === undefined ? {} : { 'x-aws-ec2-metadata-token': session.token };
    const { status, body } = await this.#send('GET', path, headers, signal);
    if (status === 200) return body;
    if (status === 404) return undefined;
    if (status === 403) throw new Error('it is switched off on this instance: enable its HTTP endpoint');
    if (status !== 401) throw new Error(`${path} answered HTTP ${status}`);
    this.#session = undefined;
    // A token does not survive a stop of the instance, and tokens can become required at any time.
    if (kept) return this.#readOnce(path, signal);
    throw new Error(session.timedOut ? HOP_LIMIT : 'it requires an IMDSv2 token, but issued no valid one');
  }

  async #openSession(signal: AbortSignal): Promise<Session> {
    const renewAt = this.#clock.monotonic() + TOKEN_LIFE_MS - MINUTE;
    const headers = { 'x-aws-ec2-metadata-token-ttl-seconds': String(TOKEN_LIFE_MS / SECOND) };
    try {
      const { status, body } = await this.#send('PUT', 'api/token', headers, signal);
      return status === 200 ? { token: body, renewAt } : { renewAt };
    } catch (error) {
      if (error instanceof TimeoutError) return { timedOut: true, renewAt };
      throw error;
    }
  }

  #send(
    method: string,
    path: string,
    headers: Record<string, string>,
    signal: AbortSignal,
  ): Promise<MetadataReply> {
    return this.#server.send({ method, path: `/latest/${path}`, headers, limitMs: REQUEST_LIMIT_MS }, signal);
  }
}
