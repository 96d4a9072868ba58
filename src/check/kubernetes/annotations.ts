/** How long the application takes, at most, from when it stops accepting requests until it exits. */
export const APP_TIMEOUT = 'lastcall/app-shutdown-timeout';
/** How long the application keeps accepting requests after SIGTERM. */
export const APP_DELAY = 'lastcall/app-shutdown-delay';
/** The length of the sleep that `guard` adds, on a pod or its namespace. */
export const SHUTDOWN_DELAY = 'lastcall/shutdown-delay';
/** The label of the namespaces that `guard` looks after. */
export const GUARD_LABEL = 'lastcall/guard';

export const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';

const OF_MESHES =
  /^(?:(?:proxy|sidecar)\.istio\.io|(?:config\.(?:\w+\.)?)?linkerd\.io|consul\.hashicorp\.com|dapr\.io)\//;

export function affectsStop(key: string): boolean {
  return (
    key.startsWith('lastcall/') || key === SAFE_TO_EVICT || key === DO_NOT_DISRUPT || OF_MESHES.test(key)
  );
}
