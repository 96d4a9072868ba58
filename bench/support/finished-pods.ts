import { randomUUID } from 'node:crypto';

const BATCH = 125;
const base64 = (text) => Buffer.from(text, 'latin1').toString('base64');
export const podName = (index) => `pod-${String(index).padStart(6, '0')}`;

/**
 * Copies a stored pod, named `podName(0)`, straight in etcd, where a new name and UID of the same length leave its
 * encoding valid. Creating each through the API and then finishing it would take longer than the benchmark.
 */
export async function multiplyPod(plane, { metadata: { name, namespace, uid } }, count) {
  const etcd = async (call, body) => {
    const reply = await fetch(`${plane.etcdUrl}/v3/kv/${call}`, {
      method: 'POST',
      body: JSON.stringify(body),
    });
    if (!reply.ok) throw new Error(`etcd answered ${await reply.text()}`);
    return reply.json();
  };
  const keyOf = (each) => base64(`/registry/pods/${namespace}/${each}`);
  const stored = Buffer.from((await etcd('range', { key: keyOf(name) })).kvs[0].value, 'base64').toString(
    'latin1',
  );
  for (let from = 1; from < count; from += BATCH) {
    const names = Array.from({ length: Math.min(BATCH, count - from) }, (_, offset) =>
      podName(from + offset),
    );
    const valueOf = (each) => base64(stored.replaceAll(name, each).replace(uid, randomUUID()));
    await etcd('txn', {
      success: names.map((each) => ({ requestPut: { key: keyOf(each), value: valueOf(each) } })),
    });
  }
}
