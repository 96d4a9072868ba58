import { readdirSync, readFileSync } from 'node:fs';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { startHaproxy } from '../test/beds/haproxy.ts';
import { backend, groupFile, startCommand, startGroup } from '../test/run/support.ts';
import { startLoad } from '../test/support/load.ts';
import { BIN, freePort, start, until } from '../test/support/processes.ts';
import { median, memoryOf, printTable } from './support/measure.ts';

export default async function benchRun() {
  await behindHaproxy();
  await signalLateness();
  await overBareNode();
  await prefixedOutput();
}

async function behindHaproxy() {
  const sleeping = (delay) => (server) => [
    '--readiness',
    `127.0.0.1:${server.checkPort}`,
    '--shutdown-delay',
    delay,
  ];
  const asking = (server, { socket }) => [
    '--haproxy-socket',
    socket,
    '--haproxy-server',
    `web/${server.name}`,
  ];
  const results = {
    'readiness off, sleep 1s': await stopEach(sleeping('1s'), true),
    'readiness off, sleep 3s': await stopEach(sleeping('3s'), true),
    'haproxy provider, auto': await stopEach(asking, false),
  };
  const baselineMs = results['readiness off, sleep 3s'].stopMs;
  console.log(
    'Three backends that die on SIGTERM (50-200 ms a request, checks every 1 s, fall 2, retries off) are',
  );
  console.log('stopped in turn under 30 POST clients. Target: no failure, 10x sooner than the safe sleep.\n');
  printTable(
    Object.entries(results).map(([way, { stopMs, failures, sent }]) => ({
      way,
      'failed requests': `${failures.length} of ${sent}`,
      'median signal to exit': `${stopMs.toFixed(0)} ms`,
      sooner: `${(baselineMs / stopMs).toFixed(1)}x`,
    })),
  );
}

async function stopEach(flagsFor, polled) {
  const server = async (name) => ({ name, port: await freePort(), checkPort: await freePort() });
  const servers = await Promise.all(['a', 'b', 'c'].map(server));
  const haproxy = await startHaproxy({ servers, checkPath: polled ? '/' : undefined });
  const serve = async (each) => {
    const run = startCommand(
      [...flagsFor(each, haproxy), '--port', `${each.port}`],
      backend(each.name, each.port),
    );
    await run.said('is registered');
    await haproxy.reaches(each.name, polled ? 'UP' : 'no check');
    return run;
  };
  const runs = await Promise.all(servers.map(serve));
  const load = startLoad(haproxy.url, { clients: 30, pauseMs: 75 });
  const times = [];
  for (const [index, each] of servers.entries()) {
    await load.served(100);
    const sentAt = performance.now();
    await runs[index].stop('SIGTERM');
    times.push(performance.now() - sentAt);
    runs[index] = await serve(each);
  }
  const result = await load.stop();
  await Promise.all([haproxy, ...runs].map((each) => each.stop()));
  return { ...result, stopMs: median(times) };
}

async function signalLateness() {
  // Built-in commands only, so that no fork comes between the signal and the reading of the time.
  const script = `exec 9<> <(:); trap 'echo "got $EPOCHREALTIME"; exit' TERM; echo up; read -t 600 <&9`;
  const command = ['bash', '-c', script];
  const rows = [];
  for (const count of [1, 100]) {
    const lateMs = [];
    for (let round = 0; round < 5; round++) {
      const tasks = Object.fromEntries(
        Array.from({ length: count }, (_, n) => [`t${n}`, { command, shutdown_delay: '200ms' }]),
      );
      const run = startGroup({ shutdown_delay: '300ms', tasks }, [], { env: { LC_ALL: 'C' } });
      await until(() => run.stdout.split('up\n').length > count);
      await sleep(200);
      const dueAt = Date.now() + 500;
      const { stdout } = await run.stop('SIGTERM');
      lateMs.push(...[...stdout.matchAll(/got ([\d.]+)/g)].map(([, at]) => at * 1000 - dueAt));
    }
    const [earliest, middle, latest] = [Math.min(...lateMs), median(lateMs), Math.max(...lateMs)].map(
      (ms) => `${ms.toFixed(1)} ms`,
    );
    rows.push({
      tasks: count,
      signals: lateMs.length,
      earliest,
      median: middle,
      latest,
      target: '0 to 50 ms',
    });
  }
  console.log("When each task's own trap ran, after the time due (SIGTERM to lastcall + 300 ms + 200 ms).\n");
  printTable(rows);
}

