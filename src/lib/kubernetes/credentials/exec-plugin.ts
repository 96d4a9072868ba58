import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import * as z from 'zod/mini';
import { codeOf, messageOf, UsageError } from '../../errors/errors.ts';
import type { Clock } from '../../time/clock.ts';
import { MINUTE } from '../../time/duration.ts';
import { NEVER_ABORTED, withTimeout } from '../../time/wait.ts';
import type { ClusterEntry, ExecEntry } from './kubeconfig-file.ts';
import { bearer, type Grant } from './login.ts';

interface PluginContext {
  /** Of the kubeconfig, which a relative command starts from. */
  folder: string;
  cluster: ClusterEntry;
  ca: string | undefined;
  env: NodeJS.ProcessEnv;
}

/** A person may have to log in through a browser; a program should answer soon. */
const limitMs = (interactive: boolean) => (interactive ? 5 : 1) * MINUTE;

const optional = z.nullish(z.string());
const EXEC_CREDENTIAL = z.object({
  status: z.object({
    token: optional,
    clientCertificateData: optional,
    clientKeyData: optional,
    expirationTimestamp: optional,
  }),
});

/** Runs a credential plugin, such as `aws eks get-token`. No error quotes its output, which is the secret. */
export async function runExecPlugin(clock: Clock, exec: ExecEntry, setting: PluginContext): Promise<Grant> {
  const { command } = exec;
  if (!command) throw new UsageError('the exec login in the kubeconfig has no command');
  const interactive = exec.interactiveMode !== 'Never' && isatty(0);
  const plugin = `the kubeconfig's credential plugin ${command}`;
  const path = /[\\/]/.test(command) ? resolve(setting.folder, command) : command;
  const env = environmentFor(exec, setting, interactive);
  const run = async (signal: AbortSignal) => {
    const stdin = interactive ? 'inherit' : 'ignore';
    const child = spawn(path, exec.args ?? [], { env, signal, stdio: [stdin, 'pipe', 'inherit'] });
    const [output] = await Promise.all([text(child.stdout), once(child, 'close')]);
    if (child.exitCode !== 0)
      throw new Error(`it ended with ${child.signalCode ?? `status ${child.exitCode}`}`);
    return grantIn(output);
  };
  try {
    return await withTimeout(clock, limitMs(interactive), NEVER_ABORTED, run);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT')
      throw new Error(`${plugin} failed: ${messageOf(error)}`, { cause: error });
    throw new UsageError(
      `${plugin} was not found. ${exec.installHint?.trim() ?? 'Install it or put it on PATH'}`,
    );
  }
}

function environmentFor(
  exec: ExecEntry,
  { cluster, ca, env }: PluginContext,
  interactive: boolean,
): NodeJS.ProcessEnv {
  const clusterInfo = {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster['proxy-url'],
    config: cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo : undefined };
  return {
    ...env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value ?? ''])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion: exec.apiVersion, spec }),
  };
}

function grantIn(output: string): Grant {
  let status;
  try {
    ({ status } = EXEC_CREDENTIAL.parse(JSON.parse(output)));
  } catch {
    throw new Error('it did not print an ExecCredential as JSON');
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status;
  if (!token && !(cert && key)) throw new Error('it gave neither a token nor a certificate with its key');
  return {
    credentials: { headers: bearer(token ?? undefined), cert: cert ?? undefined, key: key ?? undefined },
    expiresAt: Date.parse(expirationTimestamp ?? '') || undefined,
  };
}
