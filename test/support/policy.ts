import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { ROOT } from './processes.ts';

export const TEMPLATE_PATH = join(ROOT, 'deploy/cloudformation.yaml');

const { Resources } = load(readFileSync(TEMPLATE_PATH, 'utf8'));

/** The IAM actions that the template gives the agent. */
export const ALLOWED_ACTIONS = Resources.AgentPolicy.Properties.PolicyDocument.Statement.filter(
  ({ Effect }) => Effect === 'Allow',
).flatMap(({ Action }) => Action);

/** The actions in an AWS stand-in's `calls` that the template's policy would deny. */
export function deniedByTemplate(calls) {
  if (calls.length === 0)
    throw new Error('no call was made, so there is nothing to check the policy against');
  return [...new Set(calls.map(({ permission }) => permission))].filter(
    (action) => !ALLOWED_ACTIONS.includes(action),
  );
}
