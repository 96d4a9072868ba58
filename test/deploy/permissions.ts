import { expect } from 'vitest';
import { renderChart } from './chart.ts';

/** Queue mode with every feature that needs a permission. */
const EVERYTHING = { enableSqsTerminationDraining: true, replaceFirst: true };
const rendered = new Map();

/** As `plane.addUser`, with only what the chart grants under these values when installed in this namespace. */
export async function addChartUser(plane, name, namespace, values = EVERYTHING) {
  const key = JSON.stringify(values);
  if (!rendered.has(key)) rendered.set(key, renderChart(values));
  const objects = await rendered.get(key);
  const rulesOf = (kind) => objects.filter((object) => object.kind === kind).flatMap(({ rules }) => rules);
  const [, , accounts] = (
    await plane.addUser(`${name}-local`, rulesOf('Role'), { namespace })
  ).username.split(':');
  const subjects = [{ kind: 'ServiceAccount', name, namespace: accounts }];
  await plane.patch('RoleBinding', { name: `bed-${name}-local`, namespace }, { subjects });
  return plane.addUser(name, rulesOf('ClusterRole'));
}

/** Fails if the API server, once ready, refused any request of this user. */
export function expectCoveredByChart(user, plane) {
  const refused = user.requests().filter(({ code, at }) => code === 403 && !plane.wasStartingAt(at));
  expect(
    refused.map(({ verb, resource }) => `${verb} ${resource}`),
    "not granted by the chart's RBAC",
  ).toEqual([]);
}
