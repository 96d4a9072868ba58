import { readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { messageOf, UsageError } from '../../lib/errors/errors.ts';
import { hostOf } from '../../lib/http/proxy-settings.ts';
import { httpRequest } from '../../lib/http/request.ts';
import { trusting } from '../../lib/http/trust.ts';

/** One PUT below `/v1/agent/`. */
export type ConsulAgent = (
  path: string,
  call: { signal: AbortSignal; body?: object; unknownIsFine?: boolean },
) => Promise<void>;

const DEFAULT_ADDRESS = '127.0.0.1:8500';
const LONGEST_REASON = 300;
/** For a service that it does not have, Consul answers 404 or 500, depending on the call and its version. */
const UNKNOWN_SERVICE = /unknown service|no service registered|service .* does not exist/i;

/** Reaches the agent as the `consul` command does, with the same `CONSUL_*` variables. */
export async function openConsulAgent(
  address: string | undefined,
  env: NodeJS.ProcessEnv,
): Promise<ConsulAgent> {
  const target = targetOf(address ?? (env.CONSUL_HTTP_ADDR || DEFAULT_ADDRESS), env);
  // Read for each call, since Vault's agent replaces the file, and once now, to fail before any task starts.
  const token = () => (fileNamedBy('CONSUL_HTTP_TOKEN_FILE', env) ?? env.CONSUL_HTTP_TOKEN)?.trim();
  token();
  return async (path, { signal, body, unknownIsFine }) => {
    const secret = token();
    const headers = secret ? { 'x-consul-token': secret } : {};
    const options = { ...target, method: 'PUT', path: `${target.path}/v1/agent/${path}`, headers };
    const call = { ...options, agent: false, body: JSON.stringify(body), readAtMost: LONGEST_REASON };
    const { status, body: reason } = await httpRequest(call, signal);
    if (status === 200 || (unknownIsFine && UNKNOWN_SERVICE.test(reason))) return;
    const said = (secret ? reason.replaceAll(secret, '(token)') : reason).slice(0, LONGEST_REASON).trim();
    const denied = status === 403 ? ' (set CONSUL_HTTP_TOKEN to a token with service:write)' : '';
    throw new Error(`Consul answered ${status} ${JSON.stringify(said)}${denied}`);
  };
}

function targetOf(address: string, env: NodeJS.ProcessEnv): RequestOptions {
  if (address.startsWith('unix://')) return { socketPath: address.slice('unix://'.length), path: '' };
  const scheme = /^(1|t|true)$/i.test(env.CONSUL_HTTP_SSL ?? '') ? 'https' : 'http';
  const url = URL.parse(address.includes('://') ? address : `${scheme}://${address}`);
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    const forms = 'HOST:PORT, an http or https URL, or unix://PATH';
    throw new UsageError(`the Consul agent's address (agent, or CONSUL_HTTP_ADDR) must be ${forms}`);
  }
  return {
    protocol: url.protocol,
    hostname: hostOf(url),
    port: url.port,
    path: url.pathname.replace(/\/$/, ''),
    auth: env.CONSUL_HTTP_AUTH || undefined,
    servername: env.CONSUL_TLS_SERVER_NAME || undefined,
    ...trusting(fileNamedBy('CONSUL_CACERT', env)),
    cert: fileNamedBy('CONSUL_CLIENT_CERT', env),
    key: fileNamedBy('CONSUL_CLIENT_KEY', env),
  };
}

function fileNamedBy(variable: string, env: NodeJS.ProcessEnv): string | undefined {
  const path = env[variable];
  try {
    return path ? readFileSync(path, 'utf8') : undefined;
  } catch (error) {
    throw new UsageError(`${variable} must name a readable file: ${messageOf(error)}`);
  }
}
