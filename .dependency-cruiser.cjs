// A folder imports only from the rows below its own. docs/architecture.md says what each is for.
const rows = [
  ['cli'],
  ['demo', 'doctor', 'verify'],
  ['guard'],
  ['check'],
  ['agent'],
  ['hosts/kubernetes', 'hosts/nomad', 'hosts/command'],
  ['run', 'announce'],
  ['clouds'],
  ['compat/nth'],
  ['core', 'gc', 'server'],
  ['budget'],
  ['lib/kubernetes'],
  ['lib/timeline', 'lib/telemetry', 'lib/input', 'lib/http', 'lib/files'],
  ['lib/time'],
  ['lib/errors', 'lib/collections'],
];

const within = (folders) => `^src/(${folders.join('|')})/`;

module.exports = {
  forbidden: [
    ...rows.flatMap((row, index) =>
      row.map((folder) => ({
        name: `${folder}-imports-only-from-below`,
        severity: 'error',
        from: { path: within([folder]) },
        to: { path: '^(src|test|bench)/', pathNot: within([folder, ...rows.slice(index + 1).flat()]) },
      })),
    ),
    {
      name: 'the-core-knows-no-platform',
      severity: 'error',
      from: { path: '^src/core/' },
      to: { path: '^src/(lib/kubernetes|lib/http|budget)/' },
    },
    {
      name: 'no-cloud-imports-another',
      severity: 'error',
      from: { path: '^src/clouds/([^/]+)/' },
      to: { path: '^src/clouds/(aws|azure|gcp)/', pathNot: '^src/clouds/$1/' },
    },
    {
      name: 'every-folder-has-a-row',
      severity: 'error',
      from: { path: '^src/', pathNot: within(rows.flat()) },
      to: {},
    },
  ],
  options: { parser: 'swc', exclude: '\\.test\\.ts$|node_modules' },
};
