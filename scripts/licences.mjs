import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const PACKAGE_FOLDER = /^[^\0]*[/\\]node_modules[/\\](?:@[^/\\]+[/\\])?[^/\\]+/;
const NOTICE_FILE = /^(?:licen[cs]e|copying|notice|copyrightnotice)(?:[.-]|$)/i;
const RULE = '-'.repeat(80);

/** A build plugin that writes the licences of the packages in the bundle beside it, as those licences require. */
export function licences(fileName) {
  return {
    name: 'licences',
    generateBundle(_, bundle) {
      const modules = Object.values(bundle).flatMap((file) => file.moduleIds ?? []);
      const folders = new Set(modules.flatMap((id) => id.match(PACKAGE_FOLDER) ?? []));
      const packagesByText = new Map();
      for (const { label, text } of [...folders].sort((a, b) => a.localeCompare(b)).map(noticeOf)) {
        packagesByText.set(text, (packagesByText.get(text) ?? new Set()).add(label));
      }
      const notices = [...packagesByText].map(([text, labels]) => [RULE, ...labels, '', text, ''].join('\n'));
      const source = ['The lastcall command includes these packages.\n', ...notices].join('\n');
      this.emitFile({ type: 'asset', fileName, source });
    },
  };
}

function noticeOf(folder) {
  const read = (file) => readFileSync(join(folder, file), 'utf8').trim();
  const { name, version, license, author } = JSON.parse(read('package.json'));
  const texts = readdirSync(folder)
    .filter((file) => NOTICE_FILE.test(file))
    .map(read);
  if (!license && texts.length === 0) throw new Error(`${name} names no licence, so it cannot be bundled`);
  const credit = author ? `By ${author.name ?? author}. ` : '';
  return {
    label: `${name} ${version}${license ? ` (${license})` : ''}`,
    text: texts.join('\n\n') || `${credit}The package names its licence but holds no copy of it.`,
  };
}
