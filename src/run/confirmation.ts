import type { Clock } from '../lib/time/clock.ts';
import { sleep } from '../lib/time/wait.ts';

/** HAProxy cannot call back, so it is asked: often at first, and less so behind a long request. */
const POLL_MS = { first: 10, longest: 250 };

/**
 * Waits for a balancer to say that a service is out, for as long as it keeps answering. Once it has
 * not answered for `silenceMs`, the service is taken to be out. `isOut` must settle by itself.
 */
export function waitForConfirmation(
  clock: Clock,
  isOut: () => Promise<boolean>,
  silenceMs: number,
  signal: AbortSignal,
): Promise<void> {
  let cancel = () => {};
  return new Promise<void>((resolve, reject) => {
    const heard = () => {
      cancel();
      cancel = clock.after(silenceMs, resolve);
    };
    const poll = async () => {
      const since = clock.monotonic();
      for (;;) {
        const out = await isOut().catch(() => undefined);
        signal.throwIfAborted();
        if (out) return;
        if (out === false) heard();
        const waitedMs = clock.monotonic() - since;
        await sleep(clock, Math.min(POLL_MS.first + waitedMs / 20, POLL_MS.longest), signal);
      }
    };
    heard();
    poll()
      .finally(() => cancel())
      .then(resolve, reject);
  });
}
