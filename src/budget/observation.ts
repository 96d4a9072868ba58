import { platformNamed, topologyNamed, type Platform, type Topology } from './platform.ts';

/** What a cluster shows of itself. */
export interface Observation {
  platform: Platform;
  topology: Topology;
  /** Where it was seen. */
  source: string;
  warning?: string;
}

type Text = string | null;
type Typed = { type?: Text } | null;

/** OpenShift's `config.openshift.io/v1` object, as far as it matters here. */
export interface Infrastructure {
  spec?: { platformSpec?: Typed } | null;
  status?: { platform?: Text; platformStatus?: Typed; controlPlaneTopology?: Text } | null;
}

const PROVIDERS = new Map<string, Platform>([
  ['aws', 'aws'],
  ['gce', 'gcp'],
  ['azure', 'azure'],
]);

/** The spec counts, as in OpenShift's operator. Where it is empty, the status does. */
export function observeInfrastructure({ spec, status }: Infrastructure, source: string): Observation {
  const wanted = spec?.platformSpec?.type;
  const seen = status?.platformStatus?.type || status?.platform;
  const differ = wanted && seen && wanted.toLowerCase() !== seen.toLowerCase();
  return {
    platform: platformNamed(wanted || seen || ''),
    topology: topologyNamed(status?.controlPlaneTopology ?? ''),
    source,
    ...(differ && {
      warning: `${source} has the platform ${wanted} in its spec and ${seen} in its status: using ${wanted}`,
    }),
  };
}

/** From a Node's `spec.providerID`, such as `aws:///eu-west-1a/i-0123`. */
export function platformOfNode(providerId: string | undefined): Platform | undefined {
  return PROVIDERS.get(providerId?.split('://', 1)[0] ?? '');
}

/** A cluster with one node today may have ten tomorrow, so nodes never prove a single replica. */
export function observeNodes(platforms: Iterable<Platform>): Observation {
  const seen = new Set(platforms);
  // In order of their delays, so that a mixed cluster gets the longest.
  const platform = [...PROVIDERS.values()].find((each) => seen.has(each)) ?? 'none';
  return { platform, topology: 'highly-available', source: "the nodes' provider ids" };
}
