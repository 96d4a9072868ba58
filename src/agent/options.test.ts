import { Command } from 'commander';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseAgentSettings } from '../../test/support/agent-settings.ts';
import { define as defineAgent } from '../cli/agent.ts';
import { addAgentOptions, shownDefault, SYNTAX } from '../cli/agent/options.ts';
import { define as defineDoctor } from '../cli/doctor.ts';
import { DEFAULT_AWS_POLICY } from '../clouds/aws/policy.ts';
import { variableOf } from '../compat/nth/read-options.ts';
import { UsageError } from '../lib/errors/errors.ts';
import { USAGES } from './mode.ts';
import { OPTION_GROUPS, OPTIONS } from './options.ts';
import { settingsFrom } from './settings.ts';

const QUEUE = 'http://127.0.0.1:1/123456789012/lastcall';
const parse = (line, env = {}) => parseAgentSettings(line.split(' ').filter(Boolean), env);
const queued = (line = '', env = {}) => parse(line, { QUEUE_URL: QUEUE, ...env });

describe('the mode', () => {
  test.each([
    [`--queue-url ${QUEUE}`, { source: 'queue', host: 'kubernetes', queueUrl: QUEUE }],
    [`--queue-url ${QUEUE} --node-name a`, { source: 'queue', host: 'kubernetes' }],
    [`--queue-url ${QUEUE} --nomad-address http://127.0.0.1:2`, { source: 'queue', host: 'nomad' }],
    ['--node-name a', { source: 'metadata', host: 'kubernetes', nodeName: 'a' }],
    [`--node-name a --queue-url ${QUEUE} --enable-sqs-termination-draining=false`, { source: 'metadata' }],
    ['--hook-name h -- shutdown -h --', { host: 'command', command: ['shutdown', '-h', '--'] }],
  ])('of %s', (line, mode) => {
    expect(parse(line).mode).toMatchObject(mode);
  });

  test('never falls back on a metadata service that the environment forbids', () => {
    const env = { AWS_EC2_METADATA_DISABLED: 'true' };
    expect(() => parse('--node-name a', env)).toThrow('AWS_EC2_METADATA_DISABLED');
    expect(parse('--node-name a --metadata-url http://127.0.0.1:1', env).mode.source).toBe('metadata');
    expect(parse('--node-name a').metadata.url).toBe('http://169.254.169.254');
  });
});

describe('syntax', () => {
  test("is Go's", () => {
    expect(queued('-taint-node -linger=250ms -stall-timeout 90 --delete-local-data=F')).toMatchObject({
      marks: { taintEffect: 'NoSchedule' },
      drain: { lingerMs: 250, deleteEmptyDirData: false },
      policy: { stallTimeoutMs: 90_000 },
    });
  });

  test('a flag wins over its variable, and -1 or empty mean the default', () => {
    expect(queued('--heartbeat-interval 0.2', { HEARTBEAT_INTERVAL: '30' }).policy.heartbeatIntervalMs).toBe(
      200,
    );
    expect(
      queued('--heartbeat-interval -1', { HEARTBEAT_INTERVAL: '30' }).policy.heartbeatIntervalMs,
    ).toBeUndefined();
    expect(queued('', { HEARTBEAT_UNTIL: '-1', MANAGED_TAG: '', DRY_RUN: '' })).toEqual(queued());
  });

  test('hook names add up', () => {
    expect(queued('--hook-name a --hook-name b,a').policy.hookNames).toEqual(['a', 'b']);
  });

  test('a deprecated name works alone and loses to its successor', () => {
    const alone = queued('--managed-asg-tag old', { GRACE_PERIOD: '7' });
    expect(alone).toMatchObject({ queue: { managedTag: 'old' }, drain: { graceMs: 7000 } });
    expect(alone.notes).toHaveLength(2);
    expect(queued('--managed-asg-tag old', { MANAGED_TAG: 'new' }).queue.managedTag).toBe('new');
  });

  test.each([
    ['--dry-run false', 'write --dry-run=false'],
    ['--dry-run=maybe', '--dry-run: "maybe" is not true or false'],
    ['--heartbeat-interval 0', 'longer than zero'],
    ['--sqs-msg-visibility-timeout-sec 43201', 'limit of 12h'],
    ['--wait-for a==(', '--wait-for: '],
    ['--linger 1d', 'no unit for days'],
    ['--hook-name --dry-run', '--hook-name needs a value'],
    ['--hook-nam', 'did you mean --hook-name?'],
    ['--probes-server-port 70000', 'from 0 to 65535'],
    ['--no-heartbeat --heartbeat-until 1h', 'contradicts'],
    ['systemctl stop api', 'goes after "--"'],
    ['-- systemctl stop api', 'leave one out'],
  ])('%s is refused', (line, complaint) => {
    expect(() => queued(line)).toThrow(complaint);
  });

  test.each([
    '--webhook-url ftp://h/SECRET',
    '--webhook-headers {"a":SECRET}',
    'https://h/SECRET',
    '--webhok-url=https://h/SECRET',
  ])('the complaint about %s keeps the secret', (line) => {
    expect(() => queued(line)).toThrow(/^(?!.*SECRET)/s);
  });

  test('any arguments give settings or a usage error', () => {
    const flag = fc.constantFrom(...Object.keys(OPTIONS)).map((name) => `--${name}`);
    const outcome = (args) => {
      try {
        return parseAgentSettings(args, { QUEUE_URL: QUEUE }).mode.source;
      } catch (error) {
        return error instanceof UsageError ? 'refused' : error;
      }
    };
    const args = fc.array(fc.oneof(flag, fc.string(), fc.json()), { maxLength: 4 });
    fc.assert(
      fc.property(args, (each) => typeof outcome(each) === 'string'),
      { numRuns: 500 },
    );
  });
});

