import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { messageOf } from '../../../src/lib/errors/errors.ts';
import { jsonExchange, queryExchange } from './protocols.ts';
import type { AwsStandIn } from './stand-in.ts';
import { Refusal, REGION } from './world.ts';

export interface AwsServer {
  /** The endpoint of every service. */
  url: string;
  /** Sends a process's AWS calls here, and nowhere else. */
  env: Record<string, string>;
  metadataUrl(instanceId: string): string;
  /** Stops the stand-in's timers too. */
  close(): Promise<void>;
}

/** Serves a stand-in to the real SDK. `host` is for a bridge between network namespaces on this machine. */
export async function serveAws(
  cloud: AwsStandIn,
  { host = '127.0.0.1', port = 0 }: { host?: string; port?: number } = {},
): Promise<AwsServer> {
  // Idle sockets are left open, so that closing one cannot race with a client's next request.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    answer(cloud, request, response).catch((error: unknown) => response.writeHead(500).end(messageOf(error)));
  });
  await once(server.listen(port, host), 'listening');
  const url = `http://${host}:${(server.address() as AddressInfo).port}`;
  return {
    url,
    env: {
      AWS_ENDPOINT: url,
      AWS_ENDPOINT_URL: url,
      AWS_REGION: REGION,
      AWS_ACCESS_KEY_ID: 'dummy',
      AWS_SECRET_ACCESS_KEY: 'dummy',
      AWS_EC2_METADATA_DISABLED: 'true',
    },
    metadataUrl: (instanceId) => `${url}/metadata/${instanceId}`,
    async close() {
      cloud.close();
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

async function answer(cloud: AwsStandIn, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { method = '', url = '', headers } = request;
  const [, instanceId, path] = /^\/metadata\/([^/]+)(.*)/.exec(url) ?? [];
  if (instanceId && path) {
    const reply = cloud.metadata.answer({ instanceId, method, path, headers });
    if (reply) response.writeHead(reply.status, { connection: 'close' }).end(reply.body);
    return;
  }
  const caller = new AbortController();
  response.on('close', () => caller.abort(response));
  const [body, target] = [await text(request), headers['x-amz-target']];
  const exchange = typeof target === 'string' ? jsonExchange(target, body) : queryExchange(body);
  response.setHeader('content-type', exchange.contentType);
  try {
    response.end(exchange.reply(await cloud.handle(exchange.call, exchange.input, caller.signal)));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    response.writeHead(error.status).end(exchange.refuse(error));
  }
}
