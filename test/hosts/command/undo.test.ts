// `--undo-command` when the built agent is restarted between the stop and the end of the notice.
import { existsSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { systemClock } from '../../../src/lib/time/clock.ts';
import { AzureStandIn } from '../../fakes/azure.ts';
import { GcpStandIn } from '../../fakes/gcp.ts';
import { scratchFolder, startLastcall, until } from '../../support/processes.ts';
import { cloudOf } from '../cloud.ts';

const ID = 'i-0dddddddddddddddd';

async function metadataCloud(name, cloud, { onTestFinished }) {
  const vm = cloud.addVm();
  const { urlOf, close } = await cloud.serve();
  onTestFinished(close);
  const start = (args, env) => {
    const agent = startLastcall(['agent', '--cloud', name, '--metadata-url', urlOf(vm), ...args], { env });
    onTestFinished(() => agent.stop());
    return agent;
  };
  return { cloud, vm, start };
}

/** `announce` gives notice of maintenance that is due, and returns what calls it off. */
const CLOUDS = {
  async aws(context) {
    const bed = await cloudOf([ID], {}, context);
    const { cloud, aws } = bed;
    const announce = () => {
      const event = cloud.ec2.scheduleMaintenance([ID], { start: Date.now() + 200_000 });
      return () => cloud.ec2.endMaintenance(event, 'vanished');
    };
    return {
      announce,
      start: (args, env) => bed.startAgent(['--metadata-url', aws.metadataUrl(ID), ...args], env),
    };
  },
  async azure(context) {
    const { cloud, vm, start } = await metadataCloud('azure', new AzureStandIn(systemClock), context);
    const announce = () => {
      const event = cloud.schedule('Reboot', vm, { source: 'User', freezes: true });
      return () => cloud.end(event);
    };
    return { cloud, vm, announce, start };
  },
  async gcp(context) {
    const { cloud, vm, start } = await metadataCloud('gcp', new GcpStandIn(systemClock), context);
    const announce = () => {
      cloud.announceMaintenance(vm, { start: Date.now() + 200_000 });
      return () => cloud.set(vm, 'upcoming-maintenance', undefined);
    };
    return { announce, start };
  },
};

/** A VM whose agent has started the command for maintenance. */
async function stoppedVm(name, context, { stop = '' } = {}) {
  const vm = await CLOUDS[name](context);
  const [file, folder] = [join(scratchFolder(), 'runs'), join(scratchFolder(), 'lastcall')];
  const args = ['--undo-command', 'echo start >> "$RUNS"', '--', 'sh', '-c', `echo stop >> "$RUNS"; ${stop}`];
  const start = () => vm.start(args, { RUNS: file, RUNTIME_DIRECTORY: folder });
  const runs = () => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : []);
  const files = () => readdirSync(folder).map((each) => join(folder, each));
  // A draft lies beside it while it is being written.
  const record = () => files().find((each) => each.endsWith('.json'));
  const callOff = vm.announce();
  const agent = await start();
  await until(() => runs().length > 0);
  if (!stop) await until(() => readFileSync(record(), 'utf8').includes('"outcome":"drained"'));
  const restart = async () => {
    const { length } = vm.cloud.requests;
    const next = start();
    await until(() => vm.cloud.requests.length > length + 3);
    return next;
  };
  return { ...vm, agent, start, restart, callOff, runs, files, record, folder };
}

describe.concurrent('after a restart of the agent', () => {
  test.for(Object.keys(CLOUDS))(
    'on %s, a notice that was called off meanwhile is undone',
    async (name, context) => {
      const { agent, start, callOff, runs, files } = await stoppedVm(name, context);
      await agent.stop();
      callOff();
      await (await start()).said('undone');
      expect([runs(), files()]).toEqual([['stop', 'start'], []]);
    },
  );

  test('the draft of an agent that was killed while it wrote is cleared', async (context) => {
    const { agent, start, callOff, files, record } = await stoppedVm('azure', context);
    await agent.stop();
    writeFileSync(`${record()}.new`, '{"ver');
    callOff();
    await (await start()).said('undone');
    expect(files()).toEqual([]);
  });

  test('a notice that is called off later is undone then, and only once', async (context) => {
    const { agent, restart, callOff, runs } = await stoppedVm('azure', context);
    await agent.stop('SIGTERM');
    const second = await restart();
    expect(runs()).toEqual(['stop']);
    callOff();
    await second.said('undone');
    await second.stop();
    await restart();
    expect(runs()).toEqual(['stop', 'start']);
  });

  test('a command that was interrupted runs again, and is undone', async (context) => {
    const { agent, start, callOff, runs } = await stoppedVm('azure', context, { stop: 'exec sleep 60' });
    await agent.stop('SIGTERM');
    const second = start();
    await until(() => runs().length === 2);
    callOff();
    await second.said('undone');
    expect(runs()).toEqual(['stop', 'stop', 'start']);
  });

  test('a machine that is now going runs the command again', async (context) => {
    const { cloud, vm, agent, start, runs } = await stoppedVm('azure', context);
    await agent.stop();
    const event = cloud.schedule('Terminate', vm);
    start();
    await until(() => event.approved);
    expect(runs()).toEqual(['stop', 'stop']);
  });

  test('nothing is undone if the machine has booted since', async (context) => {
    const { agent, restart, callOff, runs, record } = await stoppedVm('azure', context);
    await agent.stop();
    const beforeBoot = Date.now() / 1000 - uptime() - 60;
    utimesSync(record(), beforeBoot, beforeBoot);
    callOff();
    await restart();
    expect(runs()).toEqual(['stop']);
  });

  test('a folder that cannot be written to is refused at start-up', async (context) => {
    const { agent, start, folder } = await stoppedVm('azure', context);
    await agent.stop();
    rmSync(folder, { recursive: true });
    writeFileSync(folder, '');
    expect(await start().exited).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('RUNTIME_DIRECTORY'),
    });
  });
});
