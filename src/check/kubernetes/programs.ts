import type { Container } from './model.ts';

const DATABASES = [
  'postgres(?:ql)?|postgis|timescaledb|mysql|mariadb|mongo(?:db)?|redis|valkey|memcached|etcd|zookeeper',
  'kafka|rabbitmq|nats|elasticsearch|opensearch|cassandra|clickhouse|influxdb|couchdb|neo4j|minio|mssql/server',
].join('|');

/** Programs that a rule knows something about, by the end of their image's name. */
const IMAGES = [
  ['ingress-nginx', /ingress-nginx\/controller(?:-chroot)?$/],
  ['traefik', /\/traefik$/],
  ['istio', /\/proxyv2$/],
  [
    'proxy',
    /\/(?:envoy|linkerd\/proxy|linkerd2-proxy|consul-dataplane|cloud-sql-proxy|gce-proxy|pgbouncer)$/,
  ],
  ['log shipper', /\/(?:(?:aws-for-)?fluent-bit|fluentd|vector|filebeat|promtail)$/],
  ['database', new RegExp(`/(?:${DATABASES})(?:-(?:server|stack|photon))?$`)],
  ['cluster-autoscaler', /\/cluster-autoscaler(?:-\w+)?$/],
  ['karpenter', /\/karpenter\/controller$/],
  ['termination-handler', /\/aws-node-termination-handler$/],
  ['aws-load-balancer-controller', /\/aws-load-balancer-controller$/],
] as const;

export type Program = (typeof IMAGES)[number][0] | 'lastcall agent';

const LASTCALL = /(?:^|\/)lastcall(?:\.js)?$/;

/** The image's name without its tag or digest, and with a leading slash. */
const repositoryOf = (image: string) => `/${image.replace(/@.*|:[^/]*$/, '')}`;

export function programOf(name: string, image: string, argv: string[]): Program | undefined {
  const repository = repositoryOf(image);
  const named = argv.findIndex((word) => LASTCALL.test(word));
  if ((named >= 0 || LASTCALL.test(repository)) && argv[named + 1] === 'agent') return 'lastcall agent';
  if (name === 'istio-proxy') return 'istio';
  if (name === 'linkerd-proxy') return 'proxy';
  return IMAGES.find(([, pattern]) => pattern.test(repository))?.[0];
}

/** A database or a message broker, of which a second copy would have data of its own. */
export const isDatabaseImage = (image: string): boolean => programOf('', image, []) === 'database';

/** Whether the image is one of those that are known to hold neither a shell nor `sleep`. */
export function lacksShell(image: string): boolean {
  const bare = /\/distroless\/|[:-]distroless\b|\/chainguard\/(?:static|glibc-dynamic)\b|-chiseled\b/;
  return bare.test(image) && !/debug|-dev\b|\/python/.test(image);
}

/** The program's own arguments. An init may stand before lastcall, with a `--` of its own. */
export function ownArguments(argv: string[]): string[] {
  const start = Math.max(
    argv.findIndex((word) => LASTCALL.test(word)),
    0,
  );
  return argv.slice(start, [...argv, '--'].indexOf('--', start));
}

/** The value of `--name=value` or `--name value`, or `true` for a switch. The last one counts. */
export function flagOf({ argv }: Pick<Container, 'argv'>, name: string): string | undefined {
  const own = ownArguments(argv);
  const index = own.findLastIndex((word) => word.split('=', 1)[0]?.replace(/^--?/, '--') === name);
  const [flag, next] = index < 0 ? [] : own.slice(index);
  if (flag === undefined) return undefined;
  if (flag.includes('=')) return flag.slice(flag.indexOf('=') + 1);
  return next === undefined || next.startsWith('--') ? 'true' : next;
}
