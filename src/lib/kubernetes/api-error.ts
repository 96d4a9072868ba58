import type { ApiRequest } from './api.ts';
import type { Status } from './objects.ts';

/** The API server refused a request. */
export class ApiError extends Error {
  /** The HTTP status. */
  readonly status: number;
  /** Such as `NotFound` or `Conflict`. Empty if the server gave none. */
  readonly reason: string;
  readonly causes: readonly { reason?: string; message?: string; field?: string }[];
  readonly retryAfterMs: number | undefined;
  /** Set when RBAC refused: the rule to add to a Role, as YAML. */
  readonly missingRule: string | undefined;

  constructor(request: ApiRequest, status: Status) {
    const said = status.message || `the API server answered ${status.code}`;
    // Admission webhooks and terminating namespaces answer 403 too, in other words.
    const rule = status.code === 403 && /cannot \w+ resource "/.test(said) ? ruleFor(request) : undefined;
    const fix = status.code === 401 ? ': the API server does not accept these credentials' : '';
    super(rule === undefined ? said + fix : `${said}. Grant it the RBAC rule ${rule}`);
    this.status = status.code ?? 500;
    this.reason = status.reason ?? '';
    this.causes = status.details?.causes ?? [];
    const seconds = status.details?.retryAfterSeconds;
    this.retryAfterMs = seconds === undefined ? undefined : seconds * 1000;
    this.missingRule = rule;
  }

  hasCause(reason: string): boolean {
    return this.causes.some((cause) => cause.reason === reason);
  }
}

/** Whether the server refused with one of these HTTP statuses. */
export function refusedWith(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

function ruleFor({ verb, resource, subresource }: ApiRequest): string {
  const name = subresource === undefined ? resource.plural : `${resource.plural}/${subresource}`;
  return `{apiGroups: ["${resource.group}"], resources: ["${name}"], verbs: ["${verb}"]}`;
}
