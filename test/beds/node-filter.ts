import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';

/**
 * A proxy to the API server through which lists and watches of Nodes show only those with a label. Nodes have no
 * namespace, so without it an agent would see, and act on, those of every test that shares its control plane.
 */
export async function startNodeFilter(plane, label) {
  const [cert, key] = ['tls.crt', 'tls.key'].map((name) => readFileSync(join(plane.folder, name)));
  const server = createSecureServer({ cert, key });
  server.on('session', (near) => {
    const far = connect(plane.server, { ca: plane.ca });
    // A client then meets an outage of the API server as it would with no proxy.
    far.on('error', ignore).on('close', () => near.destroy());
    near.on('error', ignore).on('close', () => far.destroy());
    near.on('stream', (stream, headers) => {
      stream.on('error', ignore);
      if (far.closed || far.destroyed) return near.destroy();
      return forward(stream, far, { ...headers, ':path': filtered(headers[':path'], label) });
    });
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { url: `https://127.0.0.1:${server.address().port}`, close: () => void server.close() };
}

function forward(stream, session, headers) {
  const upstream = session.request(headers, { endStream: stream.endAfterHeaders });
  if (!stream.endAfterHeaders) stream.pipe(upstream);
  stream.on('close', () => upstream.destroy());
  upstream.on('error', (error) => stream.destroy(error));
  upstream.on('response', (reply) => {
    if (stream.closed || stream.destroyed) return;
    stream.respond(reply);
    upstream.pipe(stream);
  });
}

function filtered(path, label) {
  const { pathname, searchParams } = new URL(path, 'https://cluster.invalid');
  if (pathname !== '/api/v1/nodes') return path;
  searchParams.set('labelSelector', [searchParams.get('labelSelector'), label].filter(Boolean).join(','));
  return `${pathname}?${searchParams.toString()}`;
}

function ignore() {}
