import type { AwsCall } from '../../../src/clouds/aws/api/calls.ts';
import type { Refusal } from './world.ts';

/** One request, and how its service writes a reply. */
export interface Exchange {
  call: AwsCall;
  input: object;
  contentType: string;
  reply(output: unknown): string;
  refuse(refusal: Refusal): string;
}

/** The query protocol names a service only by its version. */
const SERVICES: Record<string, string> = {
  '2011-01-01': 'autoscaling',
  '2016-11-15': 'ec2',
  '2012-06-01': 'elb',
  '2015-12-01': 'elbv2',
};

const NUMBERS = new Set(['MaxRecords', 'MaxResults', 'PageSize', 'Port']);
const EC2_LISTS: Record<string, string> = { InstanceId: 'InstanceIds', Filter: 'Filters', Value: 'Values' };
const EC2_ELEMENTS: Record<string, string> = {
  Reservations: 'reservationSet',
  Instances: 'instancesSet',
  State: 'instanceState',
  Tags: 'tagSet',
};
/** Errors that the SDK knows by another name than their code on the wire. */
const WIRE_CODES: Record<string, string> = {
  TargetGroupNotFoundException: 'TargetGroupNotFound',
  AccessPointNotFoundException: 'LoadBalancerNotFound',
};

/** SQS speaks JSON. */
export function jsonExchange(target: string, body: string): Exchange {
  return {
    call: target.replace('AmazonSQS.', 'sqs:') as AwsCall,
    input: JSON.parse(body) as object,
    contentType: 'application/x-amz-json-1.0',
    reply: (output) => JSON.stringify(output),
    refuse: ({ name, message }) => JSON.stringify({ __type: `com.amazonaws.sqs#${name}`, message }),
  };
}

/** The others take a form and answer in XML, EC2 in a dialect of its own. */
export function queryExchange(body: string): Exchange {
  const { Action = '', Version = '', ...fields } = Object.fromEntries(new URLSearchParams(body));
  const ec2 = SERVICES[Version] === 'ec2';
  return {
    call: `${SERVICES[Version]}:${Action}` as AwsCall,
    input: unflatten(fields, ec2),
    contentType: 'text/xml',
    reply: (output) =>
      element(`${Action}Response`, toXml(ec2 ? output : { [`${Action}Result`]: output }, ec2)),
    refuse({ name, message }) {
      const error = { Error: { Code: WIRE_CODES[name] ?? name, Message: message } };
      return toXml(ec2 ? { Response: { Errors: error } } : { ErrorResponse: error }, false);
    },
  };
}

type Tree = Record<string, unknown>;

/** `Targets.member.1.Id=x` becomes `{ Targets: [{ Id: 'x' }] }`. */
function unflatten(fields: Record<string, string>, ec2: boolean): Tree {
  const root = Object.create(null) as Tree;
  for (const [name, value] of Object.entries(fields)) {
    // An empty list arrives as an empty value.
    if (value === '') continue;
    const steps = name.split('.').filter((step) => step !== 'member');
    let node = root;
    for (const [index, step] of steps.entries()) {
      const key = Array.isArray(node) ? String(Number(step) - 1) : (ec2 && EC2_LISTS[step]) || step;
      const next = steps[index + 1];
      if (next === undefined) node[key] = NUMBERS.has(step) ? Number(value) : value;
      else node = (node[key] ??= /^\d+$/.test(next) ? [] : Object.create(null)) as Tree;
    }
  }
  return { ...root };
}

function toXml(value: unknown, ec2: boolean): string {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value))
    return value.map((item) => element(ec2 ? 'item' : 'member', toXml(item, ec2))).join('');
  if (typeof value !== 'object' || value === null) {
    return String(value).replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  }
  const tagOf = (key: string) =>
    ec2 ? (EC2_ELEMENTS[key] ?? key.replace(/^./, (first) => first.toLowerCase())) : key;
  return Object.entries(value)
    .map(([key, field]) => (field === undefined ? '' : element(tagOf(key), toXml(field, ec2))))
    .join('');
}

function element(tag: string, content: string): string {
  return `<${tag}>${content}</${tag}>`;
}
