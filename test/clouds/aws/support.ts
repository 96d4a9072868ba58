import { createAws } from '../../../src/clouds/aws/api/client.ts';
import { serveAws } from '../../fakes/aws/server.ts';
import { AwsStandIn } from '../../fakes/aws/stand-in.ts';
import { systemClock } from '../../../src/lib/time/clock.ts';
import { FakeClock } from '../../support/fake-clock.ts';
import { childScope } from '../../../src/lib/time/wait.ts';

/** A stand-in on the wire, with the real SDK pointed at it. Takes the context of the test that it ends with. */
export async function servedCloud({ onTestFinished }, clock = systemClock) {
  const cloud = new AwsStandIn(clock);
  const server = await serveAws(cloud);
  const scope = childScope(new AbortController().signal);
  onTestFinished(() => {
    scope.abort();
    return server.close();
  });
  // A clock that stands still, so that a slow machine cannot time a call out.
  const aws = createAws({ clock: new FakeClock(), region: cloud.aws.region, endpoint: server.url });
  const callsOf = (name) => cloud.calls.filter(({ call }) => call.endsWith(`:${name}`));
  return { cloud, server, aws, callsOf, signal: scope.signal };
}
