import { once } from 'node:events';
import { request, type Agent } from 'node:http';
import { createServer, type AddressInfo, type Server } from 'node:net';

export const LOOPBACK = '127.0.0.1';

export async function listen(server: Server): Promise<number> {
  await once(server.listen(0, LOOPBACK), 'listening');
  return (server.address() as AddressInfo).port;
}

/** Ports that were free a moment ago, for other processes to listen on. */
export async function freePorts<Name extends string>(...names: Name[]): Promise<Record<Name, number>> {
  const servers = names.map(() => createServer());
  const ports = await Promise.all(servers.map(listen));
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return Object.fromEntries(names.map((name, index) => [name, ports[index]])) as Record<Name, number>;
}

/** One POST with no retry. Resolves to whether it was answered in full with 200. */
export function succeeds(agent: Agent, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    request({ host: LOOPBACK, port, agent, method: 'POST' }, (response) => {
      response.resume().on('close', () => resolve(response.complete && response.statusCode === 200));
    })
      .on('error', () => resolve(false))
      .end('order=1');
  });
}
