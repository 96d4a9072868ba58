import { given } from '../../../budget/figure.ts';
import { FIGURES } from '../../../budget/figures.ts';
import { tryParseDuration } from '../../../lib/time/duration.ts';
import type { Field } from '../../field.ts';
import type { Manifests } from '../model.ts';

/** Keeps the termination hooks of a CloudFormation template. Returns whether there were any. */
export function readStack(template: Field, { hookTimeouts }: Manifests): boolean {
  const resources = template.at('Resources');
  const before = hookTimeouts.length;
  for (const name of resources.keys()) {
    const properties = resources.at(name, 'Properties');
    for (const hook of [properties, ...properties.at('LifecycleHookSpecificationList').items()]) {
      if (hook.at('LifecycleTransition').text() !== 'autoscaling:EC2_INSTANCE_TERMINATING') continue;
      const timeout = hook.at('HeartbeatTimeout');
      const ms = tryParseDuration(timeout.text());
      if (ms !== undefined) hookTimeouts.push(given(ms, `the HeartbeatTimeout of ${name}`));
      else if (!timeout.present) hookTimeouts.push(FIGURES.defaultHookTimeout);
    }
  }
  return hookTimeouts.length > before;
}
