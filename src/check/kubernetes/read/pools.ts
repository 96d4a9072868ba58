import { given } from '../../../budget/figure.ts';
import { platformOfNode } from '../../../budget/observation.ts';
import type { Field } from '../../field.ts';
import type { Manifests, Pool } from '../model.ts';
import { KARPENTER_POOL } from '../placement.ts';
import { durationOf } from '../programs.ts';
import { requirementsOf } from './selectors.ts';

export function readNodePool(object: Field, { pools }: Manifests): void {
  const name = object.at('metadata', 'name').text() ?? '';
  const template = object.at('spec', 'template');
  const labels = labelsOf(template).set(KARPENTER_POOL, [name]);
  for (const { key, operator, values = [] } of requirementsOf(template.at('spec', 'requirements'))) {
    if (operator === 'In') labels.set(key, [...values]);
  }
  const period = template.at('spec', 'terminationGracePeriod');
  const ms = durationOf(period.text());
  if (period.present && ms === undefined) throw period.wrong('a duration such as 30m');
  const source = `the terminationGracePeriod of NodePool/${name}`;
  const limits = ms === undefined ? [] : [{ ...given(ms, source), certain: true, cure: `raise ${source}` }];
  pools.push({ labels, open: true, taints: taintsOf(template), limits });
}

export function readNode(node: Field, manifests: Manifests): void {
  manifests.platform ??= platformOfNode(node.at('spec', 'providerID').text());
  manifests.pools.push({ labels: labelsOf(node), open: false, taints: taintsOf(node), limits: [] });
}

function labelsOf(node: Field): Pool['labels'] {
  const labels = Object.entries(node.at('metadata', 'labels').textMap());
  return new Map(labels.map(([key, value]) => [key, [value]]));
}

function taintsOf(node: Field): Pool['taints'] {
  const taints = node.at('spec', 'taints').items();
  return taints.map((taint) => ({ key: '', value: '', effect: '', ...taint.textMap() }));
}
