// Run it with: PORT=8080 node examples/fastify.mjs
import { setTimeout as sleep } from 'node:timers/promises';
import Fastify from 'fastify';
import { gracefulShutdown } from 'lastcall';

const app = Fastify();
app.all('/', async () => 'hello\n');
app.all('/slow', () => sleep(1000, 'hello\n'));
app.addHook('onClose', async () => console.log('cleaned up'));

gracefulShutdown(app.server, {
  readinessPath: '/ready',
  // Only now: a closing Fastify answers every request with 503.
  onStop: () => app.close(),
});

await app.listen({ port: Number(process.env.PORT ?? 8080), host: process.env.HOST ?? '127.0.0.1' });
