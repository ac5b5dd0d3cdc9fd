import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { create, type Font } from 'fontkit';
import pdfmake, { type Content, type CustomTableLayout, type Style } from 'pdfmake';
import { packagePath } from '@/server/system/paths';
import {
  type Block,
  type Cell,
  COLOURS,
  type Document,
  shorten,
  SHORT_TABLE,
  type Table,
  textOf,
  WIDTH,
} from '../document/blocks';
import { svgOf } from './html';

const SIDE_MARGIN = (595.28 - WIDTH) / 2;
const CELL_INSET = 3;
const SMALL: Style = { fontSize: 8, color: COLOURS.muted };

const fontFile = (name: string): string => createRequire(packagePath('package.json')).resolve(name);
const dejaVu = (name: string): string => fontFile(`dejavu-fonts-ttf/ttf/DejaVuSans${name}.ttf`);
const FILES = {
  text: dejaVu('Condensed'),
  bold: dejaVu('Condensed-Bold'),
  code: dejaVu('Mono'),
  /** For Chinese, Japanese, Korean and the other scripts that DejaVu lacks. */
  other: fontFile('@fontsource/unifontex/files/unifontex-latin-400-normal.woff'),
};
type Face = keyof typeof FILES;
const opened: Partial<Record<Face, Font>> = {};

pdfmake.setFonts(Object.fromEntries(Object.entries(FILES).map(([face, normal]) => [face, { normal }])));
pdfmake.setLocalAccessPolicy((file) => Object.values(FILES).includes(file));
pdfmake.setUrlAccessPolicy(() => false);

const hasGlyph = (face: Face, point: number): boolean =>
  (opened[face] ??= create(readFileSync(FILES[face])) as Font).hasGlyphForCodePoint(point);

/** A character that no font has becomes its number, so that two ids never look alike. */
function text(words: string, font: Face = 'text') {
  // Breaking a long word takes quadratic time, unless the word shows where it may break.
  const pieces = words.replace(/\S{100}(?=\S{20})/gu, '$&\u200B').match(/[ -~\u200B]+|[^]/gu) ?? [];
  const runs: { font: Face; text: string }[] = [];
  for (const piece of pieces) {
    const point = piece.codePointAt(0) ?? 0;
    const face = /^[ -~\u200B]/.test(piece)
      ? font
      : [font, 'other' as const].find((one) => hasGlyph(one, point));
    const run = {
      font: face ?? font,
      text: face ? piece : `[U+${point.toString(16).toUpperCase().padStart(4, '0')}]`,
    };
    const last = runs.at(-1);
    if (last?.font === run.font) last.text += run.text;
    else runs.push(run);
  }
  return { font, text: runs.some((run) => run.font !== font) ? runs : (runs[0]?.text ?? '') };
}

/** A table without lines, with `layout` on top. */
const grid = (widths: (number | '*')[], body: Content[][], layout: CustomTableLayout, headerRows = 0) => ({
  table: { widths, body, headerRows, dontBreakRows: headerRows > 0 },
  layout: { hLineWidth: () => 0, vLineWidth: () => 0, ...layout },
});

const padding = (across: number, down: number): CustomTableLayout => ({
  paddingLeft: () => across,
  paddingRight: () => across,
  paddingTop: () => down,
  paddingBottom: () => down,
});

function table({ columns, rows, dense }: Table): Content {
  const total = columns.reduce((sum, { share }) => sum + share, 0);
  const widths = columns.map(({ share }) => (WIDTH * share) / total - 2 * CELL_INSET);
  const cell = (one: Cell, i: number, face?: Face): Content => ({
    ...text(textOf(one), face ?? (columns[i]?.style === 'code' ? 'code' : 'text')),
    alignment: columns[i]?.style === 'number' ? 'right' : 'left',
    color: COLOURS[typeof one === 'string' ? 'ink' : one.colour],
  });
  const head = columns.map(({ heading }, i) => cell(heading, i, 'bold'));
  const body = rows.map((row) => row.map((one, i) => cell(one, i)));
  const isInner = (line: number) => line > 1 && line <= rows.length;
  const layout: CustomTableLayout = {
    ...padding(CELL_INSET, dense ? 2.2 : 4),
    hLineWidth: (line) => (isInner(line) ? 0.3 : 0.8),
    hLineColor: (line) => COLOURS[isInner(line) ? 'rule' : 'ink'],
  };
  return {
    ...grid(widths, [head, ...body], layout, 1),
    fontSize: dense ? 7.6 : 9,
    lineHeight: 1,
    marginBottom: 14,
  };
}

