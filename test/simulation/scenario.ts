// A scenario is plain data, made from a seed, so that it can be played twice. Its times count from the start.
// These are the parts that are the same on every cloud.
import { HOUR, MINUTE, SECOND } from '../../src/lib/time/duration.ts';

/** Machines get their notices within this time. */
export const NOTICES_MS = MINUTE;
/** Maintenance that is hours away is called off at this time. */
export const CALLED_OFF_MS = 7 * MINUTE;

export const THEMES = ['wave', 'wave', 'wave', 'spot', 'mixed', 'mixed', 'mixed', 'maintenance', 'distant'];

/** The notices that a machine may get, by what is going on in the cluster. */
const NOTICES_BY_THEME = {
  wave: [['scaleIn']],
  spot: [['spot']],
  mixed: [['scaleIn'], ['scaleIn'], ['spot'], ['scaleIn', 'spot'], ['failure'], ['reboot', 'scaleIn']],
  maintenance: [['reboot']],
  distant: [['distantReboot']],
};

/** For each machine, what happens to it. One always stays: a group with no node is not known to be this cluster's. */
export function planMachines({ pick, chance, between }, theme) {
  const waveAtMs = theme === 'wave' || chance(0.3) ? between(SECOND, 10 * SECOND) : undefined;
  const plan = (kind, index) => {
    const atMs = index === 0 && waveAtMs ? waveAtMs + between(0, 200) : between(SECOND, NOTICES_MS);
    if (kind === 'failure') return { kind, atMs, replacedMs: between(20 * SECOND, 40 * SECOND) };
    if (kind === 'distantReboot')
      return {
        kind: 'maintenance',
        atMs,
        inMs: between(12 * HOUR, 22 * HOUR),
        cancelledMs: CALLED_OFF_MS - atMs,
      };
    if (kind !== 'reboot') return { kind, atMs };
    const cancelledMs = chance(0.25) ? between(SECOND, MINUTE) : undefined;
    return { kind: 'maintenance', atMs, inMs: between(90 * SECOND, 4 * MINUTE), cancelledMs };
  };
  const going = Array.from({ length: pick([1, 2, 2, 3, 3, 4]) }, () =>
    pick(NOTICES_BY_THEME[theme]).map(plan),
  );
  return [[], ...(chance(0.3) ? [[]] : []), ...going];
}

/** When a machine with room for everything joins. */
export function planRoom({ chance, between }, always) {
  return always || chance(0.4) ? between(20 * SECOND, 3 * MINUTE) : undefined;
}

/** A pod that names its node passes the scheduler by, and so lands on a cordoned node too. */
export function planLatePod({ chance, between }, machines) {
  return chance(0.3) ? { atMs: between(SECOND, 2 * MINUTE), machine: between(0, machines - 1) } : undefined;
}

export function planFault({ pick, between, random }, agents) {
  const kind = pick([
    'cloud',
    'cloud',
    'kubernetes',
    'kubernetes',
    'killed',
    'killed',
    'compacted',
    'stepped',
  ]);
  return {
    kind,
    agent: between(0, agents - 1),
    atMs: between(SECOND, 2 * MINUTE),
    lastsMs: between(0, pick([5, 30, 90]) * SECOND),
    how:
      kind === 'stepped' ? (random() - 0.5) * 2 * SECOND : pick(['refused', 'silent', 'flaky', 'throttled']),
  };
}
