import { messageOf } from '../../../lib/errors/errors.ts';
import { DeniedError, ThrottledError } from '../../../lib/errors/remote.ts';
import { permissionFor, type AwsCall } from './calls.ts';

/** A call failed, other than by denial or throttling. */
export class AwsError extends Error {
  /** AWS's error code, such as `QueueDoesNotExist`, or `NO_CREDENTIALS`. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

/** There are no credentials, or AWS does not accept them. */
export const NO_CREDENTIALS = 'NoCredentials';

/** The endpoint is an emulator, such as LocalStack, that lacks the call. */
const NOT_IMPLEMENTED = 'NotImplemented';

const DENIED = /^(AccessDenied(Exception)?|UnauthorizedOperation)$/;
const SERVICE_FAULT = /^(Internal(Failure|Error)|ServiceUnavailable|Unavailable|ResourceContention)/;
const THROTTLED =
  /^(Throttling(Exception)?|DependencyThrottleException|RequestLimitExceeded|RequestThrottled|KmsThrottled|OverLimit)$/;
const REJECTED_CREDENTIALS =
  /^(InvalidClientTokenId|UnrecognizedClientException|AuthFailure|ExpiredToken(Exception)?|SignatureDoesNotMatch|InvalidSignatureException|InvalidSecurity|InvalidIdentityTokenException)$/;

/** AWS was reached, and the fault is its own or the account's. So an agent on another machine would fail too. */
export function reachedAws(error: unknown): boolean {
  if (error instanceof AwsError) return SERVICE_FAULT.test(error.code) || error.code === NOT_IMPLEMENTED;
  return error instanceof DeniedError || error instanceof ThrottledError;
}

/** Says what failed and how to fix it. The original is not kept as a cause: it holds the signed request. */
export function explain(call: AwsCall, error: unknown): Error {
  const code = error instanceof Error ? error.name : 'Error';
  // An error about a signature goes on to quote the session token, and one about a proxy quotes its password.
  const [detail = ''] = messageOf(error)
    .replaceAll(/\/\/\S*@/g, '//')
    .split('\n');
  const permission = permissionFor(call);
  // The SDK assumes a role on the way to the call, and that refusal arrives as the call's own.
  if (REJECTED_CREDENTIALS.test(code) || detail.includes('sts:AssumeRole')) {
    return new AwsError(NO_CREDENTIALS, `AWS rejected the credentials for ${permission}: ${detail}`);
  }
  if (DENIED.test(code)) {
    return new DeniedError(permission, `AWS denied ${permission}: allow it in the IAM policy (${detail})`);
  }
  if (code === 'KmsAccessDenied') {
    return new DeniedError('kms:Decrypt', `AWS denied kms:Decrypt: allow it on the queue's key (${detail})`);
  }
  if (THROTTLED.test(code)) return new ThrottledError(`AWS throttled ${permission}: ${detail}`);
  if (code === 'CredentialsProviderError') {
    const cure = 'give this process an IAM role, or set AWS_PROFILE';
    return new AwsError(
      NO_CREDENTIALS,
      `there are no AWS credentials for ${permission}: ${cure} (${detail})`,
    );
  }
  const status = (error as { $metadata?: { httpStatusCode?: number } } | undefined)?.$metadata
    ?.httpStatusCode;
  if (code === 'InvalidAction' || status === 501) {
    return new AwsError(NOT_IMPLEMENTED, `the AWS endpoint does not implement ${permission}: ${detail}`);
  }
  // The SDK would blame its parser for the page of a proxy, or of moto.
  if (messageOf(error).includes('Deserialization error') && status !== undefined && status >= 300) {
    const cause = 'a proxy is in the way, or the endpoint does not implement the call';
    return new AwsError(
      code,
      `${permission} failed with HTTP ${status} and a reply that is not AWS's: ${cause}`,
    );
  }
  return new AwsError(code, `${permission} failed: ${detail}`);
}
