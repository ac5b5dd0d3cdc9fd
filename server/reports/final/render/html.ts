import { readAsset } from '@/server/system/paths';
import { escapeMarkup as escape } from '@/server/files/write';
import {
  type Block,
  type Cell,
  type Chart,
  COLOURS,
  type Document,
  LABEL_SIZE,
  type Shape,
  SHORT_TABLE,
  type Table,
  textOf,
  WIDTH,
} from '../document/blocks';
import { renderWork } from './work-html';

const at = (value: number) => value.toFixed(1);

function shape(one: Shape): string {
  const colour = COLOURS[one.colour];
  switch (one.kind) {
    case 'line':
      return `<path d="M${at(one.x1)} ${at(one.y1)}L${at(one.x2)} ${at(one.y2)}" stroke="${colour}" stroke-width="${one.width}"/>`;
    case 'dot':
      return `<circle cx="${at(one.x)}" cy="${at(one.y)}" r="3" fill="${colour}"/>`;
    case 'label':
      return `<text x="${at(one.x)}" y="${at(one.y)}" text-anchor="${one.anchor}" fill="${colour}">${escape(one.text)}</text>`;
  }
}

export const svgOf = ({ height, shapes, caption }: Chart): string =>
  [
    `<svg viewBox="0 0 ${WIDTH} ${height}" role="img" aria-label="${escape(caption)}" font-size="${LABEL_SIZE}" stroke-linecap="square">`,
    ...shapes.map(shape),
    '</svg>',
  ].join('\n');

function classes(...names: (string | false | undefined)[]): string {
  const list = names.filter(Boolean).join(' ');
  return list && ` class="${list}"`;
}

function table({ columns, rows, dense }: Table): string {
  const total = columns.reduce((sum, { share }) => sum + share, 0);
  const head = columns.map(
    ({ heading, share, style }) =>
      `<th scope="col"${classes(style === 'number' && style)} style="width:${at((100 * share) / total)}%">${escape(heading)}</th>`,
  );
  const cell = (one: Cell, i: number) =>
    `<td${classes(columns[i]?.style, typeof one !== 'string' && one.colour)}>${escape(textOf(one))}</td>`;
  return [
    `<div class="table"><table${classes(dense && 'dense', rows.length <= SHORT_TABLE && 'short')}><thead><tr>${head.join('')}</tr></thead><tbody>`,
    ...rows.map((row) => `<tr>${row.map(cell).join('')}</tr>`),
    '</tbody></table></div>',
  ].join('\n');
}

function block(one: Block): string {
  switch (one.kind) {
    case 'heading':
      return `<h2>${escape(one.text)}</h2>`;
    case 'lead':
      return `<p class="lead">${escape(one.text)}</p>`;
    case 'paragraph':
      return `<p>${escape(one.text)}</p>`;
    case 'caution':
      return `<p class="notice"><strong>${one.label}.</strong> ${escape(one.text)}</p>`;
    case 'item':
      return `<p${classes('item', one.nested && 'nested')}><span>${one.marker}</span> ${escape(one.text)}</p>`;
    case 'work':
      return renderWork(one);
    case 'table':
      return table(one);
    case 'chart':
      return `<figure>${svgOf(one)}<figcaption>${escape(one.caption)}</figcaption></figure>`;
  }
}

export function renderHtml({ title, byline, blocks }: Document): string {
  const colours = Object.entries(COLOURS).map(([name, value]) => `--${name}:${value}`);
  return [
    '<!doctype html>',
    '<html lang="en"><head><meta charset="utf-8">',
    `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`,
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    `<title>${escape(title)}</title>`,
    `<style>:root{${colours.join(';')}}\n${readAsset('server/reports/final/render/report.css')}</style>`,
    `</head><body><main><h1>${escape(title)}</h1><p class="byline">${escape(byline)}</p>`,
    ...blocks.map(block),
    '</main></body></html>\n',
  ].join('\n');
}
