import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { lastcall, scratchFolder } from '../../support/processes.ts';
import { cloudOf } from '../cloud.ts';

const ID = 'i-0cccccccccccccccc';
/** Notes each run, and ends with `$STATUS` once the file `go` exists. */
const SCRIPT = `echo "$LASTCALL_NOTICE $LASTCALL_DEADLINE" >> "$OUT/runs"
while [ -d "$OUT" ] && [ ! -e "$OUT/go" ]; do sleep 0.1; done; exit $STATUS`;

async function plainVm(group, context, { args = [], status = 0, before } = {}) {
  const bed = await cloudOf([ID], group, context);
  before?.(bed.cloud);
  const out = scratchFolder();
  const command = ['--metadata-url', bed.aws.metadataUrl(ID), ...args, '--', 'sh', '-c', SCRIPT];
  const start = () => bed.startAgent(command, { OUT: out, STATUS: String(status) });
  const file = join(out, 'runs');
  return {
    ...bed,
    start,
    agent: await start(),
    runs: () => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : []),
    finish: () => writeFileSync(join(out, 'go'), ''),
  };
}

describe.concurrent('lastcall agent -- COMMAND', () => {
  const brisk = { args: ['--hook-name', 'drain', '--heartbeat-interval', '300ms'] };

  test('the command waits for Terminating:Wait, runs once under heartbeats, and then the hook is completed', async (context) => {
    const vm = await plainVm({ terminatingMs: Infinity }, context, brisk);
    vm.cloud.groups.scaleIn(ID);
    await vm.agent.said('kind=scale-in');
    const polls = vm.cloud.calls.length;
    await vm.eventually(() => vm.cloud.calls.length > polls + 3);
    expect(vm.runs()).toEqual([]);

    vm.cloud.groups.endTerminating(ID);
    await vm.eventually(() => vm.runs().length > 0);
    await vm.heartbeats(3);
    expect(vm.cloud.hooks.actions[0].outcome).toBeUndefined();
    vm.finish();
    expect(await vm.settled()).toMatchObject({ outcome: 'CONTINUE' });
    expect(vm.runs()).toEqual([expect.stringMatching(/^scale-in \d{4}-/)]);
  });

  test('a spot notice runs the command at once, with its deadline', async (context) => {
    const vm = await plainVm({}, context);
    const before = Date.now();
    vm.cloud.ec2.interrupt(ID, { noticeMs: 120_000 });
    const after = Date.now();
    const [notice, deadline] = (await vm.eventually(() => vm.runs()[0])).split(' ');
    vm.finish();
    await vm.agent.said(' drained');
    expect(notice).toBe('spot');
    expect(vm.agent.stderr).not.toContain('takes no new work');
    // Instance metadata gives whole seconds.
    expect(Date.parse(deadline)).toBeGreaterThan(before + 119_000);
    expect(Date.parse(deadline)).toBeLessThan(after + 121_000);
  });

  test('a spot notice that follows a rebalance leaves the running command alone', async (context) => {
    const vm = await plainVm({}, context, {
      args: ['--enable-rebalance-draining'],
      before: (cloud) => cloud.ec2.recommendRebalance(ID),
    });
    await vm.eventually(() => vm.runs().length === 1);
    vm.cloud.ec2.interrupt(ID, { noticeMs: 120_000 });
    await vm.agent.said('kind=spot');
    const polls = vm.cloud.metadata.requests.length;
    await vm.eventually(() => vm.cloud.metadata.requests.length > polls);
    vm.finish();
    await vm.agent.said(' drained');
    expect(vm.runs()).toEqual(['rebalance ']);
  });

  test.for([
    ['before', -60_000, 'has booted since', []],
    ['after', 10_000, ' drained', ['maintenance ']],
  ])('maintenance that began %s this boot', async ([, sinceBootMs, said, runs], context) => {
    const window = { start: Date.now() - uptime() * 1000 + sinceBootMs, end: Date.now() + 3_600_000 };
    const vm = await plainVm({}, context, { before: (cloud) => cloud.ec2.scheduleMaintenance([ID], window) });
    vm.finish();
    await vm.agent.said(said);
    expect(vm.runs()).toEqual(runs);
  });

  test.for([
    ['CONTINUE', false],
    ['ABANDON', true],
  ])(
    'a command that fails is reported, and the hook ends in %s',
    async ([outcome, retainsAbandoned], context) => {
      const vm = await plainVm({ retainsAbandoned }, context, { status: 3 });
      vm.finish();
      vm.cloud.groups.scaleIn(ID);
      expect(await vm.settled()).toMatchObject({ outcome });
      await vm.agent.said('exited with status 3');
      expect(vm.runs()).toHaveLength(1);
    },
  );

  test.for([
    [['--', 'systemctl stop api'], 2, 'give each argument separately'],
    [['--', 'no-such-program'], 2, 'there is no program "no-such-program" on PATH'],
    [['--hook-name', 'drian', '--', 'true'], 1, 'none of its termination hooks (drain) is named drian'],
  ])('%j is refused at start-up', async ([args, status, message], context) => {
    const { aws } = await cloudOf([ID], {}, context);
    const agent = ['agent', '--metadata-url', aws.metadataUrl(ID)].concat(args);
    const { code, stderr } = await lastcall(agent, { env: aws.env });
    expect([code, stderr]).toEqual([status, expect.stringContaining(message)]);
  });

  test('an agent that is stopped leaves the hook open, and the next one runs the command again', async (context) => {
    const vm = await plainVm({}, context, brisk);
    vm.cloud.groups.scaleIn(ID);
    await vm.eventually(() => vm.runs().length === 1);
    expect(await vm.agent.stop('SIGTERM')).toMatchObject({ code: 0 });
    expect(vm.cloud.hooks.actions[0].outcome).toBeUndefined();

    await vm.start();
    await vm.eventually(() => vm.runs().length === 2);
    vm.finish();
    expect(await vm.settled()).toMatchObject({ outcome: 'CONTINUE' });
  });
});
