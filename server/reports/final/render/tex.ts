import { readAsset } from '@/server/system/paths';
import {
  type Block,
  type Cell,
  type Chart,
  COLOURS,
  type Document,
  type Shape,
  SHORT_TABLE,
  type Table,
  WIDTH,
} from '../document/blocks';

const CELL_PADDING = 6;
const SYMBOLS: Record<string, string> = {
  ...Object.fromEntries([...'#$%&_{}'].map((character) => [character, `\\${character}`])),
  // Braces keep these from joining into ligatures, or from being read as an argument of the row before.
  ...Object.fromEntries([...'-,[]*'].map((character) => [character, `{${character}}`])),
  '-': '-{}',
  '\\': '\\textbackslash{}',
  '^': '\\textasciicircum{}',
  '~': '\\textasciitilde{}',
  '<': '\\textless{}',
  '>': '\\textgreater{}',
  '|': '\\textbar{}',
  '"': '\\textquotedbl{}',
  "'": '\\textquotesingle{}',
  '`': '\\textasciigrave{}',
  '−': '\\ensuremath{-}',
};

function escapeCharacter(character: string): string {
  const point = character.codePointAt(0) ?? 0;
  const code = point.toString(16).toUpperCase().padStart(4, '0');
  return SYMBOLS[character] ?? (point < 128 ? character : `\\uni{${code}}{${character}}`);
}

/** A long word may break anywhere. Its source lines stay short too, since TeX limits their length. */
function escapeWord(word: string): string {
  const pieces = [...word].map(escapeCharacter);
  if (pieces.length <= 24) return pieces.join('');
  return pieces
    .map((piece, i) => (i % 4 > 0 || i === 0 ? piece : `\\br${i % 80 ? '{}' : '%\n'}${piece}`))
    .join('');
}

const escape = (text: string): string =>
  text
    .split(' ')
    .filter(Boolean)
    .map((word, i) => (i === 0 ? '' : i % 40 ? ' ' : '\n') + escapeWord(word))
    .join('');

const at = (value: number) => value.toFixed(1);

/** In LaTeX's own picture environment, which needs no package. Its y runs upwards. */
function shape(one: Shape, height: number): string {
  const point = (x: number, y: number) => `(${at(x)},${at(height - y)})`;
  if (one.kind === 'dot') return `\\put${point(one.x, one.y)}{\\color{${one.colour}}\\circle*{6}}`;
  if (one.kind === 'label') {
    const anchor = { start: 'l', middle: 'c', end: 'r' }[one.anchor];
    return `\\put${point(one.x, one.y)}{\\makebox[0pt][${anchor}]{\\color{${one.colour}}${escape(one.text)}}}`;
  }
  const { x1, y1, x2, y2, width, colour } = one;
  const [across, up] = [Math.abs(x2 - x1), Math.abs(y2 - y1)];
  if (across > 0.05 && up > 0.05) {
    const ends = point(x1, y1) + point((x1 + x2) / 2, (y1 + y2) / 2) + point(x2, y2);
    return `\\put(0,0){\\color{${colour}}\\linethickness{${width}pt}\\qbezier${ends}}`;
  }
  const corner = point(Math.min(x1, x2) - width / 2, Math.max(y1, y2) + width / 2);
  return `\\put${corner}{\\color{${colour}}\\rule{${at(across + width)}pt}{${at(up + width)}pt}}`;
}

const chart = ({ height, shapes, caption }: Chart): string =>
  [
    `\\begin{minipage}{\\linewidth}\\footnotesize\\begin{picture}(${WIDTH},${height})`,
    ...shapes.map((one) => shape(one, height)),
    `\\end{picture}\\par\\smallskip\\tint{muted}{${escape(caption)}}\\end{minipage}\\medskip`,
  ].join('\n');

function table({ columns, rows, dense }: Table): string {
  const total = columns.reduce((sum, { share }) => sum + share, 0);
  const layout = columns.map(
    ({ share, style }) =>
      `${style === 'number' ? 'R' : 'L'}{${at((WIDTH * share) / total - CELL_PADDING - 0.05)}pt}`,
  );
  const cell = (one: Cell, i: number) => {
    const text = typeof one === 'string' ? escape(one) : `\\tint{${one.colour}}{${escape(one.text)}}`;
    return columns[i]?.style === 'code' ? `\\texttt{${text}}` : text;
  };
  const rowEnd = rows.length <= SHORT_TABLE ? '\\\\*' : '\\\\';
  return [
    `{\\${dense ? 'footnotesize' : 'small'}\\begin{longtable}{${layout.join('')}}`,
    `\\hline ${columns.map(({ heading }) => `\\textbf{${escape(heading)}}`).join(' & ')} \\\\ \\hline\\endhead`,
    '\\hline\\endfoot',
    ...rows.map((row, i) => `${row.map(cell).join(' & ')} ${i < rows.length - 1 ? rowEnd : '\\\\'}`),
    '\\end{longtable}}',
  ].join('\n');
}

function block(one: Block): string {
  switch (one.kind) {
    case 'heading':
      return `\\room\\subsection{${escape(one.text)}}`;
    case 'lead':
      return `{\\setlength\\fboxsep{9pt}\\colorbox{wash}{\\parbox{${WIDTH - 18}pt}{\\large\\raggedright ${escape(one.text)}}}}`;
    case 'paragraph':
      return escape(one.text);
    case 'caution':
      return `\\tint{caution}{\\textbf{${one.label}.}} ${escape(one.text)}`;
    case 'item':
      return `\\${one.nested ? 'subentry' : 'entry'}{${one.marker.replace('•', '\\textbullet')}}${escape(one.text)}`;
    case 'work':
      return '';
    case 'table':
      return table(one);
    case 'chart':
      return chart(one);
  }
}

export function renderTex({ title, byline, blocks }: Document): string {
  const colours = Object.entries(COLOURS).map(
    ([name, hex]) => `\\definecolor{${name}}{RGB}{${[...Buffer.from(hex.slice(1), 'hex')].join()}}`,
  );
  return [
    readAsset('server/reports/final/render/preamble.tex') + colours.join('\n'),
    '\\begin{document}',
    `{\\LARGE\\bfseries\\raggedright ${escape(title)}\\par}`,
    `\\tint{muted}{${escape(byline)}}\\medskip`,
    ...blocks.map(block),
    '\\end{document}\n',
  ].join('\n\n');
}
