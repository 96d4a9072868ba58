import type { EntryOf } from '../schema.ts';
import { consulId } from '../service.ts';
import type { Balancer } from './balancer.ts';
import type { ConsulAgent } from './consul-agent.ts';

/**
 * A service of the local Consul agent. Maintenance mode takes it out of every healthy answer, while a mesh
 * proxy, which loses its listeners with the registration, goes on carrying the requests in flight.
 */
export function consulBalancer(put: ConsulAgent, entry: EntryOf<'consul'>): Balancer {
  const { name, address, port, tags, meta } = entry;
  const id = consulId(entry);
  const inPath = encodeURIComponent(id);
  const maintenance = `service/maintenance/${inPath}?reason=lastcall+is+stopping+it&enable=`;
  const check = portCheck(entry);
  return {
    async register(signal) {
      const body = { ID: id, Name: name, Address: address, Port: port, Tags: tags, Meta: meta, Check: check };
      await put('service/register?replace-existing-checks=true', { body, signal });
      // Maintenance mode outlives a restart of the task, of lastcall and of the agent.
      await put(`${maintenance}false`, { signal });
    },
    withdraw: (signal) => put(`${maintenance}true`, { signal, unknownIsFine: true }),
    deregister: (signal) => put(`service/deregister/${inPath}`, { signal, unknownIsFine: true }),
  };
}

/** The agent checks the port, so that a machine or supervisor that dies leaves no healthy entry. */
function portCheck({
  address,
  host = address ?? 'localhost',
  port,
  check = true,
}: EntryOf<'consul'>): object | undefined {
  if (!check || !port) return undefined;
  const target = host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
  // The port has just accepted a connection, so the check need not start as critical.
  return { Name: 'Port is open', TCP: target, Interval: '10s', Status: 'passing' };
}
