import { HOLD_RULES } from './holds.ts';
import { MAINTENANCE_RULES } from './maintenance.ts';
import { AZURE_RULES, METADATA_RULES } from './metadata.ts';
import { NODE_RULES } from './nodes.ts';
import { TWIN_RULES } from './twin.ts';
import { WORKLOAD_RULES } from './workloads.ts';

export const COMMON_RULES = { ...TWIN_RULES, ...WORKLOAD_RULES, ...MAINTENANCE_RULES, ...NODE_RULES };

/** By cloud, the promises that must hold in every world. Each gives a line for each breach. */
export const RULES = {
  aws: { ...COMMON_RULES, ...HOLD_RULES },
  azure: { ...COMMON_RULES, ...METADATA_RULES, ...AZURE_RULES },
  gcp: { ...COMMON_RULES, ...METADATA_RULES },
};
