import type { Logger } from '../../lib/telemetry/logger.ts';
import type { Drain, DrainProgress, DrainRequest, Host, HostNode, NodeUpdate } from '../../core/host.ts';
import { recordIn } from '../../core/record.ts';
import { messageOf } from '../../lib/errors/errors.ts';
import { bootTime } from '../../lib/time/boot-time.ts';
import type { Clock } from '../../lib/time/clock.ts';
import { spawnGroup } from '../../run/process-group.ts';
import { CommandDrain } from './drain.ts';
import type { RecordFile } from './record-file.ts';

export interface CommandHostOptions {
  clock: Clock;
  log: Logger;
  /** This machine. */
  instanceId: string;
  name: string;
  /** The program and its arguments. No shell reads them. */
  command: readonly string[];
  /** A shell command that starts again what `command` stopped, if the machine stays after all. */
  undoCommand?: string;
  /** Holds the record from when the command starts until it is undone. */
  recordFile?: RecordFile;
  /** The command's environment, to which the facts of the notice are added. */
  env: NodeJS.ProcessEnv;
}

const ALREADY_DRAINED: DrainProgress = {
  state: 'drained',
  phase: 'stop',
  blockers: [],
  moving: false,
  stopped: 1,
  forced: 0,
};

/** A plain VM: one node, which a command empties. */
export class CommandHost implements Host {
  readonly drainsEarly = false;
  readonly #options: CommandHostOptions;
  #record: string | undefined;
  #reasons: NodeUpdate['reasons'] = [];
  #latest: CommandDrain | undefined;
  /** This agent or an earlier one has started the command, and nothing has undone it. */
  #needsUndo: boolean;
  /** An earlier agent ran the command to its end, and nothing has run since. */
  #drainedBeforeRestart: boolean;
  #onChange: ((instanceId: string) => void) | undefined;

  constructor(options: CommandHostOptions) {
    this.#options = options;
    this.#record = options.recordFile?.read(bootTime(options.clock));
    this.#needsUndo = this.#record !== undefined;
    this.#drainedBeforeRestart = recordIn(this.#record)?.outcome === 'drained';
  }

  async watch(onChange: (instanceId: string) => void, signal: AbortSignal): Promise<void> {
    this.#onChange = (instanceId) => {
      if (!signal.aborted) onChange(instanceId);
    };
  }

  nodes(): [HostNode] {
    const { name, instanceId } = this.#options;
    return [{ name, instanceId, ready: true, labels: {}, record: this.#record }];
  }

  node(instanceId: string): HostNode | undefined {
    return this.nodes().find((node) => node.instanceId === instanceId);
  }

  async lookUp(instanceId: string): Promise<HostNode | undefined> {
    return this.node(instanceId);
  }

  async store(_node: HostNode, { merge, reasons }: NodeUpdate): Promise<boolean> {
    this.#reasons = reasons;
    this.#keep(merge(this.#record));
    return false;
  }

  drain({ instanceId }: HostNode, request: DrainRequest): Drain {
    if (this.#latest?.undisturbed) return this.#latest.serve(request);
    // The notice may have been called off while no agent ran, and somebody may have started the service since.
    if (this.#drainedBeforeRestart && !request.terms.machineGoing)
      return { revise: () => {}, progress: () => ALREADY_DRAINED };
    this.#drainedBeforeRestart = false;
    this.#needsUndo = true;
    this.#save();
    const { clock, command, env } = this.#options;
    const { deadline } = request.terms;
    const facts = {
      LASTCALL_INSTANCE_ID: instanceId,
      LASTCALL_NOTICE: [...new Set(this.#reasons.map(({ kind }) => kind))].join(','),
      LASTCALL_DEADLINE: deadline === undefined ? undefined : new Date(deadline).toISOString(),
      LASTCALL_SECONDS_LEFT:
        deadline === undefined ? undefined : String(Math.max(Math.floor((deadline - clock.now()) / 1000), 0)),
    };
    this.#latest = new CommandDrain(clock, { command, env: { ...env, ...facts }, output: 'inherit' });
    return this.#latest.serve(request);
  }

  async restore(_node: HostNode, signal: AbortSignal): Promise<void> {
    const { log, undoCommand } = this.#options;
    this.#drainedBeforeRestart = false;
    if (this.#needsUndo && undoCommand !== undefined) await this.#undo(undoCommand, signal);
    else if (this.#needsUndo) {
      log.warn(
        'the machine stays after all, but the stop command has already run: start the service again by hand, or pass --undo-command next time',
      );
    }
    this.#latest = undefined;
    this.#keep(undefined);
    this.#needsUndo = false;
  }

  async #undo(line: string, signal: AbortSignal): Promise<void> {
    const { clock, instanceId, env } = this.#options;
    // Otherwise a stop that is still under way could follow the start.
    await this.#latest?.exited;
    signal.throwIfAborted();
    const launch = { command: ['/bin/sh', '-c', line], env: { ...env, LASTCALL_INSTANCE_ID: instanceId } };
    const group = spawnGroup(clock, { ...launch, output: 'inherit' });
    const interrupt = () => group.signal('SIGTERM');
    signal.addEventListener('abort', interrupt);
    const { status, description } = await group.exited;
    signal.removeEventListener('abort', interrupt);
    // A new notice may have started the command again, and that run is not undone.
    signal.throwIfAborted();
    if (status !== 0) throw new Error(`--undo-command ${description}`);
  }

  #keep(record: string | undefined): void {
    if (record === this.#record) return;
    this.#record = record;
    if (this.#needsUndo) this.#save();
    this.#onChange?.(this.#options.instanceId);
  }

  /** A full disk must not keep the service from being stopped. */
  #save(): void {
    try {
      this.#options.recordFile?.write(this.#record);
    } catch (error) {
      this.#options.log.warn(`cannot store the record, so a restart would lose it: ${messageOf(error)}`);
    }
  }
}
