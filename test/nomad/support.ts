import { NomadClient } from '../../src/nomad/client.ts';
import { connectionFrom } from '../../src/nomad/connection.ts';
import { NomadHost } from '../../src/nomad/host.ts';
import { systemClock } from '../../src/time/clock.ts';
import { recordingLogger } from '../support/logger.ts';

export function nomadClient(address, env = {}) {
  return new NomadClient(systemClock, connectionFrom(address, env));
}

export function nomadHost({ address, token }) {
  return new NomadHost(
    systemClock,
    recordingLogger(systemClock),
    nomadClient(address, { NOMAD_TOKEN: token }),
  );
}
