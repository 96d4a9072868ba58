import { aws } from './aws.ts';
import { azure } from './azure.ts';
import { gcp } from './gcp.ts';

/**
 * What differs from cloud to cloud. Each has:
 * - `planScenario(rng)`.
 * - `createStandIn(clock, setPower)`, which reports each machine's id with `down`, `up` or `deleted`.
 * - `addInstance(cloud, options)`, which returns `{ id, providerID }`.
 * - `setUp(world, scenario)`, and `addOther(world, plan)` for a machine that is not the cluster's.
 * - `events`: for each kind of event in a scenario, what makes it happen.
 * - `connect(world, parts)`, which gives one agent's way to the cloud.
 */
export const CLOUDS = { aws, azure, gcp };
