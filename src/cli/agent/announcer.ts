import { Announcer } from '../../announce/announcer.ts';
import { Health, type AgentView } from '../../announce/health.ts';
import type { Webhook } from '../../announce/webhook.ts';
import type { Client } from '../../lib/kubernetes/client.ts';
import type { Logger } from '../../lib/telemetry/logger.ts';
import { systemClock as clock } from '../../lib/time/clock.ts';
import type { AgentSettings } from '../../agent/settings.ts';

/** Checks the webhook's template and serves probes and metrics. What is switched off is never loaded. */
export async function openAnnouncer(
  settings: AgentSettings,
  agent: AgentView,
  log: Logger,
  signal: AbortSignal,
): Promise<Announcer> {
  const health = new Health(clock, agent);
  const metrics = settings.metrics && { ...settings.metrics, ...(await openMetrics(agent, health)) };
  const onSettled = (delivered: boolean) => metrics?.own.onWebhook(delivered);
  let webhook: Webhook | undefined;
  if (settings.webhook) {
    const { openWebhook } = await import('../../announce/webhook.ts');
    webhook = await openWebhook({ ...settings.webhook, clock, log, env: process.env, onSettled });
  }
  const probes = settings.probes && {
    port: settings.probes.port,
    livenessPath: settings.probes.path,
    live: () => health.live,
    ready: () => health.ready,
  };
  if (metrics || probes) {
    const { serveTelemetry } = await import('../../lib/telemetry/server.ts');
    await serveTelemetry({ metrics, probes }, signal);
  }
  return new Announcer({
    clock,
    agent,
    health,
    metrics,
    policy: settings.policy,
    ownNode: settings.self.nodeName,
    webhook: settings.dryRun ? undefined : webhook,
  });
}

async function openMetrics(agent: AgentView, health: Health) {
  const { createRegistry } = await import('../../lib/telemetry/metrics.ts');
  const { AgentMetrics } = await import('../../announce/metrics.ts');
  const { NthMetrics } = await import('../../compat/nth/metrics.ts');
  const registry = createRegistry(clock.now());
  return {
    registry,
    own: new AgentMetrics(registry, clock, agent, health),
    nth: new NthMetrics(registry, agent),
  };
}

export async function openEvents(
  { events, dryRun, self, cloud }: AgentSettings,
  client: Client | undefined,
  log: Logger,
): Promise<Announcer['events']> {
  if (!events || !client || dryRun) return undefined;
  const { KubernetesEvents } = await import('../../announce/kubernetes-events.ts');
  const component = cloud === 'aws' ? undefined : 'lastcall';
  return new KubernetesEvents({ ...events, component, client, clock, log, host: self.nodeName });
}
