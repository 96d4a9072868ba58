import { ThrottledError } from '../../../lib/errors/remote.ts';
import type { Clock } from '../../../lib/time/clock.ts';
import { retry } from '../../../lib/time/retry.ts';
import { TokenBucket, type Rate } from '../../../lib/time/token-bucket.ts';
import { sleep } from '../../../lib/time/wait.ts';
import type { Aws, AwsCall, AwsInput, AwsOutput } from '../api/calls.ts';

/** An account's load balancing calls share a bucket of 40, refilled at 10 a second. This leaves some for other clients. */
const RATE: Rate = { perSecond: 8, burst: 30 };
const THROTTLED_TRIES = 4;

/** Keeps load balancing calls within the account's limit, and retries those that are throttled all the same. */
export function pacedForBalancers(aws: Aws, clock: Clock): Aws {
  const bucket = new TokenBucket(clock, RATE);
  const onFailure = (error: unknown, tries: number) =>
    error instanceof ThrottledError && tries < THROTTLED_TRIES;
  return {
    region: aws.region,
    call<Call extends AwsCall>(call: Call, input: AwsInput<Call>, signal: AbortSignal) {
      if (!call.startsWith('elb')) return aws.call(call, input, signal);
      return retry<AwsOutput<Call>>(
        clock,
        { signal, onFailure, backoff: { firstMs: 1000, longestMs: 4000 } },
        async (): Promise<AwsOutput<Call>> => {
          const { waitMs } = bucket;
          bucket.take();
          if (waitMs > 0) await sleep(clock, waitMs, signal);
          return aws.call(call, input, signal);
        },
      );
    },
  };
}
