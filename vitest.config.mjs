import { defineConfig } from 'vitest/config';

// Node parses this file at every start, which can cost more than the start itself. Only npm's registry needs it.
if (process.env.LASTCALL_TEST_INSTALL !== 'git') delete process.env.NODE_EXTRA_CA_CERTS;

const shared = { setupFiles: ['test/support/setup.ts'] };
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
    maxWorkers: 3,
    projects: [
      { test: { ...shared, name: 'unit', include: ['src/**/*.test.ts'], testTimeout: 60_000 } },
      {
        test: {
          ...shared,
          name: 'e2e',
          include: ['test/**/*.test.ts'],
          exclude: ['test/cluster/**'],
          globalSetup: ['test/support/install.ts'],
          testTimeout: 120_000,
          hookTimeout: 120_000,
          maxConcurrency: 6,
        },
      },
      { test: { ...realNodes, name: 'cluster', include: ['test/cluster/*.test.ts'] } },
      { test: { ...realNodes, name: 'upgrade', include: ['test/cluster/upgrade/*.test.ts'] } },
    ],
  },
});
