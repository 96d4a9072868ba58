import * as z from 'zod/mini';
import { isRecord } from '../lib/input/document.ts';
import { InputError } from '../lib/input/problem.ts';
import type { Source } from '../lib/input/source.ts';
import { validated } from '../lib/input/validate.ts';
import { documentsIn } from './files.ts';
import type { PatchTarget } from './patch.ts';

/** The kinds whose pod template takes a strategic merge patch. */
const KINDS = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'DeploymentConfig'];

const preStop = z.object({
  sleep: z.nullish(z.object({ seconds: z.number() })),
  exec: z.optional(z.unknown()),
  httpGet: z.optional(z.unknown()),
  tcpSocket: z.optional(z.unknown()),
});
const podSpec = z.object({
  terminationGracePeriodSeconds: z.nullish(z.number()),
  containers: z.array(
    z.object({ name: z.string(), lifecycle: z.nullish(z.object({ preStop: z.nullish(preStop) })) }),
  ),
});
const workload = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({ name: z.string(), namespace: z.nullish(z.string()) }),
  spec: z.object({ template: z.object({ spec: podSpec }) }),
});

/** Finds the container to patch among a file's workloads: the one of that name, or the only one. */
export function patchTargetIn(source: Source, containerName: string | undefined): PatchTarget {
  const containers = documentsIn(source)
    .filter(({ value }) => isRecord(value) && KINDS.includes(String(value.kind)))
    .map((document) => validated(workload, document))
    .flatMap((owner) => owner.spec.template.spec.containers.map((container) => ({ owner, ...container })));
  const refuse = (reason: string) => new InputError(source.file, undefined, reason);
  if (containers.length === 0) throw refuse('there is no Deployment, StatefulSet or DaemonSet in it');

  const [found, second] = containers.filter(({ name }) => name === (containerName ?? name));
  if (!found || second) {
    const all = containers.map(({ name, owner }) => `${name} (${owner.kind} ${owner.metadata.name})`);
    const fix = found && containerName ? 'give a file with one workload' : 'name one with --container';
    throw refuse(`its containers are ${all.join(', ')}: ${fix}`);
  }
  const { apiVersion, kind, metadata, spec } = found.owner;
  const { name, namespace } = metadata;
  const hook = found.lifecycle?.preStop;
  return {
    container: found.name,
    header: { apiVersion, kind, metadata: namespace ? { name, namespace } : { name } },
    graceSeconds: spec.template.spec.terminationGracePeriodSeconds ?? undefined,
    sleepSeconds: hook?.sleep?.seconds,
    hasOwnHook: Boolean(hook?.exec ?? hook?.httpGet ?? hook?.tcpSocket),
  };
}
