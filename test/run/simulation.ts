import { groupOf } from '../../src/run/group.ts';
import { statusAfter } from '../../src/run/process-group.ts';
import { groupFileSchema } from '../../src/run/schema.ts';
import { Supervisor } from '../../src/run/supervisor.ts';
import { FakeClock } from '../support/fake-clock.ts';
import { groupFileOf } from './nomad-cases.ts';

/** Time zero of a scene, long after start-up. */
const TRIGGER_MS = 100_000;

/**
 * The real supervisor on a fake clock, with tasks that behave as a row says. `service: true` is a balancer
 * that answers at once; an object is the service's entry, whose `calls` replace the balancer's.
 */
export function simulate(scene, { probePort = async () => {} } = {}) {
  const clock = new FakeClock();
  const events = [];
  const warnings = [];
  const now = () => (clock.monotonic() - TRIGGER_MS) / 1000;
  const note = (event) => void events.push([event, now()]);
  const calls = {};
  const serviceFor = (owner, service) => {
    const { calls: own, ...entry } = service === true ? {} : service;
    calls[owner] = own;
    return entry.provider ? entry : { provider: 'consul', name: owner, ...entry };
  };
  const group = groupOf(
    groupFileSchema.parse(groupFileOf(scene, { serviceFor, commandFor: (name) => [name] })),
  );
  const balancers = new Map(
    [{ ...group, name: 'group' }, ...group.tasks].flatMap(({ name, services }) =>
      services.map((service) => [
        service,
        {
          register: async () => note(`${name} registered`),
          withdraw: async () => note(`${name} service`),
          ...calls[name]?.({ clock, note, now }),
        },
      ]),
    ),
  );

  function launch({ name }) {
    const { takes = 0, ignores, ends, runs, status = 0 } = scene.tasks[name];
    let ended = false;
    let end;
    const exited = new Promise((resolve) => {
      end = (code) => {
        ended = true;
        resolve({ status: code, description: `exited with status ${code}` });
      };
    });
    note(`${name} started`);
    const lifeSeconds = runs ?? ends - now();
    if (lifeSeconds >= 0) clock.after(lifeSeconds * 1000, () => end(status));
    const signal = (signalName) => {
      if (ended) return false;
      if (signalName === 'SIGKILL') end(137);
      else if (signalName === 'SIGHUP') note(`${name} got SIGHUP`);
      else {
        note(`${name} signalled`);
        if (!ignores) clock.after(takes * 1000, () => end(statusAfter(signalName)));
      }
      return true;
    };
    return {
      pid: 1,
      exited,
      gone: exited.then(() => {}),
      signal,
      signalFirst: signal,
      signalInTurn: signal,
      isShell: () => false,
    };
  }

  const log = { info: () => {}, warn: (message) => warnings.push(message) };
  const supervisor = new Supervisor(group, balancers, { clock, log, launch, probePort });
  const at = (seconds, action) => clock.after(TRIGGER_MS + seconds * 1000 - clock.monotonic(), action);
  return {
    group,
    clock,
    now,
    stopAt: (...times) => times.forEach((time) => at(time, () => supervisor.requestStop('SIGTERM'))),
    signalAt: (time, signal) => at(time, () => supervisor.pass(signal)),
    /** Plays until the group has ended, or for that long. `times` has each event since just before time zero. */
    async play(limitSeconds = 10_000) {
      let result;
      void supervisor.run('test').then((value) => {
        note('complete');
        result = value;
      });
      while (await clock.fireNext(result ? 0 : (limitSeconds - now()) * 1000));
      const times = Object.fromEntries(events.filter(([, time]) => time >= -1));
      return { ...result, events, times, warnings };
    },
  };
}
