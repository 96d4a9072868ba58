import { describe, expect, test } from 'vitest';
import {
  checked,
  deployment,
  GATE_LABEL,
  hpa,
  ingress,
  IP_TARGETS,
  namespaceOf,
  PORT,
  PROBED,
  service,
  sleeps,
} from './inputs.ts';

const web = (app, options?) => deployment({ grace: 60, app: { ...sleeps(25), ...app }, ...options });
const rulesIn = async (objects, rule) =>
  (await checked(objects)).verdicts.filter((verdict) => verdict.endsWith(rule));

describe('a readiness probe', () => {
  test.each([
    ['is missing', [web(PORT), service()], true],
    [
      'is on the wrong container',
      [web(PORT, { beside: [{ name: 'b', image: 'b', readinessProbe: {} }] }), service()],
      true,
    ],
    ['is there', [web(PROBED), service()], false],
    [
      'has a startup probe in its place',
      [web({ ...PORT, startupProbe: { tcpSocket: { port: 80 } } }), service()],
      false,
    ],
    ['will be injected', [web({ ...PORT, name: 'istio-proxy', image: 'auto' }), service()], false],
    ['is not needed for metrics', [web(PORT), service({ ports: [{ name: 'metrics', port: 80 }] })], false],
    ['cannot be had for UDP', [web(PORT), service({ ports: [{ port: 80, protocol: 'UDP' }] })], false],
    ['would be ignored', [web(PORT), service({ publishNotReadyAddresses: true })], false],
    [
      'gains nothing for a lone StatefulSet',
      [web(PORT, { kind: 'StatefulSet', replicas: 1 }), service()],
      false,
    ],
    [
      'has a gate in its place',
      [web(PORT), service(), ingress('alb', IP_TARGETS), namespaceOf('default', GATE_LABEL)],
      false,
    ],
  ])('%s', async (_, objects, warns) => {
    expect(await rulesIn(objects, 'no-readiness-probe')).toEqual(warns ? ['warning no-readiness-probe'] : []);
  });
});

describe('a readiness gate', () => {
  const toPods = [service(), ingress('alb', IP_TARGETS)];
  const autoMode = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'IngressClass',
    metadata: { name: 'alb' },
    spec: { controller: 'eks.amazonaws.com/alb' },
  };

  test('is asked for by the label of its own controller', async () => {
    expect((await checked([web(PROBED), ...toPods, namespaceOf('default')])).said).toContain(
      'Label the namespace default with elbv2.k8s.aws/pod-readiness-gate-inject: enabled.',
    );
    expect(
      (await checked([web(PROBED), ...toPods, autoMode, namespaceOf('default', GATE_LABEL)])).said,
    ).toContain('eks.amazonaws.com/pod-readiness-gate-inject: enabled');
  });

  test('is unknown without the Namespace', async () => {
    expect(await checked([web(PROBED), ...toPods])).toMatchObject({
      verdicts: [],
      unknown: expect.stringContaining('readiness gate'),
    });
  });

  test.each([
    ['it will be injected', [web(PROBED), ...toPods, namespaceOf('default', GATE_LABEL)]],
    [
      'it is written',
      [
        web(PROBED, { pod: { readinessGates: [{ conditionType: 'target-health.elbv2.k8s.aws/a' }] } }),
        ...toPods,
        namespaceOf('default'),
      ],
    ],
    [
      'the targets are nodes',
      [web(PROBED), service({ type: 'NodePort' }), ingress('alb'), namespaceOf('default')],
    ],
  ])('is not missed where %s', async (_, objects) => {
    expect((await checked(objects)).verdicts).toEqual([]);
  });
});

describe('a rollout that stops every pod', () => {
  const rolling = (maxUnavailable, more?) => ({
    spec: { strategy: { rollingUpdate: { maxUnavailable } } },
    ...more,
  });
  const updating = (kind, maxUnavailable) => ({
    kind,
    spec: { updateStrategy: { rollingUpdate: { maxUnavailable } } },
  });
  const recreate = { spec: { strategy: { type: 'Recreate' } } };
  const volume = { pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] } };

  test.each([
    [rolling('100%'), 'error'],
    [rolling(3), 'error'],
    [rolling(2), undefined],
    [rolling('99%'), undefined],
    [rolling(1, { replicas: 1 }), 'warning'],
    [rolling(1, { replicas: 1, ...volume }), undefined],
    [rolling(1, { replicas: 1, pod: { hostNetwork: true } }), undefined],
    [recreate, 'warning'],
    [{ ...recreate, replicas: 1 }, undefined],
    [{ ...recreate, ...volume }, undefined],
    [updating('StatefulSet', '100%'), 'error'],
    [updating('StatefulSet', '99%'), undefined],
    [updating('DaemonSet', '100%'), 'warning'],
    [updating('DaemonSet', 3), undefined],
  ])('%j', async (options, severity) => {
    const objects = [web(PROBED, options), service(), ingress('nginx')];
    expect(await rulesIn(objects, 'rollout-stops-all-pods')).toEqual(
      severity ? [`${severity} rollout-stops-all-pods`] : [],
    );
  });

  test("counts an autoscaler's minimum, and leaves a worker alone", async () => {
    expect((await checked([web(PROBED, rolling(2)), service(), hpa(2)])).verdicts).toEqual([
      'error rollout-stops-all-pods',
    ]);
    expect((await checked([deployment(rolling('100%'))])).verdicts).toEqual([]);
  });
});
