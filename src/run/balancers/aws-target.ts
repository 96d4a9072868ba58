import { createAws } from '../../clouds/aws/api/client.ts';
import { MetadataClient } from '../../clouds/aws/api/metadata.ts';
import { UsageError } from '../../lib/errors/errors.ts';
import type { Clock } from '../../lib/time/clock.ts';
import type { EntryOf } from '../schema.ts';
import type { Balancer } from './balancer.ts';
import {
  deregisterTarget,
  regionOfTargetGroup,
  registerTarget,
} from '../../clouds/aws/balancers/target-group.ts';

/**
 * One target of an AWS target group. It cannot confirm that it is out: a target shows `draining` for the
 * whole deregistration delay however idle it is, and a Network Load Balancer sends on regardless.
 */
export function awsTargetBalancer(
  { arn, target, port }: EntryOf<'aws-target-group'>,
  clock: Clock,
  env: NodeJS.ProcessEnv,
): Balancer {
  const aws = createAws({ clock, region: regionOfTargetGroup(arn) });
  const metadata =
    target === undefined ? new MetadataClient({ clock, url: metadataUrlIn(env), tries: 1 }) : undefined;
  let id = target;

  async function located(signal: AbortSignal) {
    id ??= await metadata?.read('meta-data/instance-id', signal);
    if (id === undefined) throw new Error('instance metadata has no instance id: name the target');
    return { arn, id, port };
  }

  return {
    register: async (signal) => registerTarget(aws, await located(signal), signal),
    withdraw: async (signal) => deregisterTarget(aws, await located(signal), signal),
  };
}

/** Heeds the same variables as the AWS SDKs. */
export function metadataUrlIn(env: NodeJS.ProcessEnv): string {
  const { AWS_EC2_METADATA_SERVICE_ENDPOINT: endpoint, AWS_EC2_METADATA_DISABLED: disabled } = env;
  if (endpoint) return endpoint;
  if (disabled?.toLowerCase() !== 'true') return 'http://169.254.169.254';
  throw new UsageError(
    'AWS_EC2_METADATA_DISABLED is set, so the id of this instance cannot be looked up: give the target group a target',
  );
}
