import { freePort, startLastcall, until } from '../../support/processes.ts';

/** The agent in metadata mode on one of a bed's machines. It may not be ready yet. */
export function launchOnNode(bed, machine, args = [], env = {}) {
  const where = ['--node-name', machine.name, '--metadata-url', bed.aws.metadataUrl(machine.id)];
  const agent = startLastcall(['agent', ...where, '--kubeconfig', bed.user.kubeconfig, ...args], {
    env: { ...bed.aws.env, ...env },
  });
  bed.agents.push(agent);
  return agent;
}

/** Resolves once the agent that `launch` starts with these flags is ready. `get(path)` asks its server. */
export async function probed(launch) {
  const port = await freePort();
  const get = (path) => fetch(`http://127.0.0.1:${port}${path}`);
  const agent = launch([
    '--enable-probes-server',
    `--probes-server-port=${port}`,
    `--prometheus-server-port=${port}`,
  ]);
  const what = () => `readiness:\n${agent.stderr}`;
  await until(async () => (await get('/readyz')).ok, { everyMs: 10, what });
  return Object.assign(agent, { get });
}

export function startOnNode(bed, machine, args = [], env = {}) {
  return probed((probes) => launchOnNode(bed, machine, [...probes, ...args], env));
}
