import type { EntryOf } from '../schema.ts';
import type { Balancer } from './balancer.ts';
import type { ProcessGroup } from '../process-group.ts';

/** Any balancer, by way of the user's own commands. A command that fails is run again. */
export function execBalancer(
  commands: EntryOf<'exec'>,
  launch: (command: string[]) => ProcessGroup,
): Balancer {
  let latest: ProcessGroup | undefined;

  async function run(command: string[], signal: AbortSignal): Promise<void> {
    const processes = (latest = launch(command));
    // The signal also aborts when the call ends, which clears away what the command left running.
    signal.addEventListener('abort', () => processes.signal('SIGKILL'), { once: true });
    const { status, description } = await processes.exited;
    if (status !== 0) throw new Error(`${command[0]} ${description}`);
  }

  return {
    register: async (signal) => commands.register && run(commands.register, signal),
    withdraw: (signal) => run(commands.withdraw, signal),
    close: async () => latest?.gone,
  };
}
