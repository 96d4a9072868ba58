import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openAgentBed } from '../cli/agent/bed.ts';
import { job } from '../beds/kubelet-workloads.ts';
import { missing, program } from '../beds/programs.ts';
import { CHART } from '../deploy/chart.ts';
import { freePort, scratchFolder, start, startLastcall, until } from '../support/processes.ts';
import { openGuardBed } from './bed.ts';

const read = (name) => readFileSync(join(CHART, 'files', name), 'utf8');

describe.skipIf(missing('kubernetes', 'helm', 'promtool'))(
  'on a Prometheus that scrapes the agent, the guard and gc',
  () => {
    let bed, aws, query, scene;
    beforeAll(async () => {
      bed = await openGuardBed();
      const { plane, kubelet } = bed;
      const ports = { agent: await freePort(), guard: await freePort(), gc: await freePort() };
      const metrics = (name) => ['--enable-prometheus-server', `--prometheus-server-port=${ports[name]}`];
      scene = await bed.scene();
      const gc = ['gc', '-n', scene.namespace, '--delete-delay=0', '--kubeconfig', plane.kubeconfig];
      startLastcall([...gc, ...metrics('gc')]);
      await bed.startGuard(metrics('guard'));

      aws = await openAgentBed(plane, kubelet);
      aws.addGroup();
      const machine = await aws.addMachine();
      await aws.undrainable();
      await aws.startAgent(metrics('agent'));
      aws.cloud.groups.scaleIn(machine.id);
      const empty = await aws.addMachine();
      aws.cloud.groups.scaleIn(empty.id);
      await aws.settled(empty);
      query = await startPrometheus(ports);
    });
    afterAll(async () => {
      await aws?.close();
      await bed?.stop();
    });

    test('every query of the dashboard gives a number', async () => {
      const { panels, templating } = JSON.parse(read('dashboard.json'));
      const variables = { $group: 'workers', $__rate_interval: '1m', $__range: '5m' };
      const pending = new Set(
        panels
          .flatMap(({ targets = [] }) => targets)
          .map(({ expr }) => expr.replaceAll(/\$\w+/g, (name) => variables[name])),
      );
      expect(pending.size).toBeGreaterThan(20);
      let round = 0;
      await until(
        async () => {
          // A quantile is a number only once something has happened between two scrapes.
          const options = { name: `round-${round++}`, namespace: scene.namespace };
          await Promise.all([scene.addPod(options), bed.plane.create(job({ ...options, node: scene.node }))]);
          for (const expression of pending) {
            const series = await query(expression);
            if (series.some(({ value }) => Number.isFinite(Number(value[1])))) pending.delete(expression);
          }
          return pending.size === 0;
        },
        { everyMs: 1000, timeoutMs: 90_000, what: () => [...pending].join('\n') },
      );

      const [, metric, label] = /^label_values\((\w+), (\w+)\)$/.exec(templating.list[1].query);
      expect((await query(`${metric}[5m]`)).map((series) => series.metric[label])).toContain('workers');
    });

    test('every metric that an alert reads is there', async () => {
      const names = new Set((read('alerts.yaml') + read('guard-alerts.yaml')).match(/\blastcall_\w+/g));
      const scraped = (await query('{__name__=~"lastcall_.+"}[5m]')).map(({ metric }) => metric.__name__);
      expect([...names].filter((name) => !scraped.includes(name))).toEqual([]);
    });
  },
);

/** Resolves to a function that runs an instant query. */
async function startPrometheus(ports) {
  const folder = scratchFolder();
  const address = `127.0.0.1:${await freePort()}`;
  const jobs = Object.entries(ports).map(([name, port]) => ({
    job_name: name,
    static_configs: [{ targets: [`127.0.0.1:${String(port)}`] }],
  }));
  writeFileSync(
    join(folder, 'config.json'),
    JSON.stringify({ global: { scrape_interval: '2s' }, scrape_configs: jobs }),
  );
  const args = ['--config.file=config.json', '--storage.tsdb.path=data', `--web.listen-address=${address}`];
  await start(program('prometheus'), args, { cwd: folder }).said('ready to receive web requests');
  return async (expression) => {
    const reply = await (
      await fetch(`http://${address}/api/v1/query?query=${encodeURIComponent(expression)}`)
    ).json();
    if (reply.status !== 'success') throw new Error(`${expression}: ${reply.error}`);
    return reply.data.result;
  };
}
