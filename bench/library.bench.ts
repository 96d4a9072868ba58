import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ROOT, start } from '../test/support/processes.ts';
import { CLIENTS, leanClient } from './library/clients.ts';
import { median, printTable } from './support/measure.ts';

const DELAY_MS = 300;
const TIMEOUT_MS = 2000;
const CONNECTIONS = 20;
const SLOW_MS = 1000;
const STOPS = 3;

// Two processes of the same server differ by a percent or two, so it takes many to see less.
const PROCESSES = 24;
const WARM_UP_SLICES = 15;
const SLICES = 20;
const REQUESTS_A_CONNECTION = 50;

async function launch(library, protocol) {
  const args = [join(ROOT, 'bench/library/server.mjs'), library, protocol, DELAY_MS, TIMEOUT_MS];
  const server = start(process.execPath, args, { stdio: ['ignore', 'pipe', 'pipe', 'ipc'] });
  const [port] = await once(server.child, 'message');
  return Object.assign(server, { port });
}

/** A server under load. `slice()` gives its processor time a request, in microseconds. */
async function loaded(library) {
  const server = await launch(library, 'HTTP/1.1');
  const clients = await Promise.all(Array.from({ length: CONNECTIONS }, () => leanClient(server.port)));
  const cpuUs = async () => {
    server.child.send('usage');
    const [{ user, system }] = await once(server.child, 'message');
    return user + system;
  };
  return {
    async slice() {
      const before = await cpuUs();
      await Promise.all(clients.map((client) => client.ask(REQUESTS_A_CONNECTION)));
      return ((await cpuUs()) - before) / (CONNECTIONS * REQUESTS_A_CONNECTION);
    },
    stop: () => (clients.forEach((client) => client.close()), server.stop()),
  };
}

async function costPerRequest() {
  const subjects = { bare: 'bare', 'bare again (the noise)': 'bare', lastcall: 'lastcall' };
  const samples = Object.keys(subjects).map(() => []);
  for (let round = 0; round < PROCESSES; round++) {
    const servers = await Promise.all(Object.values(subjects).map(loaded));
    for (let slice = -WARM_UP_SLICES; slice < SLICES; slice++) {
      for (const turn of servers.keys()) {
        const index = (turn + slice + WARM_UP_SLICES) % servers.length;
        const cost = await servers[index].slice();
        if (slice >= 0) samples[index].push(cost);
      }
    }
    await Promise.all(servers.map((server) => server.stop()));
  }
  printTable(
    Object.keys(subjects).map((name, index) => ({
      Server: name,
      'CPU a request': `${median(samples[index]).toFixed(2)} µs`,
      'Against bare': `${median(samples[index].map((cost, slice) => cost / samples[0][slice])).toFixed(3)}x`,
      Target: name === 'lastcall' ? '1.02x' : '',
    })),
  );
  console.log(
    `The server's own processor time for "hello" on ${CONNECTIONS} keep-alive connections. Medians of ` +
      `${PROCESSES * SLICES} alternating slices of ${CONNECTIONS * REQUESTS_A_CONNECTION} requests, ` +
      `over ${PROCESSES} processes each.\n`,
  );
}

async function stopUnderLoad(library, protocol, tally) {
  const server = await launch(library, protocol);
  const url = `http://127.0.0.1:${server.port}`;
  const workMs = [SLOW_MS, ...Array.from({ length: CONNECTIONS - 1 }, () => 10)];
  const clients = workMs.map((ms) => CLIENTS[protocol](url, ms, tally));
  await sleep(200);
  const signalledAt = performance.now();
  const backstop = setTimeout(() => server.stop(), DELAY_MS + 2 * TIMEOUT_MS);
  await server.stop('SIGTERM');
  const exitMs = performance.now() - signalledAt;
  clearTimeout(backstop);
  await Promise.all(clients);
  return exitMs;
}

async function lossAndExitTime() {
  const rows = [];
  for (const library of ['lastcall', 'terminus', 'http-terminator']) {
    const row = { Library: library };
    for (const protocol of Object.keys(CLIENTS)) {
      const tally = { sent: 0, lost: 0 };
      const exits = [];
      for (let stop = 0; stop < STOPS; stop++) exits.push(await stopUnderLoad(library, protocol, tally));
      row[`${protocol} lost`] = `${tally.lost} of ${tally.sent}`;
      row[`${protocol} exit`] = `${(median(exits) / 1000).toFixed(2)} s`;
    }
    rows.push(row);
  }
  printTable(rows);
  console.log(
    `${STOPS} stops each, all with a delay of ${DELAY_MS} ms and a timeout of ${TIMEOUT_MS} ms. ${CONNECTIONS} clients ` +
      `keep their connections and POST without retries; one request takes ${SLOW_MS} ms, and ends about ` +
      `${SLOW_MS - 200} ms after SIGTERM. A WebSocket is lost if it ends without the close frame that the ` +
      `application sends from the library's clean-up hook. Exit is the median time from SIGTERM.`,
  );
}

export default async function library() {
  await costPerRequest();
  await lossAndExitTime();
}
