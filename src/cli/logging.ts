import { createLogger, type Logger, type LogLevel } from '../lib/telemetry/logger.ts';
import { systemClock } from '../lib/time/clock.ts';

export interface LogFlags {
  logLevel: LogLevel;
  jsonLogging?: boolean;
}

/** Logs to standard error. */
export function loggerFor({ logLevel, jsonLogging = false }: LogFlags): Logger {
  const write = (line: string) => void process.stderr.write(line);
  return createLogger({ clock: systemClock, level: logLevel, json: jsonLogging, write });
}
