import { documented, figureOf } from '../../budget/figure.ts';
import { FIGURES } from '../../budget/figures.ts';
import { highest } from '../collections.ts';
import { ownWaitsOf, type Waits } from '../own-waits.ts';
import { APP_DELAY, APP_TIMEOUT } from './annotations.ts';
import { ISTIO_CONFIG, istioWaits } from './meshes.ts';
import type { Container, TextMap, Workload } from './model.ts';
import { flagOf } from './programs.ts';

const NGINX_TIMEOUT = 'worker-shutdown-timeout';
export const NGINX_DELAY_FLAG = '--shutdown-grace-period';

const TRAEFIK_TIMEOUT = documented(10, "Traefik's default graceTimeOut");

export type HelperKind = 'proxy' | 'log shipper';

/** A container that is there for the others. The first container never is, unless a mesh has put it there. */
export function helperKind(container: Container, { containers }: Workload): HelperKind | undefined {
  const { program, name } = container;
  const isMain = container === containers[0] && name !== 'istio-proxy' && name !== 'linkerd-proxy';
  if (isMain || containers.length === 1) return undefined;
  if (program === 'istio' || program === 'proxy') return 'proxy';
  return program === 'log shipper' ? program : undefined;
}

/** `settings` holds the container's variables, over the data of its ConfigMaps. */
export function waitsOf(container: Container, workload: Workload, settings: TextMap): Waits {
  const known = container.injected?.waits ?? programWaits(container, workload, settings);
  const isApplication = !container.nativeSidecar && helperKind(container, workload) === undefined;
  const annotation = (key: string) => figureOf(workload.annotations[key], key);
  const annotated = (key: string) =>
    annotation(`${key}.${container.name}`) ?? (isApplication ? annotation(key) : undefined);
  const delay = annotated(APP_DELAY) ?? known.delay;
  const timeout = annotated(APP_TIMEOUT);
  return { delay, timeouts: timeout ? [timeout] : known.timeouts, openEnded: !timeout && known.openEnded };
}

function programWaits(container: Container, workload: Workload, settings: TextMap): Waits {
  const flag = (name: string) => figureOf(flagOf(container, name), name);
  switch (container.program) {
    case 'istio':
      // As a native sidecar it drains in its preStop hook, and exits as soon as its turn comes.
      if (container.nativeSidecar) return { timeouts: [] };
      return istioWaits(workload.annotations[ISTIO_CONFIG] ?? '', settings);
    case 'ingress-nginx':
      return {
        delay: flag(NGINX_DELAY_FLAG),
        timeouts: [
          figureOf(settings[NGINX_TIMEOUT], NGINX_TIMEOUT) ?? FIGURES.nginxWorkerShutdown,
          flag('--post-shutdown-grace-period') ?? FIGURES.nginxPostShutdown,
        ],
      };
    case 'traefik':
      return traefikWaits(container);
    case 'proxy':
      // The flags of the Cloud SQL proxy and of Consul Dataplane.
      return { delay: flag('--min-sigterm-delay') ?? flag('--shutdown-grace-period-seconds') };
    default:
      return lastcallWaits(container, settings);
  }
}

/** Each entry point has its own settings. Without flags for them, they are in a file that is not shown. */
function traefikWaits({ argv }: Container): Waits {
  const flags = argv.filter((word) => /^--entrypoints\./i.test(word));
  if (flags.length === 0) return { openEnded: true };
  const longest = (setting: string) => {
    const pattern = new RegExp(`\\.lifecycle\\.${setting}=(.*)`, 'i');
    const figures = flags.flatMap((word) => figureOf(pattern.exec(word)?.[1], setting) ?? []);
    return highest(figures, ({ ms }) => ms);
  };
  return {
    delay: longest('requestAcceptGraceTimeout'),
    timeouts: [longest('graceTimeOut') ?? TRAEFIK_TIMEOUT],
  };
}

function lastcallWaits({ argv, image, groupFile }: Container, env: TextMap): Waits {
  if (argv.length === 0 && Object.keys(env).length === 0) return {};
  // The kubelet fills in $(NAME) before the program sees its arguments.
  const fill = (word: string) => word.replaceAll(/\$\((\w+)\)/g, (whole, name: string) => env[name] ?? whole);
  const own = ownWaitsOf({ argv: argv.map(fill), image, env }, () => groupFile);
  if (!own) return {};
  const { delay, timeouts, deadline, openEnded } = own;
  // The library may take all the time that it is told it has.
  const untilDeadline = deadline && [{ ...deadline, ms: Math.max(deadline.ms - (delay?.ms ?? 0), 0) }];
  return { delay, timeouts: timeouts ?? untilDeadline, openEnded };
}
