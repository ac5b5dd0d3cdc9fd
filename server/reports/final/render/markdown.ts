import { type Block, type Document, type Table, textOf } from '../document/blocks';

/** Also keeps addresses from becoming links, and a line's start from opening a list. */
const escape = (text: string): string =>
  text
    .trim()
    .replace(/[\\`*[\]<>|~&$#]|(?<![a-z\d])_|_(?![a-z\d])|^[-+]|(?<=^\d+)[.)](?= |$)/gi, '\\$&')
    // Some renderers look for addresses after undoing escapes, so only a break in the text stops them.
    .replace(/:(?=\/\/)|(?<=www)\.|(?<=\S)@(?=[\w-]+\.)/gi, '<!-- -->$&');

function table({ columns, rows }: Table): string {
  return [
    columns.map(({ heading }) => escape(heading)),
    columns.map(({ style }) => (style === 'number' ? '--:' : ':--')),
    ...rows.map((row) => row.map((cell) => escape(textOf(cell)))),
  ]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}

/** Charts are left out, because their figures are in the tables beside them. */
function block(one: Block): string[] {
  switch (one.kind) {
    case 'heading':
      return [`## ${escape(one.text)}`];
    case 'lead':
      return [`**${escape(one.text)}**`];
    case 'paragraph':
      return [escape(one.text)];
    case 'caution':
      return [`> **${one.label}.** ${escape(one.text)}`];
    case 'item':
      return [`${one.nested ? '   ' : ''}${one.marker.replace('•', '-')} ${escape(one.text)}`];
    case 'table':
      return [table(one)];
    case 'chart':
    case 'work':
      return [];
  }
}

export const renderMarkdown = ({ title, byline, blocks }: Document): string =>
  `${[`# ${escape(title)}`, escape(byline), ...blocks.flatMap(block)].join('\n\n')}\n`;
