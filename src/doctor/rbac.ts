import type { AgentSettings } from '../agent/settings.ts';
import type { V1SubjectAccessReview } from '@kubernetes/client-node';
import { groupBy } from '../lib/collections/group-by.ts';
import { chunks } from '../lib/collections/chunks.ts';
import { refusedWith } from '../lib/kubernetes/api-error.ts';
import { resource } from '../lib/kubernetes/resources.ts';
import type { Finding } from './finding.ts';
import { rbacNeeds, unmet, type RbacGrant } from './permissions.ts';
import type { Cluster } from './setup.ts';

const API = 'authorization.k8s.io/v1';
const OWN_REVIEWS = resource<V1SubjectAccessReview>(API, 'selfsubjectaccessreviews');
const REVIEWS = resource<V1SubjectAccessReview>(API, 'subjectaccessreviews');
const SERVICE_ACCOUNTS = resource('v1', 'serviceaccounts');
/** Few, because each takes a connection, and there may be an agent on every node. */
const REVIEWS_AT_ONCE = 3;

/** Asks the API server about each verb that the agent needs. */
export async function rbacFindings(
  settings: AgentSettings,
  cluster: Cluster,
  signal: AbortSignal,
): Promise<Finding[]> {
  const absence = await absentAccount(cluster, signal);
  if (absence) return [absence];
  const needs = rbacNeeds(settings);
  const denied = new Set<RbacGrant>();
  const review = async (grant: RbacGrant) => {
    if (!(await allows(cluster, grant, settings, signal))) denied.add(grant);
  };
  const allGrants = needs.flatMap((need) => need.grants);
  for (const grants of chunks(allGrants, REVIEWS_AT_ONCE)) await Promise.all(grants.map(review));
  return unmet(
    needs,
    (grant) => denied.has(grant),
    (missing) => {
      const rules = [...groupBy(missing, (grant) => grant.resource)].map(([name, grants]) => {
        const verbs = grants.map(({ verb }) => verb).join(', ');
        return {
          said: `${verbs} on ${name}`,
          yaml: `{apiGroups: ["${grants[0]?.group}"], resources: [${name}], verbs: [${verbs}]}`,
        };
      });
      const lease = missing[0]?.lease;
      const role = lease ? `a Role in the namespace ${cluster.namespace}` : 'the ClusterRole';
      // The chart names the Lease after the release, and grants only that one.
      const otherwise = lease
        ? `; or pass --lease-name, if the Lease is not called ${settings.lease.name}`
        : '';
      return {
        rule: 'rbac',
        object: 'RBAC',
        denial: `RBAC denies ${rules.map(({ said }) => said).join('; ')}`,
        fix: `add to ${role}: ${rules.map(({ yaml }) => yaml).join(', ')}${otherwise}`,
      };
    },
  );
}

/** Reviews answer for any name, so a mistyped one would look like an account that lacks every rule. */
async function absentAccount(
  { client, serviceAccount }: Cluster,
  signal: AbortSignal,
): Promise<Finding | undefined> {
  try {
    if (!serviceAccount || (await client.get(SERVICE_ACCOUNTS, serviceAccount, { signal }))) return undefined;
  } catch (error) {
    if (refusedWith(error, 403)) return undefined;
    throw error;
  }
  const { namespace, name } = serviceAccount;
  return {
    rule: 'rbac',
    severity: 'error',
    object: 'RBAC',
    message: `there is no service account ${namespace}/${name}`,
    fix: `give --service-account one from: kubectl get serviceaccounts -n ${namespace}`,
  };
}

async function allows(
  cluster: Cluster,
  grant: RbacGrant,
  settings: AgentSettings,
  signal: AbortSignal,
): Promise<boolean> {
  const { client, namespace, serviceAccount: account } = cluster;
  const { group, verb, lease } = grant;
  const [plural, subresource] = grant.resource.split('/');
  const scope = lease && { namespace, name: verb === 'create' ? undefined : settings.lease.name };
  const subject = account && {
    user: `system:serviceaccount:${account.namespace}:${account.name}`,
    groups: ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${account.namespace}`],
  };
  const spec = { resourceAttributes: { group, resource: plural, subresource, verb, ...scope }, ...subject };
  const review = await client.create(account ? REVIEWS : OWN_REVIEWS, { metadata: {}, spec }, { signal });
  return review.status?.allowed === true;
}
