import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** These install no program and leave nothing running, so they can share a process. */
const UNIT = [
  'src/**/*.test.ts',
  'test/{core,simulation}/*.test.ts',
  'test/check/!(cluster|command|groups|nomad-advice|patch).test.ts',
  'test/cli/agent/deadlines.test.ts',
  'test/clouds/{azure,gcp,metadata}/*.test.ts',
  'test/clouds/maintenance.test.ts',
  'test/guard/evictions.test.ts',
  'test/hosts/kubernetes/!(control-plane).test.ts',
  'test/run/{conformance,supervisor}.test.ts',
];

/** Started last, each of these would run on alone after all the others. */
const LONGEST = /simulation\/seeds|guard\/lifecycle|kubernetes\/control-plane|agent\/outages/;

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => (LONGEST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

// Node parses this file at every start, which can cost more than the start itself. Only npm's registry needs it.
if (process.env.LASTCALL_TEST_INSTALL !== 'git') delete process.env.NODE_EXTRA_CA_CERTS;

const shared = { setupFiles: ['test/support/setup.ts'], testTimeout: 120_000, hookTimeout: 120_000 };
const realNodes = {
  ...shared,
  // Real nodes are heavy, and their addresses are fixed.
  fileParallelism: false,
  sequence: { groupOrder: 1 },
  testTimeout: 400_000,
  hookTimeout: 400_000,
};

export default defineConfig({
  test: {
    // End-to-end tests mostly wait, so more files run at once than there are cores.
    maxWorkers: 5,
    sequence: { sequencer: LongestFirst },
    projects: [
      { test: { ...shared, name: 'unit', include: UNIT, isolate: false, unstubEnvs: true } },
      {
        test: {
          ...shared,
          name: 'e2e',
          include: ['test/**/*.test.ts'],
          exclude: ['test/cluster/**', ...UNIT],
          globalSetup: ['test/support/install.ts'],
          maxConcurrency: 6,
        },
      },
      { test: { ...realNodes, name: 'cluster', include: ['test/cluster/*.test.ts'] } },
      { test: { ...realNodes, name: 'upgrade', include: ['test/cluster/upgrade/*.test.ts'] } },
    ],
  },
});
