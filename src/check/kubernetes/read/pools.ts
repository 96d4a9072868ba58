import { given } from '../../../budget/figure.ts';
import { platformOfNode } from '../../../budget/observation.ts';
import type { Platform } from '../../../budget/platform.ts';
import { matches } from '../../../lib/kubernetes/selector.ts';
import { tryParseDuration } from '../../../lib/time/duration.ts';
import type { Field } from '../../field.ts';
import type { Manifests, Pool } from '../model.ts';
import { KARPENTER_CAPACITY, KARPENTER_POOL } from '../placement.ts';
import { requirementsOf } from './selectors.ts';

const NODE_CLASSES = new Map<string | undefined, Platform>([
  ['EC2NodeClass', 'aws'],
  ['AKSNodeClass', 'azure'],
  ['GCENodeClass', 'gcp'],
]);

export function readNodePool(object: Field, manifests: Manifests): void {
  const name = object.at('metadata', 'name').text() ?? '';
  const template = object.at('spec', 'template');
  const requirements = requirementsOf(template.at('spec', 'requirements'));
  const labels = labelsOf(template).set(KARPENTER_POOL, [name]);
  // Karpenter may use whatever the requirements do not rule out, and prefers spot to on-demand.
  if (!labels.has(KARPENTER_CAPACITY)) labels.set(KARPENTER_CAPACITY, ['spot', 'on-demand', 'reserved']);
  for (const { key, operator, values = [] } of requirements) {
    if (operator === 'In' && !labels.has(key)) labels.set(key, [...values]);
  }
  for (const requirement of requirements) {
    const { key } = requirement;
    const allowed = labels.get(key)?.filter((value) => matches([requirement], { [key]: value }));
    if (allowed) labels.set(key, allowed);
  }

  const period = template.at('spec', 'terminationGracePeriod');
  const ms = tryParseDuration(period.text());
  if (period.present && ms === undefined) throw period.wrong('a duration such as 30m');
  const source = `the terminationGracePeriod of NodePool/${name}`;
  const limits = ms === undefined ? [] : [{ ...given(ms, source), certain: true, fix: `raise ${source}` }];
  manifests.pools.push({ labels, open: true, requirements, taints: taintsOf(template), limits });
  manifests.platform ??= NODE_CLASSES.get(template.at('spec', 'nodeClassRef', 'kind').text());
  manifests.nodeAutoscalers.add('Karpenter');
}

export function readNode(node: Field, manifests: Manifests): void {
  const labels = labelsOf(node);
  manifests.platform ??= platformOfNode(node.at('spec', 'providerID').text());
  manifests.pools.push({ labels, open: false, taints: taintsOf(node), limits: [] });
  if (labels.has(KARPENTER_POOL)) manifests.nodeAutoscalers.add('Karpenter');
}

function labelsOf(node: Field): Pool['labels'] {
  const labels = Object.entries(node.at('metadata', 'labels').textMap());
  return new Map(labels.map(([key, value]) => [key, [value]]));
}

function taintsOf(node: Field): Pool['taints'] {
  const taints = node.at('spec', 'taints').items();
  return taints.map((taint) => ({ key: '', effect: '', ...taint.textMap() }));
}
