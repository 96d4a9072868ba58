import type { TerminationView } from '../../core/events.ts';
import type { Notice } from '../../core/notice.ts';
import { GoTime } from './template/time.ts';
import { Struct } from './template/values.ts';
import { monitorOf, NAMES, type Result, type InstanceInfo } from './vocabulary.ts';

const LISTED_BLOCKERS = 10;

export interface Report {
  termination: TerminationView;
  notice: Notice;
  result: Result;
  /** The names of the pods that the drain stopped. */
  pods: string[];
}

const timeOf = (epochMs: number | undefined) => (epochMs === undefined ? GoTime.ZERO : new GoTime(epochMs));

/** aws-node-termination-handler's fields, then ours. */
export function fieldsOf({ termination, notice, result, pods }: Report, instance: InstanceInfo): Struct {
  const { instanceId, machine, node, blockers, deadline } = termination;
  const fromMetadata = notice.source === 'metadata';
  const left = result === 'unfinished' ? blockers.slice(0, LISTED_BLOCKERS) : [];
  return new Struct({
    EventID: notice.eventId,
    Kind: notice.type ?? NAMES[notice.kind].kind,
    Monitor: instance.monitor ?? monitorOf(notice),
    Description: notice.description,
    State: fromMetadata && notice.kind === 'maintenance' ? 'active' : '',
    AutoScalingGroupName: machine.group ?? '',
    NodeName: node?.name ?? '',
    NodeLabels: new Map(Object.entries(node?.labels ?? {})),
    Pods: pods,
    InstanceID: instanceId,
    InstanceType: machine.instanceType ?? '',
    ProviderID: instance.providerId ?? `aws:///${machine.zone ?? ''}/${instanceId}`,
    IsManaged: machine.managed,
    StartTime: timeOf(notice.window?.start ?? (fromMetadata ? notice.deadline : undefined) ?? notice.sentAt),
    EndTime: timeOf(notice.window?.end),
    NodeProcessed: false,
    InProgress: true,
    AccountId: instance.accountId ?? '',
    InstanceLifeCycle: instance.lifeCycle ?? '',
    PublicHostname: instance.publicHostname ?? '',
    PublicIP: instance.publicIp ?? '',
    LocalHostname: instance.localHostname ?? '',
    LocalIP: instance.localIp ?? '',
    AvailabilityZone: machine.zone ?? '',
    Region: instance.region ?? '',
    Outcome: result,
    Blockers: left.map(({ subject, reason }) => `${subject}: ${reason}`),
    Deadline: timeOf(deadline),
  });
}

const [instanceId, text] = ['i-0123456789abcdef0', 'sample'];

/** What a template is tried on at start-up. */
export const SAMPLE_FIELDS: Struct = fieldsOf(
  {
    termination: {
      instanceId,
      machine: { instanceId, state: 'running', startedAt: 0, managed: true },
      node: { name: text, instanceId, ready: true, labels: { [text]: text } },
      notices: [],
      phase: 'release',
      blockers: [{ subject: text, kind: text, reason: text }],
    },
    notice: {
      kind: 'spot',
      id: text,
      eventId: text,
      instanceId,
      source: 'queue',
      description: text,
      sentAt: 0,
    },
    result: 'unfinished',
    pods: [text],
  },
  {},
);
