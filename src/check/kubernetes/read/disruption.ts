import { fromLabelSelector } from '../../../lib/kubernetes/selector.ts';
import type { Field } from '../../field.ts';
import type { Amount, Manifests } from '../model.ts';
import { withMetadata, namedOf, ownerOf } from './named.ts';
import { amountOf } from './rollout.ts';
import { selectorOf } from './selectors.ts';

export function readPdb(object: Field, { pdbs, fragments }: Manifests): void {
  const spec = object.at('spec');
  const [least, most] = [spec.at('minAvailable'), spec.at('maxUnavailable')];
  if (!spec.at('selector').present) fragments.push(namedOf(object));
  const selector = selectorOf(spec.at('selector'));
  // An empty selector meant no pod in the beta API, and means every pod now.
  const none = selector.length === 0 && object.at('apiVersion').text() === 'policy/v1beta1';
  const conditions = object.at('status', 'conditions').items();
  const failure = conditions.find((condition) => condition.at('reason').text() === 'SyncFailed');
  pdbs.push(
    withMetadata(object, {
      selector: none ? fromLabelSelector(undefined) : selector,
      minAvailable: readAmount(least),
      maxUnavailable: readAmount(most),
      amountLine: (most.present ? most : least).lazyLine(),
      managed: ownerOf(object) !== undefined,
      seenPods: (object.at('status', 'expectedPods').integer() ?? 0) > 0,
      syncFailure: failure && (failure.at('message').text() ?? 'SyncFailed'),
    }),
  );
}

function readAmount(field: Field): Amount | undefined {
  if (!field.present) return undefined;
  const amount = amountOf(field);
  if (!amount) throw field.wrong('a whole number or a percentage');
  return amount;
}

/** A HorizontalPodAutoscaler, or KEDA's ScaledObject. On its way to or from zero, a workload has one pod. */
export function readAutoscaler(object: Field, { autoscalers }: Manifests): void {
  const spec = object.at('spec');
  const target = spec.at('scaleTargetRef');
  autoscalers.push(
    withMetadata(object, {
      target: `${target.at('kind').text() ?? 'Deployment'}/${target.at('name').text()}`,
      minReplicas: Math.max(spec.at('minReplicas').integer() ?? spec.at('minReplicaCount').integer() ?? 1, 1),
    }),
  );
}
