// npm run demo:kubernetes: scales in one node of a real control plane under the real agent, and prints the timeline.
import { openAgentBed } from '../cli/agent/bed.ts';
import { startControlPlane } from '../beds/control-plane.ts';
import { deployment, job, pdb } from '../beds/kubelet-workloads.ts';
import { startKubelet } from '../beds/kubelet.ts';
import { showTimeline } from '../../src/cli/report.ts';
import { formatElapsed } from '../../src/lib/time/duration.ts';
import { sealEnvironment } from '../support/environment.ts';

const HOOK_MS = 5000;
const JOB_MS = 14_000;
const TERMINATING_MS = 6000;

sealEnvironment();
process.on('SIGINT', () => process.exit(130));
console.error(
  'Starting etcd, kube-apiserver, the controller manager and the scheduler. The kubelet and AWS are stand-ins.',
);
const plane = await startControlPlane();
const bed = await openAgentBed(plane, await startKubelet(plane));
const { here, namespace } = bed;
bed.addGroup({ timeoutMs: HOOK_MS, terminatingMs: TERMINATING_MS });
const machine = await bed.addMachine();
const web = deployment({ name: 'web', replicas: 3, startMs: 1000, exitMs: 800, ...here });
const pods = await bed.deploy('web', 3, web, pdb({ name: 'web', namespace, maxUnavailable: 1 }));
const agent = await bed.startAgent(['--json-logging']);
const [report] = await bed.deploy('report', 1, job({ name: 'report', runMs: JOB_MS, ...here }));
await bed.addMachine();

console.error(
  `Scaling in ${machine.name}: it has 3 pods behind maxUnavailable: 1, and a Job of ${formatElapsed(JOB_MS)} under a hook of ${formatElapsed(HOOK_MS)}.\n`,
);
bed.cloud.groups.scaleIn(machine.id);
const { outcome, startedAt, endedAt, heartbeats } = await bed.settled(machine);
const [line] = await agent.said(/^.*"timeline":.*\n/m);
showTimeline(JSON.parse(line).timeline);
const finished = report.exitCode === 0;
console.log(`
${pods.filter((pod) => pod.endedAt < startedAt).length} of ${pods.length} pods had moved before the hook sent its message.
The Job ${finished ? 'finished' : 'was cut off'}. ${heartbeats.length} heartbeats held the machine for ${formatElapsed(endedAt - startedAt)}, and the hook ended in ${outcome}.`);
await bed.close();
await plane.stop();
process.exitCode = finished && outcome === 'CONTINUE' ? 0 : 1;
