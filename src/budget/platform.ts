import { UsageError } from '../lib/errors/errors.ts';
import { PLATFORM_DELAYS } from './figures.ts';

export type Platform = keyof typeof PLATFORM_DELAYS;
export const PLATFORMS = Object.keys(PLATFORM_DELAYS) as Platform[];

export type Topology = 'highly-available' | 'single-replica';

/** The rest of OpenShift's platform types. None has a figure of its own. */
const OTHER_PLATFORMS = `baremetal libvirt openstack vsphere ovirt ibmcloud kubevirt equinixmetal powervs
  alibabacloud nutanix external`.split(/\s+/);
const OTHER_TOPOLOGIES = ['highlyavailable', 'highlyavailablearbiter', 'dualreplica', 'external'];

const folded = (name: string) => name.toLowerCase().replaceAll(/[\s_-]/g, '');

/** For a name that a cluster reports: one that we do not know counts as `none`. */
export function platformNamed(name: string): Platform {
  return PLATFORMS.find((platform) => platform === folded(name)) ?? 'none';
}

/** For a name that a cluster reports: only a single replica is special. */
export function topologyNamed(name: string): Topology {
  return folded(name) === 'singlereplica' ? 'single-replica' : 'highly-available';
}

/** For a name that a person typed, in any letter case. A typo must not pass for `none`, whose delay is shorter. */
export function parsePlatform(name: string): Platform {
  if ([...PLATFORMS, ...OTHER_PLATFORMS].includes(folded(name))) return platformNamed(name);
  throw new UsageError(`${JSON.stringify(name)} is not a platform: choose from ${PLATFORMS.join(', ')}`);
}

export function parseTopology(name: string): Topology {
  const topology = topologyNamed(name);
  if (topology === 'single-replica' || OTHER_TOPOLOGIES.includes(folded(name))) return topology;
  throw new UsageError(`${JSON.stringify(name)} is not a topology: choose HighlyAvailable or SingleReplica`);
}
