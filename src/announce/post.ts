import { createSecureContext } from 'node:tls';
import { codeOf, messageOf } from '../lib/errors/errors.ts';
import { dial } from '../lib/http/dial.ts';
import { httpRequest, type HttpReply } from '../lib/http/request.ts';
import { SECOND } from '../lib/time/duration.ts';

export interface Destination {
  url: string;
  proxy?: string;
  headers: Readonly<Record<string, string>>;
}

/** Its message holds no part of the URL, which is often the only secret that a receiver asks for. */
export class PostError extends Error {
  /** Absent if trying again would not help. */
  readonly pauseMs: number | undefined;

  constructor(message: string, pauseMs: number | undefined) {
    super(message);
    this.pauseMs = pauseMs;
  }
}

/** One POST. Redirects are not followed: they would take the headers somewhere that nobody chose. */
export async function post(destination: Destination, body: string, signal: AbortSignal): Promise<void> {
  const { status, headers } = await exchange(destination, body, signal).catch((error: unknown) => {
    throw new PostError(codeOf(error) ?? messageOf(error), 0);
  });
  if (status >= 200 && status < 300) return;
  const isTransient = status === 408 || status === 429 || status >= 500;
  throw new PostError(
    `it answered ${status}`,
    isTransient ? Number(headers['retry-after']) * SECOND || 0 : undefined,
  );
}

async function exchange(destination: Destination, body: string, signal: AbortSignal): Promise<HttpReply> {
  const url = new URL(destination.url);
  const proxy = destination.proxy === undefined ? undefined : new URL(destination.proxy);
  // Proxies tunnel HTTPS, but expect to be handed plain HTTP themselves.
  const forwarder = url.protocol === 'http:' ? proxy : undefined;
  const route = forwarder ? { server: forwarder } : { server: url, proxy };
  const socket = await dial(route, createSecureContext(), ['http/1.1'], signal);
  const headers = {
    host: url.host,
    'user-agent': 'lastcall',
    ...login('authorization', url),
    ...login('proxy-authorization', forwarder),
    ...destination.headers,
  };
  const path = `${forwarder ? url.origin : ''}${url.pathname}${url.search}`;
  const request = { createConnection: () => socket, method: 'POST', path, headers, body, readAtMost: 0 };
  return httpRequest(request, signal).finally(() => socket.destroy());
}

function login(header: string, url: URL | undefined): Record<string, string> {
  if (!url?.username) return {};
  const pair = decodeURIComponent(`${url.username}:${url.password}`);
  return { [header]: `Basic ${Buffer.from(pair).toString('base64')}` };
}
