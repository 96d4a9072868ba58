import type { Command } from 'commander';
import { answerTo, type Answer } from '../budget/answer.ts';
import { observeCluster, observeOpenShift } from '../budget/cluster.ts';
import { writeConfigMap } from '../budget/configmap.ts';
import { budgetAsEnvironment } from '../budget/environment.ts';
import { inSeconds } from '../budget/figure.ts';
import { answerAsText, budgetAsNomad, budgetAsVariables } from '../budget/formats.ts';
import type { Observation } from '../budget/observation.ts';
import { observedConfig } from '../budget/observed-config.ts';
import { messageOf, UsageError } from '../lib/errors/errors.ts';
import { readSource } from '../lib/input/source.ts';
import type { Client } from '../lib/kubernetes/client.ts';
import { keyOf, type ObjectName } from '../lib/kubernetes/objects.ts';
import { systemClock as clock } from '../lib/time/clock.ts';
import { harmless } from '../lib/timeline/text.ts';
import { addBudgetOptions, asksCluster, refuseContradictions, type BudgetFlags } from './budget-options.ts';
import { questionOf } from './budget-question.ts';
import { connect } from './kubernetes.ts';
import { print, printJson, stopSignal, tell } from './process.ts';

/** A strategic merge patch cannot depend on what it is applied to. */
const BLIND_PATCH =
  "note: this patch replaces the pod's grace period and preStop sleep, even if they are longer, and the API server " +
  'refuses it if the container has any other preStop hook. Pass --workload FILE for a patch that keeps them.';

export function define(command: Command): void {
  addBudgetOptions(command).action(async (flags: BudgetFlags) => {
    refuseContradictions(flags);
    const signal = stopSignal();
    if (flags.output === 'observed-config') await printObservedConfig(flags, signal);
    else if (flags.configmap && flags.watch) await watch(flags, flags.configmap, signal);
    else await answerOnce(flags, signal);
  });
}

async function answerOnce(flags: BudgetFlags, signal: AbortSignal): Promise<void> {
  let connection: Promise<Client> | undefined;
  const cluster = () => (connection ??= connect(flags).then(({ client }) => client));
  const observation = asksCluster(flags) ? await fromCluster(cluster, signal) : await fromFile(flags);
  warnOf(observation);
  const answer = answerTo(await questionOf(flags, signal), observation);
  const { output, configmap, dryRun } = flags;
  if (output === 'json') printJson(answer);
  else if (output === 'text') print(answerAsText(answer));
  else if (answer.assumption) tell(`note: ${answer.assumption}`);
  // Settings that cannot work are not handed to anything that would apply them.
  if (answer.problem) throw new Error(answer.problem);
  if (output === 'patch') await printPatch(answer, flags);
  if (output === 'nomad') print(budgetAsNomad(answer));
  if (output === 'env') print(budgetAsVariables(answer));
  if (!configmap) return;
  const data = budgetAsEnvironment(answer);
  const outcome = await writeConfigMap(await cluster(), configmap, data, { signal, dryRun });
  tell(`ConfigMap ${keyOf(configmap)} ${dryRun && outcome !== 'unchanged' ? 'would be ' : ''}${outcome}`);
}

async function printPatch(answer: Answer, { workload, container }: BudgetFlags): Promise<void> {
  const { budgetAsPatch } = await import('../budget/patch.ts');
  if (workload === undefined) {
    tell(BLIND_PATCH);
    return print(budgetAsPatch(answer, { container: container ?? 'app' }));
  }
  const { patchTargetIn } = await import('../budget/workload.ts');
  const target = patchTargetIn(await read(workload), container);
  if (target.hasOwnHook && answer.delayMs > 0) {
    tell(
      `warning: ${harmless(target.container)} has a preStop hook of its own, so the patch keeps it and adds no ` +
        `sleep. Make that hook wait ${inSeconds(answer.delayMs)} before it does anything else.`,
    );
  }
  print(budgetAsPatch(answer, target));
}

async function watch(flags: BudgetFlags, name: ObjectName, signal: AbortSignal): Promise<void> {
  const { watchConfigMap } = await import('../budget/watch.ts');
  const { loggerFor } = await import('./logging.ts');
  const question = await questionOf(flags, signal);
  const observation = await fromFile(flags);
  warnOf(observation);
  const fixed = asksCluster(flags) ? undefined : answerTo(question, observation);
  if (fixed?.problem) throw new Error(fixed.problem);
  const answer = fixed ?? ((observed: Observation) => answerTo(question, observed));
  const { client } = await connect(flags);
  await watchConfigMap({ client, clock, log: loggerFor({ logLevel: 'info' }), name, answer }, signal);
}

/** As OpenShift's operator does, it keeps the existing values when it cannot see the cluster. */
async function printObservedConfig(flags: BudgetFlags, signal: AbortSignal): Promise<void> {
  const { existingConfigIn } = await import('../budget/files.ts');
  const existing = flags.existing === undefined ? undefined : existingConfigIn(await read(flags.existing));
  let observation: Observation | undefined;
  try {
    observation = asksCluster(flags)
      ? await observeOpenShift((await connect(flags)).client, signal)
      : await fromFile(flags);
  } catch (error) {
    printJson(existing?.config ?? {});
    const message = `the existing values are kept, because the look-up failed: ${messageOf(error)}`;
    throw new Error(message, { cause: error });
  }
  for (const complaint of existing?.complaints ?? []) {
    tell(`warning: ${harmless(complaint)}, so it is overwritten`);
  }
  warnOf(observation);
  printJson(observedConfig(answerTo({ platform: flags.platform, topology: flags.topology }, observation)));
}

const read = (file: string) => readSource(file, file === '-' ? process.stdin : undefined);

async function fromFile({ infrastructure }: BudgetFlags): Promise<Observation | undefined> {
  if (infrastructure === undefined) return undefined;
  const { infrastructureIn } = await import('../budget/files.ts');
  return infrastructureIn(await read(infrastructure));
}

async function fromCluster(cluster: () => Promise<Client>, signal: AbortSignal): Promise<Observation> {
  try {
    return await observeCluster(await cluster(), signal);
  } catch (error) {
    const message = `${messageOf(error)}\nTo get an answer without a cluster, pass --platform or --load-balancer.`;
    throw error instanceof UsageError ? new UsageError(message) : new Error(message, { cause: error });
  }
}

function warnOf(observation: Observation | undefined): void {
  if (observation?.warning) tell(`warning: ${harmless(observation.warning)}`);
}
