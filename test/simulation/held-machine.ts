import { expect } from 'vitest';
import { HOUR, SECOND } from '../../src/lib/time/duration.ts';
import { createWorld } from './world.ts';

const scaleIn = (cloud, id) => cloud.groups.scaleIn(id);

/** One machine with one pod, beside a node that stays. */
export async function heldMachine({ hook, app, budget, policy, group, begin = scaleIn }) {
  const world = createWorld();
  world.cloud.groups.add({
    name: 'workers',
    hooks: [{ name: 'drain', target: 'queue', timeoutMs: 300 * SECOND, ...hook }],
    ...group,
  });
  const [machine] = [world.addMachine(), world.addMachine()];
  const workload = { name: 'app', kind: 'ReplicaSet', graceMs: 30 * SECOND, exitMs: 20 * SECOND, ...app };
  const pod = world.cluster.addPod(workload, machine.node);
  if (budget !== undefined) world.cluster.setBudget(workload, budget);
  const agent = world.startAgent('a', policy);
  await world.clock.advance(10 * SECOND);
  begin(world.cloud, machine.id);
  const ended = async (limitMs = HOUR) => {
    await world.runUntil(() => world.actionOf(machine)?.outcome, limitMs);
    const action = world.actionOf(machine);
    return {
      ...action,
      heldMs: action.endedAt - action.startedAt,
      sigtermMs: pod.sigtermAt - action.startedAt,
    };
  };
  const cordoned = () => world.cluster.api.get('nodes', machine.node).spec.unschedulable === true;
  const restart = () => {
    world.agents.at(-1).kill();
    world.startAgent('a', policy);
  };
  return { ...world, machine, pod, agent, ended, cordoned, restart };
}

export const expectAbout = (actualMs, expectedMs) =>
  expect(Math.abs(actualMs - expectedMs)).toBeLessThan(SECOND);
