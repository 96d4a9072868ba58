import type { Command } from 'commander';

interface CommandEntry {
  name: string;
  summary: string;
  /** Only the command that was asked for is loaded. `define` adds its options and its action. */
  load: () => Promise<{ define(command: Command): void }>;
}

export const COMMANDS: CommandEntry[] = [];
