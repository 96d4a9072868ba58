import type { Balancer } from './balancers/balancer.ts';
import type { Clock } from '../lib/time/clock.ts';
import type { ProcessGroup } from './process-group.ts';
import type { Service } from './service.ts';

export interface ProviderContext {
  clock: Clock;
  env: NodeJS.ProcessEnv;
  launch: (name: string, command: string[]) => ProcessGroup;
}

/** Loads a provider's code and checks its settings. It contacts nothing. */
export async function openBalancer({ name, entry }: Service, context: ProviderContext): Promise<Balancer> {
  switch (entry.provider) {
    case 'consul': {
      const { consulBalancer } = await import('./balancers/consul.ts');
      const { openConsulAgent } = await import('./balancers/consul-agent.ts');
      return consulBalancer(await openConsulAgent(entry.agent, context.env), entry);
    }
    case 'haproxy':
      return (await import('./balancers/haproxy.ts')).haproxyBalancer(entry);
    case 'aws-target-group':
      return (await import('./balancers/aws-target.ts')).awsTargetBalancer(entry, context.clock, context.env);
    case 'readiness':
      return (await import('./balancers/readiness.ts')).openReadiness(entry);
    case 'exec':
      return (await import('./balancers/exec.ts')).execBalancer(entry, (command) =>
        context.launch(name, command),
      );
  }
}
