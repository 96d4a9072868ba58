import { UsageError } from '../errors/errors.ts';
import { HOUR, parseDuration } from '../time/duration.ts';

/** A kind of option value. An error quotes the text only where it cannot be a secret. */
export interface ValueKind<T> {
  /** As help shows it. A switch has none, and never takes the next argument. */
  placeholder?: string;
  /** The flag may be repeated, and its values add up. */
  repeats?: true;
  read: (text: string) => T;
}

function refuse(text: string, wanted: string): never {
  throw new UsageError(`${JSON.stringify(text.slice(0, 64))} is not ${wanted}`);
}

/** As Go reads a boolean. */
export function parseToggle(text: string): boolean | undefined {
  if (/^(1|t|true)$/i.test(text.trim())) return true;
  return /^(0|f|false)$/i.test(text.trim()) ? false : undefined;
}

export const toggle: ValueKind<boolean> = {
  read: (text) => parseToggle(text) ?? refuse(text, 'true or false'),
};

export const word = (placeholder: string): ValueKind<string> => ({
  placeholder,
  read: (text) => text.trim(),
});

export const verbatim = (placeholder: string): ValueKind<string> => ({ placeholder, read: (text) => text });

export const names: ValueKind<string[]> = {
  placeholder: 'NAME',
  repeats: true,
  read: (text) => [...new Set(text.split(',').flatMap((name) => name.trim() || []))],
};

export function oneOf<const T extends string>(...choices: T[]): ValueKind<T> {
  return {
    placeholder: choices.join('|'),
    read: (text) =>
      choices.find((choice) => choice.toLowerCase() === text.trim().toLowerCase()) ??
      refuse(text, `one of ${choices.join(', ')}`),
  };
}

function wholeNumber(placeholder: string, least: number, most: number): ValueKind<number> {
  return {
    placeholder,
    read(text) {
      const value = /^\d+$/.test(text.trim()) ? Number(text) : Number.NaN;
      return value >= least && value <= most
        ? value
        : refuse(text, `a whole number from ${least} to ${most}`);
    },
  };
}

export const count: ValueKind<number> = wholeNumber('N', 0, 1_000_000);
export const port: ValueKind<number> = wholeNumber('PORT', 0, 65_535);

export const duration: ValueKind<number> = { placeholder: 'DURATION', read: parseDuration };

export const positiveDuration: ValueKind<number> = {
  placeholder: 'DURATION',
  read: (text) => parseDuration(text) || refuse(text, 'longer than zero'),
};

/** SQS would refuse every receive that asked for more. */
export const visibilityTimeout: ValueKind<number> = {
  placeholder: 'DURATION',
  read(text) {
    const ms = positiveDuration.read(text);
    return ms <= 12 * HOUR ? ms : refuse(text, "within SQS's limit of 12h");
  },
};

/** Any negative number means "none", as in aws-node-termination-handler. */
export const durationOrNone: ValueKind<number | undefined> = {
  placeholder: 'DURATION',
  read: (text) => (/^-\d+$/.test(text.trim()) ? undefined : parseDuration(text)),
};

export const httpPath: ValueKind<string> = {
  placeholder: 'PATH',
  read: (text) => (/^\/[^\s?#]*$/.test(text.trim()) ? text.trim() : refuse(text, 'a path such as /healthz')),
};

function checkedUrl(text: string, schemes: string[]): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.hostname && schemes.includes(url.protocol.slice(0, -1))) return text;
  throw new UsageError(
    `it must be a URL that starts with ${schemes.map((each) => `${each}://`).join(' or ')}`,
  );
}

export const url: ValueKind<string> = {
  placeholder: 'URL',
  read: (text) => checkedUrl(text.trim(), ['http', 'https']),
};

/** The AWS SDK for Go takes a bare host as HTTPS. */
export const endpointUrl: ValueKind<string> = {
  placeholder: 'URL',
  read: (text) => url.read(text.includes('://') ? text : `https://${text.trim()}`),
};

/** aws-node-termination-handler's help suggests `tcp://`, which Go treats as an HTTP proxy. */
export const proxyUrl: ValueKind<string> = {
  placeholder: 'URL',
  read: (text) => url.read(text.trim().replace(/^tcp:/i, 'http:')),
};

export const headers: ValueKind<Record<string, string>> = {
  placeholder: 'JSON',
  read(text) {
    const { validateHeaderName, validateHeaderValue } = process.getBuiltinModule('node:http');
    try {
      const parsed: unknown = JSON.parse(text);
      if (typeof parsed !== 'object' || parsed === null || Array.isArray(parsed)) throw new TypeError();
      for (const [name, value] of Object.entries(parsed)) {
        if (typeof value !== 'string') throw new TypeError();
        validateHeaderName(name);
        validateHeaderValue(name, value);
      }
      return parsed as Record<string, string>;
    } catch {
      // The parser's own message would quote the text, which may hold a token.
      throw new UsageError(
        'it must be a JSON object of HTTP headers, like {"Content-type":"application/json"}',
      );
    }
  },
};

export const pairs: ValueKind<Record<string, string>> = {
  placeholder: 'KEY=VALUE,...',
  read: (text) =>
    Object.fromEntries(
      text
        .split(',')
        .filter((item) => item.trim() !== '')
        .map((item) => {
          const [, key, value = ''] = /^\s*([^=\s]+)\s*=(.*)$/s.exec(item) ?? [];
          return [key ?? refuse(item, 'KEY=VALUE'), value.trim()];
        }),
    ),
};
