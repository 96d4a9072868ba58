import type { MetadataReply, MetadataServer } from '../../lib/http/metadata-server.ts';
import { SECOND } from '../../lib/time/duration.ts';
import { refusalOf, type OwnMachine } from '../metadata/own-machine.ts';

const LIMIT_MS = 5 * SECOND;
/** Short, because a connection that a live migration has cut stays silent until then. */
const LONG_POLL_SECONDS = 20;

/** Compute Engine's metadata server. Each call is one bounded try. */
export class GcpMetadata {
  readonly #server: MetadataServer;

  constructor(server: MetadataServer) {
    this.#server = server;
  }

  async machine(signal: AbortSignal): Promise<OwnMachine> {
    const keys = ['name', 'id', 'zone', 'machine-type', 'scheduling/preemptible'].map(
      (key) => `instance/${key}`,
    );
    const values = await Promise.all([...keys, 'project/project-id'].map((key) => this.text(key, signal)));
    // A zone and a machine type are given as paths, such as projects/123/zones/europe-west1-b.
    const [name = '', id = '', zone = '', instanceType = '', preemptible, project = ''] = values.map(
      (value) => value?.replace(/.*\//, ''),
    );
    const shows = async (key: string) => (await this.text(`instance/${key}`, signal)) !== undefined;
    if (project && !(await shows('preempted')) && !(await shows('maintenance-event')))
      throw new Error(
        "it shows no notices: under GKE's Workload Identity, the agent needs the host's network",
      );
    if (!/^[a-z][-a-z0-9]*$/.test(name))
      throw new Error('instance/name is not what Compute Engine sends: check --cloud and --metadata-url');
    return {
      instanceId: name,
      providerId: `gce://${project}/${zone}/${name}`,
      nomadAttribute: ['unique.platform.gce.id', id],
      instanceType,
      zone,
      region: zone.replace(/-[^-]+$/, ''),
      accountId: project,
      lifeCycle: preemptible === 'TRUE' ? 'spot' : 'on-demand',
    };
  }

  /** The value of a key, or `undefined` if there is no such key. */
  async text(key: string, signal: AbortSignal): Promise<string | undefined> {
    return valueOf(key, await this.get(key, signal));
  }

  /** With `lastEtag`, the server answers once the value is another one, or after a while. */
  get(key: string, signal: AbortSignal, lastEtag?: string): Promise<MetadataReply> {
    const request = {
      path: `/computeMetadata/v1/${key}`,
      headers: { 'metadata-flavor': 'Google' },
      limitMs: LIMIT_MS,
    };
    if (lastEtag !== undefined) {
      const query = { wait_for_change: 'true', last_etag: lastEtag, timeout_sec: String(LONG_POLL_SECONDS) };
      request.path += `${key.includes('?') ? '&' : '?'}${new URLSearchParams(query).toString()}`;
      request.limitMs += LONG_POLL_SECONDS * SECOND;
    }
    return this.#server.send(request, signal);
  }
}

export function valueOf(key: string, { status, body }: MetadataReply): string | undefined {
  if (status === 200) return body.trim();
  // A 301 says that the key is a directory, and so has no value.
  if (status === 404 || status === 301) return undefined;
  throw refusalOf(key, status);
}
