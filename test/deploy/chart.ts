import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { program } from '../beds/programs.ts';
import { ROOT, scratchFolder, start } from '../support/processes.ts';

export const CHART = join(ROOT, 'deploy/chart');

/** Runs the real Helm, with `values` as a values file and nothing of the user's own set-up. */
export async function helm(args, values) {
  const home = scratchFolder();
  const file = join(home, 'values.yaml');
  writeFileSync(file, JSON.stringify(values ?? {}));
  const env = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home };
  const { code, stdout, stderr } = await start(program('helm'), [...args, ...(values ? ['-f', file] : [])], {
    env,
  }).exited;
  if (code !== 0) throw new Error(`helm ${args[0]} failed: ${stderr}${stdout}`);
  return stdout;
}

/** The objects that the chart makes of these values. */
export async function renderChart(values = {}, { release = 'lastcall', namespace = 'kube-system' } = {}) {
  return loadAll(await helm(['template', release, CHART, '--namespace', namespace], values)).filter(Boolean);
}

/** The environment that a kubelet would give a workload's container. `fields` answers each `fieldPath`. */
export function environmentOf(workload, objects, fields) {
  const valueOf = ({ value, valueFrom: { fieldRef, secretKeyRef } = {} }) => {
    if (!secretKeyRef) return value ?? fields[fieldRef.fieldPath];
    const secret = objects.find(
      ({ kind, metadata }) => kind === 'Secret' && metadata.name === secretKeyRef.name,
    );
    return Buffer.from(secret.data[secretKeyRef.key], 'base64').toString();
  };
  const { env = [] } = workload.spec.template.spec.containers[0];
  return Object.fromEntries(env.map((variable) => [variable.name, valueOf(variable)]));
}
