// moto is a second judge of our SQS and EC2 code, and the only one of the CloudFormation template.
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createAws } from '../../../src/clouds/aws/api/client.ts';
import { parseQueueUrl } from '../../../src/clouds/aws/api/queue-url.ts';
import { parseAgentSettings } from '../../support/agent-settings.ts';
import { AwsStandIn } from '../../fakes/aws/stand-in.ts';
import { iamNeeds } from '../../../src/doctor/permissions.ts';
import { queueFindings } from '../../../src/doctor/queue.ts';
import { ec2Machines, taggedMachines } from '../../../src/clouds/aws/machines.ts';
import { queueSource } from '../../../src/clouds/aws/notices/queue.ts';
import { systemClock } from '../../../src/lib/time/clock.ts';
import { FakeClock } from '../../support/fake-clock.ts';
import { childScope } from '../../../src/lib/time/wait.ts';
import { missing, program } from '../../beds/programs.ts';
import { recordingLogger } from '../../support/logger.ts';
import { ALLOWED_ACTIONS, deniedByTemplate, TEMPLATE_PATH } from '../../support/policy.ts';
import { freePort, start, until } from '../../support/processes.ts';

const REGION = 'eu-west-1';

describe('the template', () => {
  test("allows what the agent needs, and beyond that only the doctor's look at the queue", () => {
    const settings = parseAgentSettings(['--queue-url', 'https://sqs.eu-west-1.amazonaws.com/1/q'], {});
    const needed = iamNeeds(settings).flatMap(({ grants }) => grants);
    expect(ALLOWED_ACTIONS.toSorted()).toEqual([...needed, 'sqs:GetQueueAttributes'].toSorted());
    const calls = ['sqs:DeleteMessage', 'ec2:TerminateInstances'].map((permission) => ({ permission }));
    expect(deniedByTemplate(calls)).toEqual(['ec2:TerminateInstances']);
  });

  test('has each of its actions explained in the docs', () => {
    const page = readFileSync(new URL('../../../docs/aws.md', import.meta.url), 'utf8');
    expect(ALLOWED_ACTIONS.filter((action) => !page.includes(`\`${action}\``))).toEqual([]);
  });

  test.skipIf(missing('cfn-lint'))('passes cfn-lint', async () => {
    const { code, stdout } = await start(program('cfn-lint'), ['--include-checks', 'I', '--', TEMPLATE_PATH])
      .exited;
    expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
  });
});