type Printed = Exclude<Block, { kind: 'work' }>;

function contentOf(block: Printed): Content {
  switch (block.kind) {
    case 'heading':
      return { ...text(block.text, 'bold'), fontSize: 12, margin: [0, 9, 0, 4], outline: true };
    case 'paragraph':
      return { ...text(block.text), marginBottom: 6 };
    case 'item':
      return {
        columns: [{ ...text(block.marker), width: 18 }, text(block.text)],
        margin: [block.nested ? 18 : 0, 0, 0, 4],
      };
    case 'lead': {
      const box = grid(['*'], [[text(block.text)]], { ...padding(12, 9), fillColor: COLOURS.wash });
      return { ...box, fontSize: 11.5, marginBottom: 10 };
    }
    case 'caution': {
      const cells = [{ ...text(block.label, 'bold'), color: COLOURS.caution }, text(block.text)];
      const bar: CustomTableLayout = { vLineWidth: (i) => (i === 0 ? 2 : 0), vLineColor: COLOURS.caution };
      return { ...grid([52, '*'], [cells], { ...padding(5, 0), ...bar }), fontSize: 9, marginBottom: 5 };
    }
    case 'table':
      return table(block);
    case 'chart': {
      const caption = { ...text(block.caption), ...SMALL, marginTop: 4 };
      return { stack: [{ svg: svgOf(block), width: WIDTH, font: 'text' }, caption], marginBottom: 14 };
    }
  }
}

/** A heading stays with what follows it, and so does the sentence that introduces a table. */
function groupsOf(blocks: readonly Printed[]): Content[] {
  let group: Content[] = [];
  return blocks.flatMap((block, i) => {
    group.push(contentOf(block));
    if (block.kind === 'heading' || (block.kind === 'paragraph' && blocks[i + 1]?.kind === 'table'))
      return [];
    const isLong = block.kind === 'table' ? block.rows.length > SHORT_TABLE : block.kind === 'paragraph';
    const stack = group;
    group = [];
    return { stack, style: isLong ? 'long' : 'short' };
  });
}

export function renderPdf({ title, author, byline, blocks }: Document): Promise<Buffer> {
  const pdf = pdfmake.createPdf({
    info: { title, author, creator: 'Patchcourt' },
    language: 'en',
    pageSize: 'A4',
    pageMargins: [SIDE_MARGIN, 62, SIDE_MARGIN, 66],
    defaultStyle: { font: 'text', fontSize: 9.5, lineHeight: 1.22, color: COLOURS.ink },
    content: [
      { ...text(title, 'bold'), fontSize: title.length > 90 ? 14 : 19, marginBottom: 2 },
      { ...text(byline), color: COLOURS.muted, marginBottom: 14 },
      ...groupsOf(blocks.filter((block) => block.kind !== 'work')),
    ],
    // A short group is never split between pages. A long one may be, unless it starts at the foot of a page.
    pageBreakBefore: ({ style, pageNumbers, startPosition: { verticalRatio } }) =>
      pageNumbers.length > 1 &&
      (style === 'long' ? verticalRatio > 0.85 : style === 'short' && verticalRatio > 0.1),
    footer: (page, pages) => ({
      columns: [text(shorten(title, 80)), { text: `${page} of ${pages}`, alignment: 'right', width: 70 }],
      ...SMALL,
      margin: [SIDE_MARGIN, 22, SIDE_MARGIN, 0],
    }),
  });
  return pdf.getBuffer();
}
