import { readFileSync } from 'node:fs';
import { resource } from '../../src/lib/kubernetes/resources.ts';
import { until } from '../support/processes.ts';

export const USERS_NAMESPACE = 'bed-users';
const EVERYTHING = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];
const ACCESS_REVIEWS = resource('authorization.k8s.io/v1', 'subjectaccessreviews');

/** Users other than the administrator. They are service accounts, and only their requests are audited. */
export function usersOn({ objects, client, clientFor, writeKubeconfig, auditLog, life }) {
  const options = { signal: life.signal };
  let namespaceMade;
  /** By user and audit id, since a watch is logged when it opens and again when it ends. */
  const audited = new Map();
  let bytesRead = 0;

  /** A user with these RBAC rules, in all namespaces or in one. Resolves once the rules are in force. */
  async function addUser(name, rules = EVERYTHING, { namespace } = {}) {
    await (namespaceMade ??= objects.namespace(USERS_NAMESPACE));
    const account = { name, namespace: USERS_NAMESPACE };
    const username = `system:serviceaccount:${USERS_NAMESPACE}:${name}`;
    const kind = namespace ? 'Role' : 'ClusterRole';
    const metadata = { name: `bed-${name}`, namespace };
    const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind, name: metadata.name };
    await objects.createAll([
      { kind: 'ServiceAccount', metadata: account },
      { kind, metadata, rules },
      { kind: `${kind}Binding`, metadata, roleRef, subjects: [{ kind: 'ServiceAccount', ...account }] },
    ]);
    if (rules.length > 0) await until(() => allows(username, rules[0], namespace));
    const token = await tokenFor(account);
    return {
      username,
      token,
      kubeconfig: writeKubeconfig(name, { token }),
      client: clientFor(token),
      /** Those answered so far, oldest first. */
      requests: () => requestsOf(username),
    };
  }

  /** A token of any service account. `spec` is that of a TokenRequest. */
  async function tokenFor({ name, namespace }, spec = {}) {
    const target = { resource: resource('v1', 'serviceaccounts'), name, namespace, subresource: 'token' };
    return (await client.api.request({ verb: 'create', ...target, body: { spec } }, options)).status.token;
  }

  async function allows(user, { apiGroups, resources, verbs, resourceNames }, namespace) {
    const [plural, subresource] = resources[0].split('/');
    const [group, verb, name] = [apiGroups[0], verbs[0], resourceNames?.[0]];
    const spec = {
      user,
      resourceAttributes: { group, resource: plural, subresource, verb, name, namespace },
    };
    return (await client.create(ACCESS_REVIEWS, { metadata: {}, spec }, options)).status.allowed;
  }

  function requestsOf(username) {
    // The last line may still be being written.
    const log = readFileSync(auditLog);
    const unread = log.subarray(bytesRead, log.lastIndexOf('\n') + 1);
    bytesRead += unread.length;
    for (const line of unread.toString().split('\n').slice(0, -1)) {
      const event = JSON.parse(line);
      const requests = audited.get(event.user.username) ?? new Map();
      audited.set(event.user.username, requests.set(event.auditID, requestOf(event)));
    }
    return [...(audited.get(username)?.values() ?? [])].toSorted((a, b) => a.at - b.at);
  }

  return { addUser, tokenFor };
}

function requestOf({ verb, objectRef = {}, requestURI, responseStatus, requestObject, ...event }) {
  return {
    verb,
    resource: [objectRef.resource, objectRef.subresource].filter(Boolean).join('/'),
    namespace: objectRef.namespace,
    name: objectRef.name,
    uri: requestURI,
    body: requestObject,
    code: responseStatus?.code,
    at: Date.parse(event.requestReceivedTimestamp),
  };
}
