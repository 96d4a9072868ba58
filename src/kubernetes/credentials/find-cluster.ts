import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { UsageError } from '../../errors/errors.ts';
import type { Clock } from '../../time/clock.ts';
import type { Cluster } from './cluster.ts';
import { inCluster } from './in-cluster.ts';
import { proxyFromEnvironment } from './proxy-settings.ts';

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
}

/** In kubectl's order: `--kubeconfig`, else the files of `KUBECONFIG`, else ~/.kube/config, else the pod's own. */
export async function findCluster(
  clock: Clock,
  choice: ClusterChoice,
  env: NodeJS.ProcessEnv,
): Promise<Cluster> {
  const listed = env.KUBECONFIG?.split(delimiter) ?? [];
  const places = env.KUBECONFIG ? listed : [join(env.HOME ?? env.USERPROFILE ?? '~', '.kube', 'config')];
  const files = choice.kubeconfig ? [choice.kubeconfig] : places.filter((path) => existsSync(path));
  const configured =
    files.length > 0 || choice.context
      ? (await import('./kubeconfig.ts')).fromKubeconfig(clock, files, choice.context, env)
      : undefined;
  const cluster = configured ?? inCluster(clock, env);
  if (cluster) return { ...cluster, proxy: cluster.proxy ?? proxyFromEnvironment(cluster.server, env) };
  throw new UsageError(
    files.length > 0
      ? `no current-context is set in ${files.join(', ')}: pass --context, or another file with --kubeconfig`
      : `no Kubernetes cluster is configured: there is no ${places.join(' or ')}, and this is not a pod ` +
          'with a service account token. Pass --kubeconfig or set KUBECONFIG',
  );
}
