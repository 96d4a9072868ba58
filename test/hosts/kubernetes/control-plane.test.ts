// Every test that needs real Kubernetes shares one control plane, since a start costs more than several tests.
import { describe } from 'vitest';
import { missing } from '../../beds/programs.ts';
import { commandSuite } from './command-suite.ts';
import { evictionApiSuite, outageSuite } from './eviction-api-suite.ts';
import { lingerSuite } from './linger-suite.ts';
import { replaceFirstSuite } from './replace-first-suite.ts';
import { useDrainBed } from './bed.ts';

describe.skipIf(missing('kubernetes'))('on a real control plane', () => {
  const bed = useDrainBed();
  describe.concurrent('lastcall drain', () => {
    commandSuite(bed);
  });
  describe.concurrent('volumes, daemons and load balancers', () => {
    lingerSuite(bed);
  });
  describe.concurrent('replace first', () => {
    replaceFirstSuite(bed);
  });
  describe.concurrent('each answer of the Eviction API', () => {
    evictionApiSuite(bed);
  });
  describe('outages', () => {
    outageSuite(bed);
  });
});
