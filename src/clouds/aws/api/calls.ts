import type * as autoscaling from './services/autoscaling.ts';
import type * as ec2 from './services/ec2.ts';
import type * as elb from './services/elb.ts';
import type * as elbv2 from './services/elbv2.ts';
import type * as sqs from './services/sqs.ts';

type Calls = ReturnType<typeof autoscaling.connect> &
  ReturnType<typeof ec2.connect> &
  ReturnType<typeof elb.connect> &
  ReturnType<typeof elbv2.connect> &
  ReturnType<typeof sqs.connect>;

/** Every call that lastcall can make, as `service:Operation`. */
export type AwsCall = keyof Calls;
export type AwsInput<Call extends AwsCall> = Parameters<Calls[Call]>[0];
export type AwsOutput<Call extends AwsCall> = Awaited<ReturnType<Calls[Call]>>;

export interface Aws {
  readonly region: string;
  /** One bounded try. Rejects with a `DeniedError`, a `ThrottledError`, an `AwsError` or the signal's reason. */
  call<Call extends AwsCall>(
    call: Call,
    input: AwsInput<Call>,
    signal: AbortSignal,
  ): Promise<AwsOutput<Call>>;
}

/** The IAM action that allows a call. */
export function permissionFor(call: AwsCall): string {
  return call.replace(/^elb(v2)?:/, 'elasticloadbalancing:').replace(/Batch$/, '');
}

/** Yields each page of a listing. */
export async function* pages<Call extends AwsCall>(
  aws: Aws,
  call: Call,
  input: AwsInput<Call>,
  signal: AbortSignal,
): AsyncGenerator<AwsOutput<Call>> {
  // The load balancing APIs have their own name for the token.
  const tokenName = call.startsWith('elb') ? 'Marker' : 'NextToken';
  let token: string | undefined;
  do {
    const page = await aws.call(call, { ...input, [tokenName]: token }, signal);
    yield page;
    const { NextToken, NextMarker } = page as { NextToken?: string; NextMarker?: string };
    token = NextToken ?? NextMarker;
  } while (token);
}