describe.skipIf(missing('moto'))('against moto', () => {
  const scope = childScope(new AbortController().signal);
  const { signal } = scope;
  let url, aws, queue;

  async function post(service, headers, body) {
    // moto tells services and regions apart by the signature's scope, and checks nothing else of it.
    const authorization = `AWS4-HMAC-SHA256 Credential=dummy/20270101/${REGION}/${service}/aws4_request, SignedHeaders=host, Signature=0`;
    const response = await fetch(url, { method: 'POST', headers: { ...headers, authorization }, body });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    return text;
  }
  const query = (service, fields) => post(service, {}, new URLSearchParams(fields));
  const json = (service, target, input) =>
    post(
      service,
      { 'x-amz-target': target, 'content-type': 'application/x-amz-json-1.1' },
      JSON.stringify(input),
    );
  const attributes = async () =>
    (await aws.call('sqs:GetQueueAttributes', { QueueUrl: queue.url, AttributeNames: ['All'] }, signal))
      .Attributes;

  beforeAll(async () => {
    const port = await freePort();
    url = `http://127.0.0.1:${port}`;
    start(program('moto_server'), ['-H', '127.0.0.1', '-p', String(port)], {
      env: { MOTO_EC2_LOAD_DEFAULT_AMIS: 'false' },
    });
    await until(() => fetch(`${url}/moto-api/`));
    // moto loads a service at its first call, which on a busy machine outlasts a call's limit.
    aws = createAws({ clock: new FakeClock(), region: REGION, endpoint: url });
    const stack = { StackName: 'lastcall', 'Capabilities.member.1': 'CAPABILITY_IAM' };
    await query('cloudformation', {
      Action: 'CreateStack',
      ...stack,
      TemplateBody: readFileSync(TEMPLATE_PATH, 'utf8'),
    });
    const described = await query('cloudformation', { Action: 'DescribeStacks', StackName: 'lastcall' });
    queue = parseQueueUrl(/<OutputValue>(http[^<]+)/.exec(described)[1]);
  });
  afterAll(() => scope.abort());

  test("the doctor has nothing against the template's queue", async () => {
    // moto skips a template's queue policy.
    expect(queueFindings(queue, { ...(await attributes()), Policy: '{}' }, 7_200_000)).toEqual([]);
  });

  test("the template's rules bring each kind of notice to the source, which deletes what it has handled", async () => {
    const cloud = new AwsStandIn(new FakeClock());
    cloud.groups.add({ name: 'workers', hooks: [{ name: 'down' }, { name: 'up', transition: 'launch' }] });
    const id = cloud.groups.addInstance('workers');
    cloud.groups.launch('workers');
    cloud.ec2.scheduleMaintenance([id]);
    cloud.ec2.recommendRebalance(id);
    cloud.ec2.interrupt(id);
    cloud.groups.scaleIn(id);
    cloud.ec2.stop(id);
    cloud.ec2.start(id);
    const Entries = cloud.queue.sent
      .map((body) => JSON.parse(body))
      .map((event) => ({
        Source: event.source,
        DetailType: event['detail-type'],
        Detail: JSON.stringify(event.detail),
      }));
    await json('events', 'AWSEvents.PutEvents', { Entries });
    await json('sqs', 'AmazonSQS.SendMessage', { QueueUrl: queue.url, MessageBody: 'not ours' });

    const [kinds, outcomes] = [[], []];
    const options = {
      aws,
      queue,
      clock: systemClock,
      log: recordingLogger(systemClock),
      count: (outcome) => outcomes.push(outcome),
    };
    void queueSource({ ...options, visibilityMs: 600_000 })(
      async ({ kind }) => kinds.push(kind) && 'recorded',
      signal,
    );
    await until(async () => {
      const { ApproximateNumberOfMessages: visible, ApproximateNumberOfMessagesNotVisible: hidden } =
        await attributes();
      return outcomes.length >= 8 && visible === '0' && hidden === '1';
    });
    expect(kinds.toSorted((a, b) => a.localeCompare(b))).toEqual([
      'launch',
      'maintenance',
      'rebalance',
      'scale-in',
      'spot',
      'state-change',
      'state-change',
    ]);
    expect(outcomes.filter((outcome) => outcome !== 'recorded')).toEqual(['malformed']);
  });

  test('a queue that does not exist is a clear error', async () => {
    const source = queueSource({
      aws,
      queue: parseQueueUrl(`${queue.url}-2`),
      clock: systemClock,
      log: recordingLogger(systemClock),
    });
    await expect(source(() => {}, signal)).rejects.toThrow('there is no queue');
  });

  test('a call that moto lacks is a clear error', async () => {
    const input = { AutoScalingGroupName: 'workers', LifecycleHookName: 'drain', InstanceId: 'i-1' };
    await expect(aws.call('autoscaling:RecordLifecycleActionHeartbeat', input, signal)).rejects.toThrow(
      /failed with HTTP 500 .* does not implement the call$/,
    );
  });

  test('machines are found by id and by tag, beside one that does not exist', async () => {
    const tag = {
      'TagSpecification.1.ResourceType': 'instance',
      'TagSpecification.1.Tag.1.Key': 'ours',
      'TagSpecification.1.Tag.1.Value': '',
    };
    const launch = async (more) => {
      const reply = await query('ec2', {
        Action: 'RunInstances',
        ImageId: 'ami-12345678',
        InstanceType: 'm5.large',
        MinCount: 1,
        MaxCount: 1,
        ...more,
      });
      return /<instanceId>([^<]+)/.exec(reply)[1];
    };
    const [ours, other] = [await launch(tag), await launch()];
    await query('ec2', { Action: 'TerminateInstances', 'InstanceId.1': other });
    const find = ec2Machines(aws, 'ours');
    const found = await Promise.all([ours, 'i-0123456789abcdef0', other].map((id) => find(id, signal)));
    expect(found).toMatchObject([
      { instanceId: ours, state: 'running', managed: true, instanceType: 'm5.large', zone: `${REGION}a` },
      undefined,
      { instanceId: other, state: 'terminated', managed: false },
    ]);
    expect(found[0].startedAt).toBeGreaterThan(Date.UTC(2026, 0));
    expect(await taggedMachines(aws, 'ours', signal)).toEqual([found[0]]);
  });
});
