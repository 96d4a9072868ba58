// Azure and Compute Engine under the contract that the core has with every cloud, and Azure's approvals.
import { expect, test } from 'vitest';
import { openAzure } from '../../../src/clouds/azure/cloud.ts';
import { openGcp } from '../../../src/clouds/gcp/cloud.ts';
import { SECOND } from '../../../src/lib/time/duration.ts';
import { FakeClock } from '../../support/fake-clock.ts';
import { childScope } from '../../../src/lib/time/wait.ts';
import { AzureStandIn } from '../../fakes/azure.ts';
import { GcpStandIn } from '../../fakes/gcp.ts';
import { recordingLogger } from '../../support/logger.ts';
import { cloudContract } from '../contract.ts';

function bedOf(StandIn, openCloud) {
  const clock = new FakeClock();
  const cloud = new StandIn(clock);
  const instanceId = cloud.addVm({ graceful: true });
  const wanted = new Set(['spot', 'scale-in', 'maintenance']);
  const settings = { wanted, tries: 3, bootedAt: 0, approves: true, spotNoticeMs: 30 * SECOND };
  const options = { ...settings, clock, log: recordingLogger(clock), server: cloud.serverOf(instanceId) };
  async function until(condition) {
    for (let turn = 0; !condition(); turn++) {
      if (turn > 480) throw new Error(`waited in vain for ${condition}`);
      await clock.advance(250);
    }
  }
  return { clock, cloud, instanceId, until, open: (signal) => openCloud(options, signal) };
}

for (const type of ['Terminate', 'Reboot']) {
  cloudContract(`Azure, at a ${type}`, () => {
    const bed = bedOf(AzureStandIn, openAzure);
    const isWaiting = () => bed.cloud.events[0].status === 'Scheduled';
    return { ...bed, isWaiting, announce: () => bed.cloud.schedule(type, bed.instanceId) };
  });
}

cloudContract('Compute Engine', () => {
  const bed = bedOf(GcpStandIn, openGcp);
  return { ...bed, announce: () => bed.cloud.shutDown(bed.instanceId) };
});

test.for([
  ['Azure', AzureStandIn, openAzure, 410],
  ['Compute Engine', GcpStandIn, openGcp, 503],
])(
  'an agent on %s outwaits a service that is starting, but not one of another kind',
  async ([, StandIn, openCloud, status]) => {
    const { clock, cloud, instanceId, open } = bedOf(StandIn, openCloud);
    const outcome = async () => {
      const opening = open(childScope(new AbortController().signal).signal).catch((error) => error);
      await clock.advance(80 * SECOND);
      return opening;
    };
    clock.after(60 * SECOND, cloud.fail(instanceId, { status }));
    expect(await outcome()).toMatchObject({ machine: { instanceId } });
    cloud.fail(instanceId, { status: 200, body: '<html>' });
    expect((await outcome()).message).toContain('check --cloud and --metadata-url');
  },
);
