import type { SQSClientConfig } from '@aws-sdk/client-sqs';

export type ServiceConfig = Pick<SQSClientConfig, 'region' | 'maxAttempts' | 'requestHandler'> & {
  endpoint?: string;
};

type CommandClass = new (input: never) => { input: object };

type Sender<Command> = Command extends {
  input: infer Input;
  resolveMiddleware(...args: never[]): (request: never) => Promise<{ output: infer Output }>;
}
  ? (input: Input, signal: AbortSignal) => Promise<Omit<Output, '$metadata'>>
  : never;

export type Senders<Commands extends Record<string, CommandClass>> = {
  [Call in keyof Commands]: Sender<InstanceType<Commands[Call]>>;
};

interface Client {
  send(command: never, options: { abortSignal: AbortSignal }): Promise<unknown>;
}

/** One function for each command. Naming commands one by one lets the bundler drop the rest of a client. */
export function sendersOf<Commands extends Record<string, CommandClass>>(
  client: Client,
  commands: Commands,
): Senders<Commands> {
  const senders = Object.entries(commands).map(([call, Command]) => [
    call,
    (input: never, abortSignal: AbortSignal) => client.send(new Command(input) as never, { abortSignal }),
  ]);
  return Object.fromEntries(senders) as Senders<Commands>;
}
