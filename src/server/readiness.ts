import type { ServerResponse } from 'node:http';
import type { ServerHttp2Stream } from 'node:http2';

const HEADERS = { 'content-type': 'text/plain', 'cache-control': 'no-store' };

const answerOf = (ready: boolean): [status: number, body: string] =>
  ready ? [200, 'ready\n'] : [503, 'shutting down\n'];

/** Any method counts, because HAProxy checks with OPTIONS, and so does any query. */
export function asksFor(path: string | undefined, url: string | undefined): boolean {
  if (path === undefined || !url?.startsWith(path)) return false;
  return url.length === path.length || url[path.length] === '?';
}

export function answerRequest(response: ServerResponse, ready: boolean): void {
  const [status, body] = answerOf(ready);
  response.writeHead(status, { ...HEADERS, 'content-length': body.length });
  response.end(response.req.method === 'HEAD' ? undefined : body);
}

export function answerStream(stream: ServerHttp2Stream, ready: boolean): void {
  const [status, body] = answerOf(ready);
  // A checker that resets its stream must not crash the process.
  stream.on('error', () => {}).resume();
  if (stream.closed || stream.destroyed) return;
  stream.respond({ ':status': status, ...HEADERS });
  // The answer to HEAD ends with its headers.
  if (!stream.writableEnded) stream.end(body);
}