describe('the table', () => {
  test("has aws-node-termination-handler's 57 options, and a dozen main ones", () => {
    expect(Object.values(OPTIONS).filter((row) => !row.env?.startsWith('LASTCALL_'))).toHaveLength(57);
    expect(Object.keys(OPTION_GROUPS['Main options'])).toHaveLength(12);
  });

  const SAMPLES = { URL: 'http://127.0.0.1:3', JSON: '{"a":"b"}', PATH: '/x', 'KEY=VALUE,...': 'a=b' };
  const ENABLED = '--taint-node --enable-prometheus-server --enable-probes-server --emit-kubernetes-events';
  const everything = Object.fromEntries([
    ['QUEUE_URL', QUEUE],
    ['NODE_NAME', 'a'],
    ['KUBE_API_QPS', '5'],
    ['WEBHOOK_URL', 'http://127.0.0.1:4'],
    ...ENABLED.split(' ').map((flag) => [variableOf(flag.slice(2), {}), 'true']),
  ]);

  test.each(Object.entries(OPTIONS))(
    '%s changes the settings or says why not, as flag and variable',
    (flag, row) => {
      const { placeholder } = row.kind;
      const variable = variableOf(flag, row);
      const flipped = String((everything[variable] ?? row.fallback) === 'false');
      const text = placeholder ? (SAMPLES[placeholder] ?? placeholder.split('|')[2] ?? '7') : flipped;
      // These two go only with instance metadata.
      const [base, tail] = ['cloud', 'undo-command'].includes(flag) ? [{}, ' -- halt'] : [everything, ''];
      const byFlag = parse(`--${flag}=${text}${tail}`, base);
      const byVariable = parse(tail, { ...base, [variable]: text });
      expect({ ...byVariable, notes: [] }).toEqual({ ...byFlag, notes: [] });
      const effect = row.retired ? byFlag.notes : { ...byFlag, notes: [] };
      expect(effect).not.toEqual(row.retired ? [] : parse(tail, base));
    },
  );

  test('gives the default policy, on which the simulation runs', () => {
    expect(queued().policy).toEqual(DEFAULT_AWS_POLICY);
    expect(parse('-- halt').policy.maintenanceLeadMs).toBe(300_000);
  });

  test('makes the reference page', async () => {
    await expect(optionsPage()).toMatchFileSnapshot('../../docs/agent-options.md');
  });
});

describe('as a command', () => {
  async function run(line) {
    const program = new Command('lastcall').enablePositionalOptions().exitOverride();
    const command = program.command('agent').option('-o, --output <format>');
    const read = addAgentOptions(command);
    await program.parseAsync(['agent', ...line.split(' ').filter(Boolean)], { from: 'user' });
    return { settings: settingsFrom(read({}), {}), own: command.opts() };
  }

  test('passes flags and the command to run on untouched', async () => {
    expect((await run('-- shutdown -h -o now')).settings.mode.command).toEqual([
      'shutdown',
      '-h',
      '-o',
      'now',
    ]);
    const { settings, own } = await run('-heartbeat-until -1 -o json -hook-name h -- a -- --help');
    expect(settings).toMatchObject({
      policy: { hookNames: ['h'] },
      mode: { command: ['a', '--', '--help'] },
    });
    expect(own.output).toBe('json');
  });

  test('with nothing to watch is a usage error', async () => {
    await expect(run('')).rejects.toThrow('say what to watch');
  });

  test('has help that loses no word', () => {
    const command = new Command('agent');
    defineAgent(command);
    const help = command.helpInformation().replaceAll(/\s+/g, ' ');
    for (const row of Object.values(OPTIONS)) expect(help).toContain(row.help.slice(1));
  });

  test("doctor's help lists only its own options, though it knows the agent's", () => {
    let error = '';
    const command = new Command('doctor')
      .exitOverride()
      .configureOutput({ writeErr: (text) => (error += text) });
    defineDoctor(command);
    expect(command.helpInformation().match(/--[a-z-]+/g)).toEqual([
      '--service-account',
      '--guard',
      '--output',
      '--help',
    ]);
    expect(() => command.parse(['--hook-nam'], { from: 'user' })).toThrow('unknown option');
    expect(error).toContain('Did you mean --hook-name?');
  });
});

/** The text of docs/agent-options.md. */
function optionsPage() {
  const code = (text) => text && `\`${text.replaceAll('|', String.raw`\|`)}\``;
  const lineOf = ([flag, row]) => {
    const usage = `--${flag} ${row.kind.placeholder ?? ''}`.trim();
    const cells = [usage, variableOf(flag, row), shownDefault(row)].map(code);
    return `| ${cells.join(' | ')} | ${row.help.replaceAll(/--[a-z-]+/g, code)} |`;
  };
  const tableOf = (rows) => [
    '| Flag | Variable | Default | Meaning |',
    '|---|---|---|---|',
    ...Object.entries(rows).map(lineOf),
  ];
  const paragraphs = [
    '# Options of `lastcall agent`',
    '<!-- Made from src/agent/options.ts and src/compat/nth/options.ts by: npx vitest run src/agent/options --update -->',
    `\`\`\`\n${USAGES.replaceAll(/^ +/gm, '')}\n\`\`\``,
    SYNTAX.replaceAll('"', '`'),
    "Options whose variable starts with `LASTCALL_` are lastcall's own. The others have the names that\naws-node-termination-handler gives them: see [migrating](migrating-from-nth.md).",
    ...Object.entries(OPTION_GROUPS).flatMap(([title, rows]) => [`## ${title}`, tableOf(rows).join('\n')]),
  ];
  return `${paragraphs.join('\n\n')}\n`;
}
