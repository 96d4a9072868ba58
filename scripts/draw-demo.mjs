// Runs the demo as if in a terminal, and draws what it printed as docs/demo.svg.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';

const COLUMNS = 100;
const [CELL, LINE, MARGIN, TOP] = [8.4, 19, 24, 56];
const INK = '#e6edf3';
const COLORS = {
  2: '#8b949e',
  31: '#ff7b72',
  32: '#56d364',
  33: '#e3b341',
  34: '#58a6ff',
  35: '#b392f0',
  36: '#39c5cf',
};

const asTerminal = `data:text/javascript,Object.assign(process.stdout, { isTTY: true, columns: ${COLUMNS} })`;
const output = execFileSync(process.execPath, ['--import', asTerminal, 'dist/lastcall.js', 'demo'], {
  encoding: 'utf8',
  env: { PATH: process.env.PATH },
  stdio: ['ignore', 'pipe', 'inherit'],
});

const round = (value) => Number(value.toFixed(1));
const rect = (x, y, width, height, fill, radius = 0) =>
  `<rect x="${round(x)}" y="${round(y)}" width="${round(width)}" height="${height}" rx="${radius}" fill="${fill}"/>`;

/** Lines and bars become shapes, and text is pinned to its columns, so that any font gives the same picture. */
function shapeOf(piece, x, y, style) {
  const fill = COLORS[style] ?? INK;
  const width = piece.length * CELL;
  const middle = x + CELL / 2;
  if (piece === '·') return rect(middle - 0.5, y - LINE / 2, 1, LINE, '#21262d');
  if (piece === '│') return rect(middle - 0.5, y - LINE / 2, 1, LINE, fill);
  if (piece === '┘')
    return `<path d="M${round(x)} ${y}h${CELL / 2}v${-LINE / 2}" fill="none" stroke="${fill}"/>`;
  if (piece === '◆') return `<path d="M${round(middle)} ${y - 5}l5 5-5 5-5-5z" fill="${fill}"/>`;
  if (/[╺━╸]/.test(piece)) {
    const [left, right] = [piece.startsWith('╺'), piece.endsWith('╸')].map((half) => (half ? CELL / 2 : 0));
    return rect(x + left, y - 3, width - left - right, 6, fill, 2);
  }
  const text = piece.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  const weight = style === '1' ? ' font-weight="bold"' : '';
  return `<text x="${round(x)}" y="${y + 4.5}" textLength="${round(width)}" fill="${fill}"${weight}>${text}</text>`;
}

function shapesOf(line, row) {
  const shapes = [];
  let [column, style] = [0, '0'];
  for (const [index, part] of line.split(/\p{Cc}\[(\d+)m/u).entries()) {
    if (index % 2 === 1) {
      style = part;
      continue;
    }
    for (const { 0: piece, index: offset } of part.matchAll(/[╺━╸]+|[·│┘◆]|[!-~]+(?: [!-~]+)*|\S/g)) {
      shapes.push(shapeOf(piece, MARGIN + (column + offset) * CELL, TOP + row * LINE, style));
    }
    column += part.length;
  }
  return shapes.join('');
}

const lines = ['$ lastcall demo', ...output.trimEnd().split('\n')];
const [width, height] = [COLUMNS * CELL + 2 * MARGIN, TOP + lines.length * LINE + MARGIN / 2];
const buttons = [0, 1, 2].map(
  (index) => `<circle cx="${MARGIN + 6 + 20 * index}" cy="22" r="6" fill="#30363d"/>`,
);
writeFileSync(
  'docs/demo.svg',
  `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img"
 font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14">
<title>The output of lastcall demo</title>
${rect(0, 0, width, height, '#0d1117', 10)}${buttons.join('')}
${lines.map(shapesOf).filter(Boolean).join('\n')}
</svg>
`,
);