async function overBareNode() {
  const command = ['sh', '-c', 'echo up; exec sleep 600'];
  const readiness = ['--readiness', `127.0.0.1:${await freePort()}`, '--shutdown-delay', '0'];
  const ways = {
    'bare Node': ['-e', `console.log('up'); setTimeout(() => {}, 600_000)`],
    'run -- COMMAND': [BIN, 'run', '-q', '--', ...command],
    'run --readiness': [BIN, 'run', '-q', ...readiness, '--', ...command],
    'run -f': [BIN, 'run', '-q', '-f', groupFile({ tasks: { app: { command } } })],
  };
  const startMs = Object.fromEntries(Object.keys(ways).map((way) => [way, []]));
  for (let round = 0; round < 21; round++) {
    for (const [way, args] of Object.entries(ways)) {
      const startedAt = performance.now();
      const run = start(process.execPath, args);
      await once(run.child.stdout, 'data');
      startMs[way].push(performance.now() - startedAt);
      await run.stop('SIGTERM');
    }
  }
  const idle = await Promise.all(Object.values(ways).map(measureIdle));
  console.log(
    "Median time to the command's first output; then resident memory, the watchdog's included, and",
  );
  console.log('processor time over 5 idle seconds. Target for one command: +60 ms, +10 MiB, no idle CPU.\n');
  const bareMs = median(startMs['bare Node']);
  printTable(
    Object.keys(ways).map((way, index) => ({
      way,
      start: `${median(startMs[way]).toFixed(0)} ms (+${(median(startMs[way]) - bareMs).toFixed(0)})`,
      memory: `${idle[index].rss.toFixed(1)} MiB (+${(idle[index].rss - idle[0].rss).toFixed(1)})`,
      'idle CPU': `${idle[index].cpuMs.toFixed(2)} ms`,
    })),
  );
}

async function measureIdle(args) {
  const run = start(process.execPath, args);
  const { pid } = run.child;
  const read = (path) => readFileSync(`/proc/${path}`, 'utf8');
  const threadNs = (thread) => Number(read(`${pid}/task/${thread}/schedstat`).split(' ')[0]);
  const cpuMs = () =>
    readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + threadNs(thread), 0) / 1e6;
  await run.said('up');
  await sleep(1000);
  const children = read(`${pid}/task/${pid}/children`).split(' ').filter(Boolean);
  const watchdogs = children.filter((child) => read(`${child}/cmdline`).includes('lastcall-watchdog'));
  const rss = [pid, ...watchdogs].reduce((sum, each) => sum + memoryOf(each).rss, 0);
  const before = cpuMs();
  await sleep(5000);
  const usedMs = cpuMs() - before;
  await run.stop('SIGTERM');
  return { rss, cpuMs: usedMs };
}

async function prefixedOutput() {
  const rows = [];
  for (const mebibytes of [50, 500]) {
    const flood = `yes ${'x'.repeat(99)} | head -c ${mebibytes}M`;
    const file = groupFile({ tasks: { app: { command: ['sh', '-c', flood] } } });
    const rate = async (pipeline) => {
      const startedAt = performance.now();
      await start('sh', ['-c', `${pipeline} | cat >/dev/null`, process.execPath, BIN, file]).exited;
      return `${((mebibytes * 1000) / (performance.now() - startedAt)).toFixed(0)} MiB/s`;
    };
    rows.push({
      output: `${mebibytes} MiB`,
      'no prefix': await rate(flood),
      sed: await rate(`${flood} | sed 's/^/[app] /'`),
      lastcall: await rate('"$0" "$1" run -q -f "$2"'),
    });
  }
  console.log('Lines of 100 bytes, prefixed and piped to a reader, start-up included.\n');
  printTable(rows);
}
