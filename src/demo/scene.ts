import { mkdtempSync, rmSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Clock } from '../lib/time/clock.ts';
import { childScope, sleep, withTimeout } from '../lib/time/wait.ts';
import type { Timeline } from '../lib/timeline/timeline.ts';
import { DemoAws, REGION } from './aws.ts';
import type { LifecycleAction } from './lifecycle-action.ts';
import { freePort } from './loopback.ts';
import { Machine } from './machine.ts';
import { SCRIPT } from './script.ts';
import { startBalancer, startLoad, type Backend, type Tally } from './traffic.ts';
import { startBare, startWithLastcall, webCommand, type Programs } from './workloads.ts';

export interface SceneOptions {
  clock: Clock;
  programs: Programs;
  withLastcall: boolean;
  /** The only part of the user's environment that the demo's processes get. */
  path: string | undefined;
}

/** What was seen of one scale-in. Times are milliseconds since the epoch. */
export interface Observed {
  requests: Tally;
  jobStepsDone: number;
  action: LifecycleAction;
  /** When the balancer's checks of the machine began to fail, and when it stopped sending there. */
  balancer: { failing?: number; down?: number };
  /** As `lastcall run` reported it. */
  stop?: Timeline;
}

const POLL_MS = 20;
/** How long the load runs before the scale-in, and after it. */
const STEADY_MS = 300;

/** Scales in one of two machines under load. It leaves no process and no file behind, however it ends. */
export async function playScene(options: SceneOptions, signal: AbortSignal): Promise<Observed> {
  const { clock, path } = options;
  const aws = new DemoAws(clock);
  const awsUrl = await aws.listen();
  const folder = mkdtempSync(join(tmpdir(), 'lastcall-demo-'));
  const scope = childScope(signal);
  // Built from nothing, so that no profile, proxy, endpoint or credential of the user's can lead to a real cloud.
  const env = {
    AWS_ENDPOINT: awsUrl,
    AWS_REGION: REGION,
    AWS_ACCESS_KEY_ID: 'dummy',
    AWS_SECRET_ACCESS_KEY: 'dummy',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    PATH: path,
    TMPDIR: folder,
  };
  const newMachine = () => new Machine(clock, env, (error) => scope.abort(error));
  const stage = { aws, awsUrl, folder, leaving: newMachine(), staying: newMachine() };
  try {
    return await withTimeout(clock, SCRIPT.longestSceneMs, scope.signal, (bound) =>
      act(options, stage, bound),
    );
  } finally {
    scope.abort();
    aws.close();
    await Promise.all([stage.leaving.cutPower(), stage.staying.cutPower()]);
    rmSync(folder, { recursive: true, force: true });
  }
}

interface Stage {
  aws: DemoAws;
  awsUrl: string;
  folder: string;
  leaving: Machine;
  staying: Machine;
}

async function act(
  { clock, programs, withLastcall }: SceneOptions,
  { aws, awsUrl, folder, leaving, staying }: Stage,
  signal: AbortSignal,
): Promise<Observed> {
  const until = async <T>(probe: () => T | undefined | false): Promise<T> => {
    for (; ; await sleep(clock, POLL_MS, signal)) {
      const value = probe();
      if (value) return value;
    }
  };
  const [webPort, readinessPort, otherPort] = await Promise.all([freePort(), freePort(), freePort()]);
  signal.throwIfAborted();
  const setup = { programs, webPort, readinessPort, folder, metadataUrl: awsUrl };
  (withLastcall ? startWithLastcall : startBare)(leaving, setup);
  staying.start('other web', webCommand(programs, otherPort));

  const balancer: Observed['balancer'] = {};
  const backends: Backend[] = [
    {
      port: webPort,
      checkPort: withLastcall ? readinessPort : webPort,
      onChange: (state) => (balancer[state] = clock.now()),
    },
    { port: otherPort, checkPort: otherPort },
  ];
  const balancerPort = await startBalancer(clock, backends, signal);
  await until(
    () => backends.every(({ up }) => up) && (!withLastcall || leaving.lastMatch(/^agent: .*(started)/)),
  );
  const jobPid = Number(await until(() => leaving.lastMatch(/job ready (\d+)/)));

  const load = startLoad(clock, balancerPort, signal);
  await sleep(clock, STEADY_MS, signal);
  const action = aws.scaleIn();
  process.kill(jobPid, 'SIGUSR2');
  await until(() => action.outcome);
  await leaving.cutPower();
  await until(() => balancer.down);
  await sleep(clock, STEADY_MS, signal);

  const report = leaving.lastMatch(/^run: (\{.*\})$/);
  return {
    requests: await load.finish(),
    jobStepsDone: Number(leaving.lastMatch(/job step (\d+)/) ?? 0),
    action,
    balancer,
    ...(report && { stop: (JSON.parse(report) as { timeline: Timeline }).timeline }),
  };
}
