// What a drain writes on a Node to take it out of load balancers, and to be able to put it back.
import * as z from 'zod/mini';
import type { Labels } from '../../kubernetes/objects.ts';
import { readJson } from './read-json.ts';

export const EXCLUSION_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
const RECORD = 'lastcall/traffic';

const PlaceSchema = z.object({
  kind: z.enum(['alb', 'nlb', 'classic']),
  id: z.string(),
  name: z.string(),
  port: z.optional(z.number()),
});

const ExclusionSchema = z.object({
  at: z.number(),
  /** The label is ours, and was not there before. */
  labelled: z.boolean(),
  /** Where the node was registered. */
  places: z.array(PlaceSchema),
});

/** A target group with a port, or a classic load balancer. */
export type Place = z.infer<typeof PlaceSchema>;
export type Exclusion = z.infer<typeof ExclusionSchema>;

export const placeKey = ({ id, port }: Place): string => `${id} ${port}`;

export function exclusionOf(node: { annotations?: Labels }): Exclusion | undefined {
  return readJson(ExclusionSchema, node.annotations?.[RECORD]);
}

export function excludePatch(exclusion: Exclusion, labelValue: string): object {
  const labels = exclusion.labelled ? { [EXCLUSION_LABEL]: labelValue } : undefined;
  return { metadata: { labels, annotations: { [RECORD]: JSON.stringify(exclusion) } } };
}

export const UNLABEL_PATCH: object = { metadata: { labels: { [EXCLUSION_LABEL]: null } } };
export const FORGET_PATCH: object = { metadata: { annotations: { [RECORD]: null } } };
