import type { RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { UsageError } from '../../errors/errors.ts';
import type { Credentials } from './cluster.ts';
import type { UserEntry } from './kubeconfig-file.ts';

/** An `auth-provider` login, such as OIDC. The library is large, so only such a login loads it. */
export async function headersFrom(
  authProvider: NonNullable<UserEntry['auth-provider']>,
): Promise<Credentials['headers']> {
  const config = new KubeConfig();
  // The library writes refreshed tokens into `authProvider`, where the next call finds them.
  config.loadFromClusterAndUser({ name: '', server: '', skipTLSVerify: false }, { name: '', authProvider });
  const headers: Record<string, string> = {};
  const cure = 'log in again, or use an exec plugin';
  try {
    await config.applyToHTTPSOptions({ headers } satisfies RequestOptions);
  } catch (error) {
    throw new Error(`the auth-provider "${authProvider.name}" failed: ${cure}`, { cause: error });
  }
  if (headers.Authorization) return { authorization: headers.Authorization };
  throw new UsageError(`the auth-provider "${authProvider.name}" gave no token: ${cure}`);
}
