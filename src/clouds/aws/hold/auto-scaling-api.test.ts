import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/time/duration.ts';
import { awsAutoScaling } from './auto-scaling-api.ts';

test("a hook whose timeouts are left out has AWS's defaults", async () => {
  const LifecycleHooks = [{}, { HeartbeatTimeout: 60 }, { HeartbeatTimeout: 60, GlobalTimeout: 120 }];
  const aws = { call: async () => ({ LifecycleHooks }) };
  expect(await awsAutoScaling(aws).hooks('workers', new AbortController().signal)).toMatchObject([
    { timeoutMs: HOUR, globalTimeoutMs: 48 * HOUR },
    { timeoutMs: MINUTE, globalTimeoutMs: 100 * MINUTE },
    { timeoutMs: MINUTE, globalTimeoutMs: 2 * MINUTE },
  ]);
});
