// Settings that are written down and have no effect.
import { asksToReplaceFirst, REPLACE_FIRST } from '../../../hosts/kubernetes/workload/limits.ts';
import { formatPath } from '../../../lib/input/document.ts';
import { nearest } from '../../../lib/input/nearest.ts';
import { tryParseDuration } from '../../../lib/time/duration.ts';
import type { Findings, NewFinding } from '../../finding.ts';
import { APP_DELAY, APP_TIMEOUT, GUARD_LABEL, SHUTDOWN_DELAY } from '../annotations.ts';
import type { MisplacedSetting, Workload } from '../model.ts';
import { GRACE_FIELD } from '../read/misplaced.ts';
import { allowsSurge } from '../replicas.ts';
import type { Namespace } from '../traffic/model.ts';

type Complaint = Pick<NewFinding, 'message' | 'fix'>;

const PREFIX = 'lastcall/';
const NOT_A_DURATION = 'Write it like 20s or 1m30s.';

export function checkMisplaced(workload: Workload, findings: Findings): void {
  for (const misplaced of workload.misplaced) {
    const { setting, line } = misplaced;
    const certain = setting !== 'annotation';
    findings.add(workload, { rule: 'misplaced-setting', certain, line, ...describe(misplaced, workload) });
  }
}

function describe({ setting, path }: MisplacedSetting, { written }: Workload): Complaint {
  const inTemplate = (...keys: string[]) => formatPath([...written.templatePath, ...keys]);
  const unread = `Kubernetes has no field ${formatPath(path)}`;
  switch (setting) {
    case 'grace':
      return written.hasGrace
        ? { message: `${unread}. The pod's own grace period counts.`, fix: 'Remove it.' }
        : {
            message: `${unread}, so the pod gets the default of 30s.`,
            fix: `Move it to ${inTemplate('spec', GRACE_FIELD)}.`,
          };
    case 'hook':
      return {
        message: `${unread}, so that hook never runs.`,
        fix: "Move the hook to the container's lifecycle.preStop, with exactly that spelling.",
      };
    case 'init hook':
      return {
        message:
          'An init container has a preStop hook but no restartPolicy: Always, so the API server refuses the pod.',
        fix: 'Remove the hook. If the container is meant to keep running, give it restartPolicy: Always.',
      };
    default:
      return {
        message: `The annotation ${String(path.at(-1))} is read from pods only, and this is on their owner.`,
        fix: `Move it to ${inTemplate('metadata', 'annotations')}.`,
      };
  }
}

export function checkAnnotations(workload: Workload, findings: Findings): void {
  for (const [key, value] of Object.entries(workload.annotations)) {
    const complaint = key.startsWith(PREFIX) ? complaintAbout(key, value, workload) : undefined;
    if (complaint) findings.add(workload, { rule: 'bad-annotation', ...complaint });
  }
}

function complaintAbout(key: string, value: string, workload: Workload): Complaint | undefined {
  const has = `${key} is ${JSON.stringify(value.slice(0, 60))}`;
  if (key === REPLACE_FIRST) {
    const isAsked = asksToReplaceFirst(workload.annotations);
    if (!isAsked && !/^\s*(?:false|no|off|0)\s*$/i.test(value)) {
      return { message: `${has}, which counts as "false".`, fix: 'Write "true" or "false".' };
    }
    if (!isAsked || (workload.kind === 'Deployment' && allowsSurge(workload))) return undefined;
    return {
      message: `${has}, but only a Deployment whose rollout may surge is replaced first.`,
      fix: `Remove ${key}.`,
    };
  }

  const suffixes = ['', ...workload.containers.map(({ name }) => `.${name}`)];
  const durations = [
    SHUTDOWN_DELAY,
    ...suffixes.flatMap((suffix) => [APP_TIMEOUT + suffix, APP_DELAY + suffix]),
  ];
  if (durations.includes(key)) {
    const message = `${has}, which is not a duration, so it was left out.`;
    return tryParseDuration(value) === undefined ? { message, fix: NOT_A_DURATION } : undefined;
  }
  // lastcall also writes annotations of its own, so only a near miss counts as a typo.
  const names = [...durations, REPLACE_FIRST].map((known) => known.slice(PREFIX.length));
  const meant = nearest(key.slice(PREFIX.length), names);
  if (meant === undefined && !key.startsWith(`${PREFIX}app`)) return undefined;
  return {
    message: `${key} is not an annotation of lastcall's, or names no container.`,
    fix: `Write ${meant === undefined ? APP_TIMEOUT : PREFIX + meant}.`,
  };
}

export function checkNamespace(namespace: Namespace, findings: Findings): void {
  const { labels, annotations } = namespace;
  const complain = (message: string, fix: string) =>
    findings.add(namespace, { rule: 'bad-annotation', message, fix });
  const guard = labels[GUARD_LABEL] ?? annotations[GUARD_LABEL];
  if (guard !== undefined && labels[GUARD_LABEL] !== 'enabled' && !/^(?:disabled|false)$/.test(guard)) {
    complain(
      `guard looks after a namespace only if it has the label ${GUARD_LABEL}: enabled.`,
      'Write exactly that, under labels.',
    );
  }
  const delay = annotations[SHUTDOWN_DELAY];
  if (delay !== undefined && tryParseDuration(delay) === undefined) {
    complain(
      `${SHUTDOWN_DELAY} is ${JSON.stringify(delay.slice(0, 60))}, which is not a duration.`,
      NOT_A_DURATION,
    );
  }
}
