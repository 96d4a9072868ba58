import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { freePort, scratchFolder, start, until } from '../support/processes.ts';
import { program } from './programs.ts';

/**
 * Real HAProxy in front of the backend `web`, with retries off so that every lost request shows.
 * Each server is `{ name, port, host?, checkPort?, options? }`. With `checkPath`, servers are checked
 * over HTTP as `check` says. `backend` holds further lines for the backend section.
 */
export async function startHaproxy({ servers, checkPath, check = 'inter 1s fall 2 rise 1', backend = [] }) {
  const folder = scratchFolder();
  const port = await freePort();
  const adminPort = await freePort();
  const socket = join(folder, 'admin.sock');
  const serverLine = ({ name, host = '127.0.0.1', port, checkPort = port, options = '' }) =>
    `server ${name} ${host}:${port} ${checkPath ? `check port ${checkPort} ${check}` : ''} ${options}`;
  const config = `global
  nbthread 1
  maxconn 2000
  stats socket ${socket} level admin
  stats socket 127.0.0.1:${adminPort} level admin
defaults
  mode http
  retries 0
  timeout connect 10s
  timeout check 10s
  timeout client 120s
  timeout server 120s
frontend front
  bind 127.0.0.1:${port}
  default_backend web
backend web
  balance roundrobin
  ${[checkPath ? `option httpchk GET ${checkPath}` : '', ...backend, ...servers.map(serverLine)].join('\n  ')}
`;
  writeFileSync(join(folder, 'haproxy.cfg'), config);
  const handle = start(program('haproxy'), ['-db', '-f', join(folder, 'haproxy.cfg')]);

  /** Sends one command to the runtime API and gives its answer. */
  function command(line) {
    const connection = connect(socket);
    connection.write(`${line}\n`);
    return text(connection);
  }

  /** A server's row of `show stat` by column name, such as `status` and `scur`. */
  async function stat(name) {
    const [columns, ...rows] = (await command('show stat')).split('\n').map((line) => line.split(','));
    const row = rows.find(([proxy, server]) => proxy === 'web' && server === name);
    return Object.fromEntries(columns.map((column, index) => [column, row[index]]));
  }

  await until(() => command('show info'), { what: () => `HAProxy to start: ${handle.stderr}` });
  return {
    url: `http://127.0.0.1:${port}`,
    port,
    socket,
    adminPort,
    command,
    stat,
    /** Waits until the server has exactly this status: `UP`, `DOWN`, `MAINT`, `DRAIN` or `no check`. */
    reaches: (name, status) =>
      until(async () => (await stat(name)).status === status, { what: () => `${name} to be ${status}` }),
    stop: () => handle.stop(),
  };
}
