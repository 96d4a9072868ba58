import type { Budget } from './budget.ts';
import type { Allowance } from './view.ts';

interface Account {
  /** Of the budget, when the evictions below were sent. */
  version: string;
  spent: number;
  busy: boolean;
}

/**
 * Shares each budget's allowance between the drains of this process. A budget's pods are evicted one request at
 * a time, because the API server answers two that write its status at once by pausing one for half a second.
 */
export class Ledger {
  readonly #accounts = new Map<string, Account>();

  allowanceOf({ key, version, observed, allowed }: Budget): Allowance {
    const account = this.#accounts.get(key);
    const spent = account?.version === version ? account.spent : 0;
    return { left: observed ? allowed - spent : 0, busy: account?.busy ?? false };
  }

  /** Returns the function to call with the eviction's outcome. */
  claim({ key, version }: Budget): (evicted: boolean) => void {
    const held = this.#accounts.get(key);
    const account = { version, spent: held?.version === version ? held.spent : 0, busy: true };
    this.#accounts.set(key, account);
    return (evicted) => {
      account.busy = false;
      if (evicted) account.spent++;
    };
  }

  clear(): void {
    this.#accounts.clear();
  }
}
