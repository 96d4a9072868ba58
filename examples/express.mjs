// Run it with: PORT=8080 node examples/express.mjs
import { setTimeout as sleep } from 'node:timers/promises';
import express from 'express';
import { gracefulShutdown } from 'lastcall';

const app = express();
app.all('/', (request, response) => response.send('hello\n'));
app.all('/slow', async (request, response) => {
  await sleep(1000);
  response.send('hello\n');
});

const server = app.listen(Number(process.env.PORT ?? 8080), process.env.HOST ?? '127.0.0.1');

gracefulShutdown(server, {
  readinessPath: '/ready',
  onStop: () => console.log('cleaned up'),
});
