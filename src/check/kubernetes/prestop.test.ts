import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hookOf } from './prestop.ts';

const sh = (script, env?) => hookOf(['/bin/sh', '-c', script], env);

describe('a preStop command', () => {
  test.each([
    [['sleep', '30'], 30],
    [['/usr/bin/sleep', '1m', '0.5s'], 60.5],
    [['/bin/busybox', 'sleep', '5'], 5],
    [['env', 'A=1', 'bash', '-euc', '--', 'exec sleep 7'], 7],
    [['sh', '-c', `bash -c 'sleep "4"'`], 4],
    [['sleep', 'infinity'], Infinity],
  ])('%j is a sleep and nothing more', (argv, seconds) => {
    expect(hookOf(argv)).toEqual({
      sleepMs: seconds * 1000,
      laterSleepMs: 0,
      openEnded: false,
      delayUnknown: false,
    });
  });

  test.each([
    ['sleep 5; sleep 10 && sleep 1', 16],
    ['#!/bin/sh\r\n# sleep 99\r\nsleep 5 # sleep 99\r\n', 5],
    ['touch /tmp/drain &&\n  sleep 20 >/dev/null 2>&1', 20],
    ['echo "sleep 99; sleep 99"; sleep \\\n 3', 3],
    ['sleep 2; exit 0; sleep 99', 2],
    ['sleep 15; nginx -s quit', 15],
    ['sleep $WAIT; sleep "${WAIT}s"; sleep ${WAIT:-1}', 36],
  ])('%j sleeps %d s', (script, seconds) => {
    expect(sh(script, { WAIT: '12' })).toMatchObject({ sleepMs: seconds * 1000, openEnded: false });
  });

  test.each([
    ['while curl -s localhost; do sleep 99; done', 0],
    ['if [ -f x ]; then sleep 99; else sleep 98; fi; sleep 4', 4],
    ['for i in 1 2\ndo\n sleep 99\ndone\nsleep 3', 3],
    ['drain || sleep 99', 0],
    ['sleep 99 && drain &', 0],
    ['wait() { sleep 99; }; sleep 1', 1],
    ['case $x in a) sleep 99;; b) sleep 99;; esac', 0],
    ['sleep $UNSET', 0],
    ['WAIT=1; sleep $WAIT', 0],
    ['sleep $((WAIT * 9))', 0],
    ['sleep 2; cat <<EOF\nsleep 99\nEOF', 2],
    ['timeout 1 sleep 99', 0],
    ['sleep 2; echo "unclosed; sleep 99', 2],
  ])('%j is only known to last %d s', (script, seconds) => {
    expect(sh(script, { WAIT: '12' })).toMatchObject({ sleepMs: seconds * 1000, openEnded: true });
  });

  test('keeps apart what is slept after the application was told to stop', () => {
    expect(sh('sleep 5; kill -TERM 1; sleep 60')).toMatchObject({
      sleepMs: 5000,
      laterSleepMs: 60_000,
      delayUnknown: false,
    });
    expect(sh('curl localhost/shutdown && sleep 60')).toMatchObject({
      sleepMs: 0,
      laterSleepMs: 60_000,
      delayUnknown: true,
    });
  });

  test.each([[['sleep 30']], [['/bin/sh', '-c', 'sleep', '30']]])('%j can never work', (argv) => {
    expect(hookOf(argv).broken).toBeDefined();
  });

  test('can be any text at all', () => {
    const piece = fc.oneof(
      fc.constantFrom(...'sleep ,5,;,&,|,\n,(,),{ ,},$,",\',`,\\,#,<,>,if ,fi,sh -c '.split(',')),
      fc.string({ unit: 'binary', maxLength: 3 }),
    );
    fc.assert(
      fc.property(fc.array(piece, { maxLength: 30 }), (pieces) => sh(pieces.join('')).sleepMs >= 0),
      { numRuns: 3000 },
    );
  });

  test('is never said to sleep longer than a real shell makes it, and is exact unless said to be open', () => {
    const sleep = fc.tuple(fc.constantFrom('sleep N', 'sleep "N"', "sl'ee'p N 2>&1", 'sleep $X'), fc.nat(99));
    const { list } = fc.letrec((tie) => ({
      command: fc.oneof(
        { maxDepth: 2 },
        { weight: 5, arbitrary: sleep.map(([form, seconds]) => form.replace('N', String(seconds))) },
        { weight: 2, arbitrary: fc.constantFrom('true', ': "a; sleep 9"', 'exit', 'test a') },
        fc
          .tuple(
            fc.constantFrom(
              'if false; then @; fi',
              'while false; do @; done',
              'f() { @; }',
              '( @ )',
              'true || { @; }',
              '{ @; }',
            ),
            tie('list'),
          )
          .map(([form, inner]) => form.replace('@', () => inner)),
      ),
      list: fc
        .array(fc.tuple(fc.constantFrom('; ', '\n', ' && ', ' || ', ' # sleep 9\n'), tie('command')), {
          minLength: 1,
          maxLength: 4,
        })
        .map((pairs) => pairs.flat().slice(1).join('')),
    }));
    // An exit that only some runs reach does not shorten the longest run, which is what is predicted.
    const scripts = fc
      .sample(list, 600)
      .filter((script) => !/[({]|then|do/.test(script) || !script.includes('exit'));
    const batch = scripts.map((script) => `(\n${script}\n); echo`).join('\n');
    const lines = execFileSync('sh', {
      input: `X=7; sleep() { printf '%s ' "$1"; }\n${batch}`,
      encoding: 'utf8',
    }).split('\n');
    let exact = 0;
    for (const [index, script] of scripts.entries()) {
      const sleptMs = lines[index].split(' ').reduce((sum, seconds) => sum + Number(seconds) * 1000, 0);
      const { sleepMs, openEnded } = sh(script, { X: '7' });
      expect({ script, sleepMs: openEnded ? Math.max(sleepMs, sleptMs) : sleepMs }).toEqual({
        script,
        sleepMs: sleptMs,
      });
      if (!openEnded) exact++;
    }
    expect(exact).toBeGreaterThan(100);
  });
});
