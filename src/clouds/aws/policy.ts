import { DEFAULT_POLICY, type Policy } from '../../core/policy.ts';

/** The agent's policy, with what only AWS needs. Durations are milliseconds. */
export interface AwsPolicy extends Policy {
  /** The hooks that are ours. If empty, that is worked out from each hook's name and target. */
  hookNames: readonly string[];
  heartbeat: boolean;
  /** A third of the hook's timeout unless given. */
  heartbeatIntervalMs?: number;
  heartbeatUntilMs?: number;
  /** Release an instance that has no node even if nothing shows that its group belongs to this cluster. */
  releaseWithoutNode: boolean;
  pollIntervalMs: number;
}

export const DEFAULT_AWS_POLICY: AwsPolicy = {
  ...DEFAULT_POLICY,
  hookNames: [],
  heartbeat: true,
  releaseWithoutNode: false,
  pollIntervalMs: 5000,
};
