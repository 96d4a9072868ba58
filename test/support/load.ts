import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from './processes.ts';

/**
 * Keep-alive clients that POST one request after another and never retry. The load ends at `stop()`,
 * and by itself after `maxRequests` or `maxMs`, which then counts as a failure.
 */
export function startLoad(
  url,
  { clients = 8, pauseMs = 10, headers = {}, maxRequests = 200_000, maxMs = 300_000 } = {},
) {
  const agent = new Agent({ keepAlive: true });
  const end = performance.now() + maxMs;
  /** `answers` counts the successful replies by their body; `failures` says why each other one failed. */
  const result = { sent: 0, ok: 0, failures: [], answers: {} };
  let stopping = false;

  async function client() {
    while (!stopping) {
      if (result.sent >= maxRequests || performance.now() > end) {
        result.failures.push('the load reached its limit before it was stopped');
        return;
      }
      result.sent++;
      try {
        const { status, body } = await post(url, { agent, headers });
        if (status !== 200) throw new Error(`HTTP ${status}`);
        result.ok++;
        result.answers[body] = (result.answers[body] ?? 0) + 1;
      } catch (error) {
        result.failures.push(error.code ?? error.message);
      }
      await sleep(pauseMs);
    }
  }

  const running = Array.from({ length: clients }, client);
  return {
    result,
    /** Waits until that many more requests have succeeded. */
    served(count) {
      const wanted = result.ok + count;
      return until(() => result.ok >= wanted, { what: () => `${count} more answers` });
    },
    /** Lets the requests in flight end, and gives the result. */
    async stop() {
      stopping = true;
      await Promise.all(running);
      agent.destroy();
      return result;
    },
  };
}

/** One POST. Resolves to `{ status, headers, body }`. */
export function post(url, options = {}) {
  return new Promise((resolve, reject) => {
    const outgoing = request(url, { method: 'POST', timeout: 60_000, agent: false, ...options }, (reply) => {
      text(reply).then((body) => resolve({ status: reply.statusCode, headers: reply.headers, body }), reject);
    });
    outgoing.on('timeout', () => outgoing.destroy(new Error('no answer'))).on('error', reject);
    outgoing.end('order=1');
  });
}
