import { hostname } from 'node:os';
import type { AgentSettings } from '../../agent/settings.ts';
import { cloudOfNomadAttributes, cloudOfProviderId, type CloudName } from '../../clouds/metadata/detect.ts';
import { NODES } from '../../lib/kubernetes/resources.ts';

/** Which cloud Kubernetes or Nomad says that this machine is in. */
export async function askScheduler(
  { mode, kubernetes }: AgentSettings,
  signal: AbortSignal,
): Promise<CloudName | undefined> {
  if (mode.host === 'nomad') {
    const { nomadAttributesOf } = await import('../../hosts/nomad/open.ts');
    return cloudOfNomadAttributes(await nomadAttributesOf(mode.nomadAddress, hostname(), signal));
  }
  if (mode.host === 'command' || mode.source === 'queue') return undefined;
  const { connect } = await import('../kubernetes.ts');
  const { client } = await connect({ ...kubernetes, dryRun: true });
  const node = await client.get(NODES, { name: mode.nodeName }, { signal });
  return cloudOfProviderId(node?.spec?.providerID);
}
