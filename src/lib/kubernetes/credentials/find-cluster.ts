import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { UsageError } from '../../errors/errors.ts';
import type { Clock } from '../../time/clock.ts';
import type { Cluster } from './cluster.ts';
import { inCluster } from './in-cluster.ts';
import type { KubeconfigOverrides } from './kubeconfig-file.ts';
import { proxyFromEnvironment } from '../../http/proxy-settings.ts';

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
  overrides?: KubeconfigOverrides;
  /** In a pod, where the API server is, in place of `KUBERNETES_SERVICE_HOST` and `KUBERNETES_SERVICE_PORT`. */
  serviceHost?: string;
  servicePort?: number;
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
  const usesKubeconfig = files.length > 0 || choice.context || choice.overrides?.cluster?.server;
  const reader = usesKubeconfig ? await import('./kubeconfig.ts') : undefined;
  const configured = await reader?.fromKubeconfig(clock, files, choice.context, env, choice.overrides);
  const service = {
    KUBERNETES_SERVICE_HOST: choice.serviceHost ?? env.KUBERNETES_SERVICE_HOST,
    KUBERNETES_SERVICE_PORT: choice.servicePort?.toString() ?? env.KUBERNETES_SERVICE_PORT,
  };
  const overridden = Object.values({ ...choice.overrides }).some((entry) => Object.keys(entry).length > 0);
  if (!configured && overridden) {
    throw new UsageError('flags such as --as and --token need a kubeconfig with a context, or --server');
  }
  const cluster = configured ?? inCluster(clock, { ...env, ...service });
  if (cluster) return { ...cluster, proxy: cluster.proxy ?? proxyFromEnvironment(cluster.server, env) };
  const nomadHint = env.NOMAD_ADDR
    ? '. For Nomad, NOMAD_ADDR is not enough: pass --nomad-address "$NOMAD_ADDR"'
    : '';
  throw new UsageError(
    files.length > 0
      ? `no current-context is set in ${files.join(', ')}: pass --context, or another file with --kubeconfig${nomadHint}`
      : `no Kubernetes cluster is configured: there is no ${places.join(' or ')}, and this is not a pod ` +
          `with a service account token. Pass --kubeconfig or set KUBECONFIG${nomadHint}`,
  );
}
