import { statSync } from 'node:fs';
import { loadAll, YAMLException } from 'js-yaml';
import * as z from 'zod/mini';
import { UsageError } from '../../errors/errors.ts';
import { readText } from './login.ts';

const LARGEST_FILE_MIB = 32;

// kubectl writes `null` for what is unset.
const text = z.nullish(z.string());
const texts = z.nullish(z.array(z.string()));
const flag = z.nullish(z.boolean());
const list = <T extends z.ZodMiniType>(entry: T) => z.nullish(z.array(entry));

const CLUSTER = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  extensions: list(z.object({ name: text, extension: z.optional(z.unknown()) })),
});

const EXEC = z.object({
  apiVersion: text,
  command: text,
  args: texts,
  env: list(z.object({ name: z.string(), value: text })),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: text,
});

const USER = z.object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  'as-uid': text,
  'as-groups': texts,
  'as-user-extra': z.nullish(z.record(z.string(), z.array(z.string()))),
  exec: z.nullish(EXEC),
  'auth-provider': z.nullish(z.object({ name: text, config: z.nullish(z.record(z.string(), text)) })),
});

const CONTEXT = z.object({ cluster: text, user: text, namespace: text });

const KUBECONFIG = z.object({
  'current-context': text,
  clusters: list(z.object({ name: text, cluster: z.nullish(CLUSTER) })),
  users: list(z.object({ name: text, user: z.nullish(USER) })),
  contexts: list(z.object({ name: text, context: z.nullish(CONTEXT) })),
});

export type ClusterEntry = z.infer<typeof CLUSTER>;
export type UserEntry = z.infer<typeof USER>;
export type ExecEntry = z.infer<typeof EXEC>;
export type KubeconfigFile = z.infer<typeof KUBECONFIG> & { path: string };

/** No error quotes the file, which holds secrets. */
export function readKubeconfig(path: string): KubeconfigFile {
  if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) > LARGEST_FILE_MIB * 2 ** 20) {
    throw new UsageError(`the kubeconfig ${path} is over ${LARGEST_FILE_MIB} MiB: is it the right file?`);
  }
  const result = KUBECONFIG.safeParse(firstDocument(path) ?? {});
  if (result.success) return { ...result.data, path };
  const [issue] = result.error.issues;
  const field = z.core.toDotPath(issue?.path ?? []) || 'the whole file';
  const expected = issue?.code === 'invalid_type' ? issue.expected : 'another';
  throw new UsageError(`${path} is not a valid kubeconfig: ${field} must be of type ${expected}`);
}

function firstDocument(path: string): unknown {
  const source = readText(path, 'the kubeconfig');
  if (source.includes('\0'))
    throw new UsageError(`the kubeconfig ${path} is not UTF-8 text: save it as UTF-8`);
  try {
    return loadAll(source).find((document) => document !== null && document !== undefined);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // The parser's reason can end with a piece of the file, such as an alias's name.
    const reason = error.reason.replace(/\s*["!].*/s, '');
    throw new UsageError(
      `${path}:${(error.mark?.line ?? 0) + 1}: the kubeconfig is not valid YAML: ${reason}`,
    );
  }
}
