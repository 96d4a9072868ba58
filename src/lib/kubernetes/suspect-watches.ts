import { childScope, TimeoutError } from '../time/wait.ts';
import type { Api, WatchListener } from './api.ts';

/**
 * A request that gets no answer is often the first sign of a lost connection, on which a watch would only seem
 * quiet. So this fails each watch that has been silent since such a request was sent, to have it opened again.
 */
export function endingSuspectWatches(api: Api): Api {
  /** For each open watch, how many requests had been sent when it was last heard from. */
  const watches = new Map<AbortController, number>();
  let sent = 0;
  return {
    request(request, options) {
      const number = ++sent;
      const reply = api.request(request, options);
      reply.catch((error: unknown) => {
        // A caller's own limit can be too short to say anything about the connection.
        if (!(error instanceof TimeoutError) || options.signal.aborted) return;
        for (const [watch, heardAfter] of watches) if (heardAfter < number) watch.abort(error);
      });
      return reply;
    },
    async watch(request, listener, signal) {
      const scope = childScope(signal);
      const hear = () => scope.signal.aborted || watches.set(scope, sent);
      const hearing: WatchListener = {
        onOpen() {
          hear();
          listener.onOpen();
        },
        onEvent(event) {
          hear();
          listener.onEvent(event);
        },
      };
      try {
        await api.watch(request, hearing, scope.signal);
      } finally {
        watches.delete(scope);
        scope.abort();
      }
    },
  };
}
