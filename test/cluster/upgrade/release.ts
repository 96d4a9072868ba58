import { homedir } from 'node:os';
import { join } from 'node:path';

/** The release that an upgrade starts from. */
export const RELEASE = { version: '0.1.0', commit: 'fd763fc' };

const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');
export const RELEASE_FOLDER = join(cache, 'lastcall', `release-${RELEASE.commit}`);
