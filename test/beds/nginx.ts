import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../support/processes.ts';
import { program } from './programs.ts';

/**
 * The command for a real nginx that proxies one loopback port to another and logs to /dev/stdout, as
 * its container image does. SIGTERM ends it at once, with whatever it carries.
 */
export function nginxProxy({ port, upstreamPort }) {
  const folder = scratchFolder();
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${folder}/${kind};`,
  );
  // Run by root, its workers would become a user that Debian has no group for.
  const config = `daemon off;
${process.getuid() === 0 ? 'user root;' : ''}
pid ${folder}/nginx.pid;
error_log stderr warn;
events {}
http {
  access_log /dev/stdout;
  ${temporary.join('\n  ')}
  server {
    listen 127.0.0.1:${port};
    location / {
      proxy_pass http://127.0.0.1:${upstreamPort};
      proxy_next_upstream off;
    }
  }
}
`;
  writeFileSync(join(folder, 'nginx.conf'), config);
  return [program('nginx'), '-e', 'stderr', '-p', folder, '-c', join(folder, 'nginx.conf')];
}
