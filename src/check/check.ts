import type { Findings } from './finding.ts';
import { checkGroupFile } from './group-file.ts';
import { holdLimits } from './holds.ts';
import type { CheckedWorkload, Inventory } from './inventory.ts';
import { checkManifests } from './kubernetes/check.ts';
import { checkNomadGroup } from './nomad/check.ts';
import { killTimeoutCap } from './nomad/kill-timeouts.ts';
import { checkService } from './services/check.ts';
import { limitsFromFlags, type Settings } from './settings.ts';

/** Applies every rule to what was read. Returns a way to draw each workload's stop. */
export function check(inventory: Inventory, settings: Settings, findings: Findings): CheckedWorkload[] {
  const { manifests, nomadGroups, services, groupFiles, maxKillTimeouts, findGroupFile } = inventory;
  // What a cluster's manifests say about its nodes says nothing about the machines of a group.
  const holds = holdLimits(settings, [], manifests.hookTimeouts, findings);
  const limits = [...limitsFromFlags(settings, {}), ...holds].toSorted((a, b) => a.ms - b.ms);
  const maxKillTimeout = killTimeoutCap(settings, maxKillTimeouts);
  const context = { limits, maxKillTimeout, findGroupFile, findings };
  return [
    ...checkManifests(inventory, settings, findings),
    ...nomadGroups.map((group) => checkNomadGroup(group, context)),
    ...services.flatMap((service) => checkService(service, context)),
    ...groupFiles.map((file) => checkGroupFile(file, context)),
  ];
}
