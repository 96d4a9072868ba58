import { once } from 'node:events';
import { createServer } from 'node:http';
import { codeOf, messageOf, UsageError } from '../../lib/errors/errors.ts';
import type { EntryOf } from '../schema.ts';
import type { Balancer } from './balancer.ts';

/** An endpoint for a balancer to poll: 200 while the service is registered, and 503 before and after. */
export async function openReadiness({ listen, path }: EntryOf<'readiness'>): Promise<Balancer> {
  let ready = false;
  const server = createServer((request, reply) => {
    const known = path === undefined || request.url?.split('?', 1)[0] === path;
    const [status, body] = !known ? [404, 'not found'] : ready ? [200, 'ready'] : [503, 'not ready'];
    reply.writeHead(status, { 'content-type': 'text/plain', 'cache-control': 'no-store' }).end(`${body}\n`);
  });
  try {
    // With no host it listens on every interface, since the balancer is on another machine.
    await once(server.listen(listen), 'listening');
  } catch (error) {
    const reason = codeOf(error) === 'EADDRINUSE' ? 'it is in use' : messageOf(error);
    throw new UsageError(`the readiness endpoint cannot have port ${listen.port}: ${reason}. Choose another`);
  }
  // A connection that could not be accepted is one failed check, and no reason to end the tasks.
  server.on('error', () => {});
  return {
    register: async () => void (ready = true),
    withdraw: async () => void (ready = false),
    close: async () => server.close().closeAllConnections(),
  };
}
