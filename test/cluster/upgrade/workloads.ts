// What the leaving node carries. Files in `cues` say when each may go on, so Helm always acts in the middle.
import { daemonSet, deployment, job } from '../../beds/kubelet-workloads.ts';
import { BUSYBOX_IMAGE } from '../../beds/real-nodes-images.ts';
import { fixture, readinessProbe, running } from '../scale-in-workloads.ts';

const waitFor = (file) => ['sh', '-c', `trap 'exit 143' TERM; until [ -e ${file} ]; do sleep 0.5; done`];

/** One replica, whose pods start only while the file `start` exists. */
export function api({ image, cues }) {
  const podSpec = fixture(image, 'api', { readinessProbe, folders: [cues] });
  const gate = { ...podSpec.containers[0], name: 'gate', command: waitFor(`${cues}/start`) };
  return deployment({
    name: 'api',
    annotations: { 'lastcall/replace-first': 'true' },
    podSpec: { ...podSpec, initContainers: [{ ...gate, readinessProbe: undefined }] },
  });
}

/** Keeps the hold open until the file `finish` exists. */
export function report({ cues }) {
  const podSpec = running(BUSYBOX_IMAGE, waitFor(`${cues}/finish`), { folders: [cues] });
  return job({ name: 'report', spec: { backoffLimit: 0 }, podSpec });
}

/** The clients' way in, on the node that stays. */
export function ingress({ image }) {
  const nodeSelector = { 'kubernetes.io/hostname': 'n2' };
  return daemonSet({
    name: 'ingress',
    podSpec: { ...fixture(image, 'ingress', { readinessProbe }), nodeSelector },
  });
}
