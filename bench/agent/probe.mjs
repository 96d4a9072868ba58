// Loaded into the agent by the soak: answers each message with what the process holds.
process.on('message', () => {
  globalThis.gc();
  const timers = process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;
  process.send({ ...process.memoryUsage(), timers });
});
