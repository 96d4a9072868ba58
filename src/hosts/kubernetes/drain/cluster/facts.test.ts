import { expect, test } from 'vitest';
import { claimOf } from './facts.ts';

test.each([
  ['ReadWriteOnce', false],
  ['ReadWriteOncePod', false],
  ['ReadWriteOnce,ReadOnlyMany', false],
  ['ReadOnlyMany', true],
  ['ReadWriteOnce,ReadWriteMany', true],
])('whether a second node can mount a claim of %s: %s', (modes, shareable) => {
  const claim = { metadata: { name: 'data' }, spec: { accessModes: modes.split(',') } };
  expect(claimOf(claim).shareable).toBe(shareable);
});
