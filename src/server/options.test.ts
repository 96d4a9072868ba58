import { expect, test } from 'vitest';
import { settingsOf } from './options.ts';

const BUDGET = { LASTCALL_SHUTDOWN_DELAY: '20s', LASTCALL_SHUTDOWN_TIMEOUT: '40s' };
const IN_POD = { KUBERNETES_SERVICE_HOST: '127.0.0.1' };
const onStop = () => {};
const UNDER_RUN = { LASTCALL_RUN: '1' };

test.each([
  ['nothing', {}, {}, 5000, 60_000],
  ['a platform', { platform: 'AWS' }, {}, 129_000, 60_000],
  ['a budget in the environment, before the platform', { platform: 'aws' }, BUDGET, 20_000, 40_000],
  ['options, before all else', { delay: '1m30s', timeout: 2500 }, BUDGET, 90_000, 2500],
  ['zero', { delay: 0, timeout: '0' }, BUDGET, 0, 0],
  ['run, which has waited already', { platform: 'aws' }, { ...BUDGET, ...UNDER_RUN }, 0, 40_000],
  ['a delay that is given under run', { delay: '2s' }, UNDER_RUN, 2000, 60_000],
  ['a grace period to fit', {}, { ...UNDER_RUN, LASTCALL_GRACE_PERIOD: '30s' }, 0, 27_000],
  ['a whole budget', {}, { ...BUDGET, LASTCALL_GRACE_PERIOD: '65s' }, 20_000, 40_000],
  ['a pod, so that onStop runs before the kill', { onStop }, IN_POD, 5000, 22_500],
  ['a pod, with no clean-up to make room for', {}, IN_POD, 5000, 60_000],
  ['a pod that states its grace', { onStop }, { ...IN_POD, LASTCALL_GRACE_PERIOD: '300' }, 5000, 60_000],
  ['a pod with a budget', { onStop }, { ...IN_POD, ...BUDGET }, 20_000, 40_000],
  ['a timeout that is given in a pod', { onStop, timeout: '5m' }, IN_POD, 5000, 300_000],
])('takes its waits from %s', (_, options, environment, delayMs, timeoutMs) => {
  expect(settingsOf(options, environment)).toMatchObject({ delayMs, timeoutMs, warnings: [] });
});

test.each([
  [{ timeout: 120 }, {}, "timeout is 120 milliseconds: write '120s'"],
  [{ platform: 'aws', onStop }, IN_POD, 'a delay of 2m9s leaves requests too little'],
  [{ delay: '10s', timeout: '25s' }, { LASTCALL_GRACE_PERIOD: '30' }, 'may be killed first'],
  [{ platform: 'aws' }, { LASTCALL_GRACE_PERIOD: '30' }, 'delay 2m9s + timeout 1m is longer'],
])('warns about %j', (options, environment, warning) => {
  expect(settingsOf(options, environment).warnings).toEqual([expect.stringContaining(warning)]);
});

test.each([
  [{ delay: 'soon' }, 'delay: "soon" is not a duration'],
  [{ delay: 5 }, "delay needs a unit: write '5s' for seconds, or '5ms'"],
  [{ timeout: '30000' }, 'timeout needs a unit'],
  [{ idleGrace: 0.5 }, 'idleGrace needs a unit'],
  [{ timeout: -1 }, 'timeout must be a duration'],
  [{ timeout: Number.NaN }, 'timeout must be a duration'],
  [{ timeout: Infinity }, 'timeout must be a duration'],
  [{ platform: 'awz' }, 'is not a platform'],
  [{ readinessPath: 'ready' }, "a path such as '/ready'"],
  [{ onStop: Promise.resolve() }, 'onStop must be a function'],
  [{ signals: ['SIGKILL'] }, 'signals must be a list'],
  [{ onShutdown() {} }, 'there is no option onShutdown: choose from delay,'],
  [5000, 'the options must be an object'],
])('refuses %j at start-up', (options, complaint) => {
  expect(() => settingsOf(options, {})).toThrow(complaint);
});
