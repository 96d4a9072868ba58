// A node:http server with WebSockets. Run it with: PORT=8080 node examples/http.mjs
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { drawTimeline, gracefulShutdown } from 'lastcall';
import { WebSocketServer } from 'ws';

const server = createServer(async (request, response) => {
  if (request.url === '/slow') await sleep(1000);
  response.end('hello\n');
});
const webSockets = new WebSocketServer({ server });

gracefulShutdown(server, {
  readinessPath: '/ready',
  // 1001 is "going away": clients reconnect, and the balancer sends them elsewhere.
  closeStreams: () => webSockets.clients.forEach((client) => client.close(1001)),
  onStop: () => console.log('cleaned up'),
  onRelease: ({ timeline }) => console.log(drawTimeline(timeline)),
});

server.listen(Number(process.env.PORT ?? 8080), process.env.HOST ?? '127.0.0.1');
