// What webhooks add to a pod: the proxies of meshes, and guard's sleep.
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import {
  awsService,
  checked,
  deployment,
  GATE_LABEL,
  GUARD_LABEL,
  ingress,
  IP_TARGETS,
  namespaceOf,
  nodePool,
  PROBED,
  service,
  sleeps,
  takes,
} from './inputs.ts';

const LINKERD = { 'linkerd.io/inject': 'enabled' };
const LINKERD_WAIT = 'config.alpha.linkerd.io/proxy-wait-before-exit-seconds';
const LINKERD_NATIVE = 'config.linkerd.io/proxy-enable-native-sidecar';
const ISTIO = { 'sidecar.istio.io/inject': 'true' };
const ISTIO_CONFIG = 'proxy.istio.io/config';
const CONSUL = { 'consul.hashicorp.com/connect-inject': 'true' };
const CONSUL_GRACE = 'consul.hashicorp.com/sidecar-proxy-lifecycle-shutdown-grace-period-seconds';
const DAPR = { 'dapr.io/enabled': 'true' };

describe('an injected proxy', () => {
  const [GRACE, FIRST] = ['grace-too-short', 'sidecar-stops-first'];

  test.each([
    [{ ...LINKERD, [LINKERD_WAIT]: '40' }, [`warning ${GRACE}`]],
    [{ ...LINKERD, [LINKERD_WAIT]: '40', [LINKERD_NATIVE]: 'true' }, []],
    [{ ...LINKERD, [LINKERD_WAIT]: '20' }, []],
    [
      {
        ...LINKERD,
        [LINKERD_WAIT]: '20',
        'config.linkerd.io/shutdown-grace-period': '1m',
        [LINKERD_NATIVE]: 'false',
      },
      [`error ${GRACE}`],
    ],
    [LINKERD, [`warning ${FIRST}`]],
    [{ [LINKERD_WAIT]: '40' }, []],
    [{ ...ISTIO, [ISTIO_CONFIG]: 'terminationDrainDuration: 45s' }, [`warning ${GRACE}`]],
    [CONSUL, []],
    [{ ...CONSUL, [CONSUL_GRACE]: '45' }, [`error ${GRACE}`]],
    [{ ...CONSUL, [CONSUL_GRACE]: '5' }, [`error ${FIRST}`]],
    [DAPR, [`warning ${FIRST}`]],
    [{ ...DAPR, 'dapr.io/enable-native-sidecar': 'true' }, []],
    [{ ...DAPR, 'dapr.io/block-shutdown-duration': '20s' }, []],
    [{ ...DAPR, 'dapr.io/block-shutdown-duration': '1m' }, [`warning ${GRACE}`]],
  ])('%j', async (annotations, expected) => {
    const web = deployment({ annotations: { ...annotations, ...takes('20s') } });
    expect((await checked([web])).verdicts).toEqual(expected);
  });

  test('takes its settings from the namespace, unless the pod opts out', async () => {
    const meshed = namespaceOf('default', {}, { ...LINKERD, [LINKERD_WAIT]: '40' });
    expect((await checked([deployment(), meshed])).verdicts).toEqual([`warning ${GRACE}`]);
    const optedOut = deployment({ annotations: { 'linkerd.io/inject': 'disabled' } });
    expect((await checked([optedOut, meshed])).verdicts).toEqual([]);
    const refusing = namespaceOf('default', { 'istio-injection': 'disabled' });
    expect((await checked([deployment({ annotations: ISTIO, app: sleeps(20) }), refusing])).verdicts).toEqual(
      [],
    );
  });

  test.each([
    'concurrency: 2',
    '{"concurrency": 2}',
    '{ concurrency: 2, terminationDrainDuration: 5s }',
    '  concurrency: 2\n',
  ])("keeps Istio's other settings in %j", async (config) => {
    const { patches } = await checked([
      deployment({ annotations: { ...ISTIO, [ISTIO_CONFIG]: config }, app: sleeps(20) }),
    ]);
    const patched = load(patches().text).spec.template.metadata.annotations[ISTIO_CONFIG];
    expect(load(patched)).toEqual({ concurrency: 2, terminationDrainDuration: '20s' });
  });
});

describe("in guard's namespace", () => {
  const behindAlb = (options?, annotations?) =>
    checked([
      namespaceOf('default', { ...GUARD_LABEL, ...GATE_LABEL }, annotations),
      deployment({ app: PROBED, ...options }),
      service(),
      ingress('alb', IP_TARGETS),
    ]);

  test('a pod with no hook has its delay, and the time to match', async () => {
    const { verdicts, drawings } = await behindAlb({ annotations: takes('30s') });
    expect(verdicts).toEqual([]);
    const { spans, deadlineMs } = drawings[0].draw();
    expect(deadlineMs).toBe(55_000);
    expect(spans).toContainEqual(
      expect.objectContaining({ what: "lastcall guard's preStop", endMs: 25_000 }),
    );
  });

  test.each([
    ['has a short hook of its own', { app: { ...PROBED, ...sleeps(5) } }, undefined],
    ['opts out', { annotations: { 'lastcall/shutdown-delay': '0' } }, undefined],
    ['is given too little by its namespace', {}, { 'lastcall/shutdown-delay': '10s' }],
  ])('a pod still lacks its delay if it %s', async (_, options, annotations) => {
    expect((await behindAlb(options, annotations)).verdicts).toEqual(['warning delay-too-short']);
  });

  test('the grace period to set leaves out what guard will add', async () => {
    const { said } = await behindAlb({ annotations: takes('60s') });
    expect(said).toMatch(/is 55s \(with the 25s that guard adds\).* terminationGracePeriodSeconds: 65\b/);
  });

  test('a pod that may land on spot gets only the delay that its notice leaves', async () => {
    const objects = [
      namespaceOf('default', { ...GUARD_LABEL, ...GATE_LABEL }),
      deployment({ app: PROBED }),
      awsService({ type: 'nlb-ip' }),
    ];
    expect((await checked(objects)).verdicts).toEqual([]);
    expect((await checked([...objects, nodePool('a')])).said).toMatch(/only 90s.*keep it off spot/);
  });

  test('an injected proxy gets the sleep too', async () => {
    expect((await behindAlb({ annotations: ISTIO })).verdicts).toEqual([]);
  });
});
