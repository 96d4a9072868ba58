import type { Role } from '../core/cloud.ts';
import type { Coordinator } from '../core/coordinator.ts';
import type { TerminationView } from '../core/events.ts';

/** The agent as probes and metrics see it. They answer from the start, before there is a coordinator. */
export class AgentState {
  coordinator: Coordinator | undefined;
  leadership: { readonly joined: boolean } | undefined;
  readonly #readsNoNotices: boolean;

  /** A dry run with a queue reads no notices, so it counts as a standby. */
  constructor({ readsNoNotices }: { readsNoNotices: boolean }) {
    this.#readsNoNotices = readsNoNotices;
  }

  get ready(): boolean {
    return this.coordinator?.ready === true && this.leadership?.joined !== false;
  }

  get role(): Role {
    return this.coordinator === undefined || this.#readsNoNotices ? 'standby' : this.coordinator.role;
  }

  get managedNodes(): number {
    if (!this.coordinator) return 0;
    const { cloud, host } = this.coordinator.context;
    return cloud.managedNodes ?? [...host.nodes()].length;
  }

  get groups(): readonly string[] {
    return this.coordinator?.context.cloud.groups ?? [];
  }

  views(): TerminationView[] {
    return this.coordinator?.views() ?? [];
  }
}
