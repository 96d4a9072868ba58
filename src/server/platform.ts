import { existsSync, readFileSync } from 'node:fs';
import type { Figure } from '../budget/figure.ts';
import { FIGURES } from '../budget/figures.ts';

/** No platform tells a process when it will be killed, so its default is the best guess. */
export interface HostingPlatform {
  name: string;
  grace: Figure;
  /** Where users change that time. */
  setting?: string;
}

/** By a variable that each one sets. Knative sets Cloud Run's too, so Kubernetes comes first. */
const PLATFORMS: Record<string, HostingPlatform> = {
  KUBERNETES_SERVICE_HOST: {
    name: 'Kubernetes',
    grace: FIGURES.podGrace,
    setting: "the pod's terminationGracePeriodSeconds",
  },
  NOMAD_ALLOC_ID: { name: 'Nomad', grace: FIGURES.nomadKillTimeout, setting: "the task's kill_timeout" },
  ECS_CONTAINER_METADATA_URI_V4: {
    name: 'ECS',
    grace: FIGURES.ecsStopTimeout,
    setting: "the container's stopTimeout",
  },
  K_SERVICE: { name: 'Cloud Run', grace: FIGURES.cloudRunGrace },
  DYNO: { name: 'Heroku', grace: FIGURES.herokuGrace },
};

const DOCKER: HostingPlatform = {
  name: 'Docker',
  grace: FIGURES.dockerStopTimeout,
  setting: "the container's stop timeout (stop_grace_period in Compose)",
};

export function detectPlatform(environment: NodeJS.ProcessEnv): HostingPlatform | undefined {
  const found = Object.entries(PLATFORMS).find(([variable]) => environment[variable]);
  if (found) return found[1];
  const inContainer = existsSync('/.dockerenv') || existsSync('/run/.containerenv');
  return inContainer && isContainerCommand() ? DOCKER : undefined;
}

/** `docker stop` is aimed at the container's own command, and not at what `docker exec` started beside it. */
function isContainerCommand(): boolean {
  if (process.pid === 1 || process.ppid === 1) return true;
  if (!existsSync('/proc/self/stat')) return false;
  // Under a wrapper such as `npm start`, the process is still in the session of PID 1.
  const stat = readFileSync('/proc/self/stat', 'utf8');
  const [_state, _parent, _group, session] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return session === '1';
}
