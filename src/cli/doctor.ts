import { Help, type Command } from 'commander';
import { withCloud } from '../agent/detect-cloud.ts';
import { settingsFrom, type AgentSettings } from '../agent/settings.ts';
import { createAws } from '../clouds/aws/api/client.ts';
import { readIdentity } from '../clouds/aws/api/identity.ts';
import { MetadataClient } from '../clouds/aws/api/metadata.ts';
import { parseQueueUrl, regionFor } from '../clouds/aws/api/queue-url.ts';
import { diagnose, diagnoseGuard, type Diagnosis, type DoctorDeps } from '../doctor/doctor.ts';
import { drawDiagnosis } from '../doctor/report.ts';
import type { Cluster } from '../doctor/setup.ts';
import { UsageError } from '../lib/errors/errors.ts';
import { systemClock as clock } from '../lib/time/clock.ts';
import { MINUTE } from '../lib/time/duration.ts';
import { withTimeout } from '../lib/time/wait.ts';
import { painter } from '../lib/timeline/terminal.ts';
import { askScheduler } from './agent/ask-scheduler.ts';
import { reachMetadataCloud } from './agent/metadata-cloud.ts';
import { addAgentOptions } from './agent/options.ts';
import { connect } from './kubernetes.ts';
import { loggerFor } from './logging.ts';
import type { NomadOptions } from '../hosts/nomad/open.ts';
import { outputOption, parsedBy } from './options.ts';
import { print, printJson, stopSignal } from './process.ts';
import { screenOf } from './report.ts';

interface DoctorFlags {
  output: 'text' | 'json';
  guard?: boolean;
  serviceAccount?: Cluster['serviceAccount'];
}

const AGENT_OPTIONS_HELP = `
It also takes all the options and variables of the agent (see lastcall agent --help).
Give it the same ones as the agent, as in: lastcall doctor --queue-url URL`;

export function define(command: Command): void {
  command
    .usage('[options] [options of the agent] [-- command...]')
    .option(
      '--service-account <namespace/name>',
      "check this service account's RBAC, not that of the current login",
      parsedBy(parseServiceAccount),
    )
    .option('--guard', 'check only the guard, which needs none of the options of the agent')
    .addOption(outputOption())
    .addHelpText('after', AGENT_OPTIONS_HELP);
  const readArguments = addAgentOptions(command);
  // Hidden options would not be suggested for a typing mistake, so their groups are left out of the help instead.
  command.configureHelp({
    ...command.configureHelp(),
    groupItems: (options, visible, groupOf) => {
      const groups = new Help().groupItems(options, visible, groupOf);
      return new Map([...groups].filter(([heading]) => heading === 'Options:'));
    },
    padWidth: () => '--service-account <namespace/name>'.length,
  });
  command.action(async (flags: DoctorFlags) => {
    const agentArguments = readArguments(process.env);
    const signal = stopSignal();
    if (flags.guard) {
      const { kubeconfig, context } = agentArguments.values;
      const { client } = await connect({ kubeconfig, context, dryRun: true });
      return report(await diagnoseGuard(client, clock, signal), flags);
    }
    const settings = await withCloud(
      settingsFrom(agentArguments, process.env),
      { clock, askScheduler },
      signal,
    );
    return report(await diagnose(settings, depsOf(settings, flags, signal), signal), flags);
  });
}

function report(diagnosis: Diagnosis, { output }: DoctorFlags): void {
  if (output === 'json') printJson(diagnosis);
  else print(drawDiagnosis(diagnosis, painter(screenOf(process.stdout).color)));
  if (diagnosis.findings.some(({ severity }) => severity === 'error')) process.exitCode = 1;
}

function depsOf(settings: AgentSettings, { serviceAccount }: DoctorFlags, signal: AbortSignal): DoctorDeps {
  const { mode, aws, kubernetes, self } = settings;
  const queue = mode.source === 'queue' ? parseQueueUrl(mode.queueUrl) : undefined;
  const region = queue ? regionFor(queue, aws.region) : aws.region;
  const log = loggerFor({ logLevel: 'warn', jsonLogging: settings.log.json });
  return {
    clock,
    queue,
    env: process.env,
    aws: (ownRegion = '') => createAws({ clock, region: region ?? ownRegion, endpoint: aws.endpoint }),
    async cluster() {
      const { client, namespace } = await connect({ ...kubernetes, dryRun: true });
      return { client, namespace: self.namespace ?? serviceAccount?.namespace ?? namespace, serviceAccount };
    },
    identity: () => readIdentity(new MetadataClient({ clock, url: settings.metadata.url }), signal),
    metadataCloud: () => reachMetadataCloud(settings, { log }, signal),
    nomadInstances: (own) =>
      withTimeout(clock, MINUTE, signal, (bound) => readNomadInstances(settings, { log, own }, bound)),
  };
}

async function readNomadInstances(
  { mode }: AgentSettings,
  options: Pick<NomadOptions, 'log' | 'own'>,
  signal: AbortSignal,
): Promise<string[]> {
  if (mode.host !== 'nomad') return [];
  const { openNomadHost } = await import('../hosts/nomad/open.ts');
  const host = await openNomadHost({ address: mode.nomadAddress, clock, ...options }, signal);
  await host.watch(() => {}, signal);
  return [...host.nodes()].map(({ instanceId }) => instanceId);
}

function parseServiceAccount(text: string): Cluster['serviceAccount'] {
  const [, namespace, name] = /^([^/:\s]+)[/:]([^/:\s]+)$/.exec(text) ?? [];
  if (!namespace || !name) throw new UsageError('write it like kube-system/lastcall');
  return { namespace, name };
}
