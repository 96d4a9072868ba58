import { isIPv4 } from 'node:net';
import { UsageError } from '../lib/errors/errors.ts';
import { portOf } from '../lib/http/proxy-settings.ts';
import { probePort } from '../run/balancers/port.ts';

/** Reads a URL, and refuses any that is not on this machine's loopback interface. */
export function parseLoopbackUrl(written: string): URL {
  const url = URL.parse(written);
  if (!url || !['http:', 'https:'].includes(url.protocol)) {
    throw new UsageError('write a whole http or https URL, such as http://127.0.0.1:8080/');
  }
  if (loopbackAddresses(url).length === 0) {
    throw new UsageError(`verify sends load only to 127.0.0.1, [::1] or localhost, not to ${url.hostname}`);
  }
  return url;
}

/** Where the URL leads. No name is looked up, so none can lead off the machine. */
function loopbackAddresses({ hostname }: URL): string[] {
  if (hostname === 'localhost') return ['127.0.0.1', '::1'];
  if (hostname === '[::1]') return ['::1'];
  return isIPv4(hostname) && hostname.startsWith('127.') ? [hostname] : [];
}

/** The address at which the URL's port accepts connections, if there is one. */
export function listeningAddress(url: URL, signal: AbortSignal): Promise<string | undefined> {
  const tries = loopbackAddresses(url).map(async (address) => {
    await probePort(address, portOf(url), signal);
    return address;
  });
  return Promise.any(tries).catch(() => undefined);
}
