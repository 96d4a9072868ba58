import { connect, type NetConnectOpts } from 'node:net';
import type { EntryOf } from '../schema.ts';
import type { Balancer } from './balancer.ts';

/** Far more than `show stat` gives for a backend of ten thousand servers. */
const LONGEST_ANSWER = 32 * 2 ** 20;

/**
 * A server in HAProxy, through the runtime API. It leaves in two steps. `drain` spares requests in flight,
 * which `maint` cuts under `on-marked-down shutdown-sessions`; but only `maint` turns sticky clients away.
 */
export function haproxyBalancer({ socket, server }: EntryOf<'haproxy'>): Balancer {
  const [backend, name] = server.split('/');
  let sessionsAtDrain: string | undefined;

  async function setState(state: 'ready' | 'drain' | 'maint', signal: AbortSignal): Promise<void> {
    const answer = await ask(socket, `set server ${server} state ${state}`, signal);
    if (answer !== '') throw refusal(answer);
  }

  async function stat(signal: AbortSignal): Promise<(column: string) => string | undefined> {
    const answer = await ask(socket, `show stat ${backend} 4 -1`, signal);
    const [header = '', ...rows] = answer.split('\n');
    if (!header.startsWith('# pxname,')) throw refusal(answer);
    const cells = rows.find((row) => row.startsWith(`${backend},${name},`))?.split(',');
    if (!cells) throw refusal('No such server.');
    const columns = header.split(',');
    return (column) => cells[columns.indexOf(column)];
  }

  return {
    register: (signal) => setState('ready', signal),
    async withdraw(signal) {
      sessionsAtDrain = undefined;
      // Somebody else has taken it out already, and `drain` would let sticky clients back in.
      if ((await stat(signal))('status') !== 'MAINT') await setState('drain', signal);
    },
    async isOut(signal) {
      let cell = await stat(signal);
      const idle = () => cell('scur') === '0' && cell('qcur') === '0';
      sessionsAtDrain ??= cell('stot');
      // Sessions that still come are sticky, or HAProxy was restarted and has forgotten the drain.
      if (cell('status') !== 'MAINT' && (idle() || cell('stot') !== sessionsAtDrain)) {
        await setState('maint', signal);
        cell = await stat(signal);
      }
      return cell('status')?.startsWith('MAINT') === true && idle();
    },
    deregister: (signal) => setState('maint', signal),
  };
}

function refusal(answer: string): Error {
  const [reason = ''] = answer.slice(0, 200).split('\n');
  const advice = reason.startsWith('Permission denied')
    ? ' (give its stats socket "level admin")'
    : reason.startsWith('No such')
      ? ' (check BACKEND/NAME against its configuration)'
      : '';
  return new Error(`HAProxy answered ${JSON.stringify(reason)}${advice}`);
}

async function ask(socket: string, command: string, signal: AbortSignal): Promise<string> {
  const connection = connect({ ...addressOf(socket), signal }).setEncoding('utf8');
  connection.write(`${command}\n`);
  let answer = '';
  for await (const text of connection as AsyncIterable<string>) {
    answer += text;
    if (answer.length > LONGEST_ANSWER) throw new Error(`${socket} does not answer as HAProxy does`);
  }
  // Even success is answered with an empty line.
  if (answer === '') throw new Error(`${socket} closed the connection without an answer`);
  return answer.trim();
}

function addressOf(socket: string): NetConnectOpts {
  const [, host, port] = /^\[?([^/\]]+)\]?:(\d+)$/.exec(socket) ?? [];
  return host === undefined ? { path: socket } : { host, port: Number(port) };
}
