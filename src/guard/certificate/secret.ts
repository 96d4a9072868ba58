import type { V1MutatingWebhookConfiguration, V1Secret } from '@kubernetes/client-node';
import type { Connection } from '../../hosts/kubernetes/drain/cluster/feed.ts';
import { messageOf } from '../../lib/errors/errors.ts';
import { refusedWith } from '../../lib/kubernetes/api-error.ts';
import type { ObjectName, Stored, StoredObject } from '../../lib/kubernetes/objects.ts';
import { resource, type Resource } from '../../lib/kubernetes/resources.ts';
import { WatchCache } from '../../lib/kubernetes/watch-cache.ts';
import { HOUR } from '../../lib/time/duration.ts';
import { backoffMs, isWorthLogging } from '../../lib/time/retry.ts';
import { Wakeup } from '../../lib/time/wakeup.ts';
import type { Credentials, KeyPair } from './certificate.ts';
import { bundleOf, isUsable, planRotation, type Certificates } from './rotation.ts';

type Secret = Stored<V1Secret>;
type Configuration = Stored<V1MutatingWebhookConfiguration>;

const SECRETS = resource<Secret>('v1', 'secrets');
const CONFIGURATIONS = ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'].map((plural) =>
  resource<Configuration>('admissionregistration.k8s.io/v1', plural),
);

/**
 * Keeps a certificate in a Secret, and the webhooks' `caBundle` in step with it. The Secret, the Service and both
 * configurations have one name. Every replica does this: of two that write at once, one loses and reads the other's.
 */
export class SecretKeeper {
  readonly #connection: Connection;
  readonly #name: Required<ObjectName>;
  readonly #host: string;
  readonly #wakeup: Wakeup;
  readonly #secrets: WatchCache<Secret, Secret>;
  readonly #configurations: Map<Resource<Configuration>, WatchCache<Configuration, Configuration>>;
  #trusted: { bundle: string; since: number } | undefined;

  constructor(connection: Connection, name: Required<ObjectName>) {
    this.#connection = connection;
    this.#name = name;
    this.#host = `${name.name}.${name.namespace}.svc`;
    this.#wakeup = new Wakeup(connection.clock);
    this.#secrets = this.#watch(SECRETS, name.namespace);
    this.#configurations = new Map(CONFIGURATIONS.map((kind) => [kind, this.#watch(kind)]));
  }

  /** Calls `serve` with what to serve under, whenever that may have changed, until aborted. */
  async run(serve: (credentials: Credentials) => void, signal: AbortSignal): Promise<void> {
    const { log } = this.#connection;
    await Promise.all([this.#secrets, ...this.#configurations.values()].map((cache) => cache.start(signal)));
    for (let failures = 0; !signal.aborted;) {
      let waitMs;
      try {
        waitMs = await this.#reconcile(serve, signal);
        failures = 0;
      } catch (error) {
        waitMs = backoffMs(++failures);
        const lostRace = refusedWith(error, 409) || signal.aborted;
        if (!lostRace && isWorthLogging(failures))
          log.warn(`cannot read or update the certificate's Secret: ${messageOf(error)}`);
      }
      // The time of day can step, so no wait is trusted for long.
      await this.#wakeup.wait(Math.min(waitMs, HOUR), signal);
    }
  }

  /** Resolves to how long nothing more is due. A write wakes the loop through its watch. */
  async #reconcile(serve: (credentials: Credentials) => void, signal: AbortSignal): Promise<number> {
    const { clock } = this.#connection;
    const secret = this.#secrets.get(this.#name);
    const held = certificatesIn(secret);
    const bundle = bundleOf(held);
    if (isUsable(held.current, this.#host, clock.now())) {
      serve({ ...held.current, trusted: bundle });
      await this.#publish(bundle, signal);
    }
    const trustedSince = this.#trusted?.bundle === bundle ? this.#trusted.since : undefined;
    const step = planRotation(held, this.#host, clock.now(), trustedSince);
    if (step.do === 'wait') return step.until - clock.now();
    if (step.do === 'promote') {
      await this.#store(secret, { previous: held.current?.cert, current: held.next }, signal);
    } else {
      // Loaded about once a year.
      const pair = await (await import('./issue.ts')).issue(this.#host, step.validity);
      await this.#store(secret, step.as === 'next' ? { ...held, next: pair } : { current: pair }, signal);
    }
    return Infinity;
  }

  /** Only `caBundle` is patched, since a cloud may edit the rest of a configuration and would be fought. */
  async #publish(bundle: string, signal: AbortSignal): Promise<void> {
    const { client, clock } = this.#connection;
    const { name } = this.#name;
    const caBundle = encode(bundle);
    for (const [kind, cache] of this.#configurations) {
      const { metadata, webhooks = [] } = cache.get({ name }) ?? {};
      if (webhooks.every(({ clientConfig }) => clientConfig.caBundle === caBundle)) continue;
      this.#trusted = undefined;
      const patch = {
        metadata: { resourceVersion: metadata?.resourceVersion },
        webhooks: webhooks.map((webhook) => ({ name: webhook.name, clientConfig: { caBundle } })),
      };
      await client.patch(kind, { name }, patch, { signal, strategic: true });
    }
    if (this.#trusted?.bundle !== bundle) this.#trusted = { bundle, since: clock.now() };
  }

  async #store(secret: Secret | undefined, certificates: Certificates, signal: AbortSignal): Promise<void> {
    const { client, log } = this.#connection;
    const draft = { ...secret, metadata: secret?.metadata ?? this.#name, data: dataOf(certificates) };
    await (secret ? client.update(SECRETS, draft, { signal }) : client.create(SECRETS, draft, { signal }));
    const what = certificates.next ? 'the next certificate' : 'a new serving certificate';
    log.info(`stored ${what} in Secret ${this.#name.namespace}/${this.#name.name}`);
  }

  #watch<T extends StoredObject>(kind: Resource<T>, namespace?: string): WatchCache<T, T> {
    const { client, clock, log } = this.#connection;
    return new WatchCache({
      client,
      clock,
      resource: kind,
      namespace,
      fieldSelector: `metadata.name=${this.#name.name}`,
      project: (object) => object,
      onChange: this.#wakeup.ring,
      onFailure(error, failures) {
        if (isWorthLogging(failures))
          log.warn(`cannot read or update the certificate's Secret: ${messageOf(error)}`);
      },
    });
  }
}

const encode = (text: string) => Buffer.from(text).toString('base64');

function certificatesIn(secret: Secret | undefined): Certificates {
  const text = (key: string) => Buffer.from(secret?.data?.[key] ?? '', 'base64').toString();
  const pair = (prefix: string): KeyPair | undefined =>
    text(`${prefix}.crt`) ? { cert: text(`${prefix}.crt`), key: text(`${prefix}.key`) } : undefined;
  return { current: pair('tls'), next: pair('next'), previous: text('previous.crt') };
}

function dataOf({ current, next, previous }: Certificates): Record<string, string> {
  const texts = {
    'tls.crt': current?.cert,
    'tls.key': current?.key,
    'next.crt': next?.cert,
    'next.key': next?.key,
    'previous.crt': previous,
  };
  return Object.fromEntries(
    Object.entries(texts).flatMap(([key, text]) => (text ? [[key, encode(text)]] : [])),
  );
}
