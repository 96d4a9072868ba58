import { DeniedError } from '../../../lib/errors/remote.ts';

const refuse = (): Promise<never> =>
  Promise.reject(
    new DeniedError(
      'elasticloadbalancing:DescribeTargetHealth',
      'with neither --queue-url nor --hook-name, the agent does not call AWS',
    ),
  );

/** For an agent with no credentials. A drain then does what it would if IAM denied every load balancing call. */
export const UNSEEN_BALANCERS = {
  find: refuse,
  register: refuse,
  deregister: refuse,
  lastHealthyIn: (): string[] => [],
  leave: (): void => {},
  stay: (): void => {},
};
