import { BUSYBOX_IMAGE } from '../../test/beds/real-nodes-images.ts';
import { startRealCluster } from '../../test/beds/real-nodes.ts';
import { EXIT_MS } from '../support/drain-scenes.ts';

const command = ['sh', '-c', `trap 'sleep ${EXIT_MS / 1000}; exit' TERM; sleep 3600 & wait`];
const containers = [{ name: 'main', image: BUSYBOX_IMAGE, imagePullPolicy: 'Never', command }];

/** Plays one of the drain scenes with each drainer in turn, on the same two real nodes. */
export async function onRealNodes(scene) {
  const plane = await startRealCluster();
  try {
    const bed = { plane, from: 'n1', to: 'n2', podOptions: { podSpec: { containers } } };
    return { kubectl: await scene(bed, 'kubectl'), lastcall: await scene(bed, 'lastcall') };
  } finally {
    await plane.stop();
  }
}
