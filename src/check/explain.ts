import { UsageError } from '../lib/errors/errors.ts';
import { nearest } from '../lib/input/nearest.ts';
import type { CheckedWorkload } from './inventory.ts';

const MOST_NAMED = 8;

/** The workloads with this name. `Deployment/shop/web` is also found as `web`, `shop/web` or `deployment/web`. */
export function workloadsNamed(wanted: string, workloads: CheckedWorkload[]): CheckedWorkload[] {
  const words = wanted.toLowerCase().split('/');
  const found = workloads.filter(({ object, file }) => {
    const parts = object.toLowerCase().split('/');
    // A job's name stands for all of its groups.
    const ends = parts.at(-1) === words.at(-1) || (parts[0] === 'job' && parts[1] === words.at(-1));
    return (ends && words.every((word) => parts.includes(word))) || (parts[0] === 'group' && file === wanted);
  });
  if (found.length > 0) return found;
  const names = workloads.map(({ object }) => object);
  const meant = nearest(
    words.at(-1) ?? '',
    names.map((name) => name.slice(name.lastIndexOf('/') + 1)),
  );
  const choices = `choose from ${names.slice(0, MOST_NAMED).join(', ')}${names.length > MOST_NAMED ? ', ...' : ''}`;
  const otherwise = names.length > 0 ? choices : 'the input has none';
  const fix = meant ? `did you mean ${meant}?` : otherwise;
  throw new UsageError(`--explain: no workload is called ${JSON.stringify(wanted)}: ${fix}`);
}
