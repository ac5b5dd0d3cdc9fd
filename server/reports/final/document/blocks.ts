import { chunk, sumBy } from 'es-toolkit';
import { showControls } from '@/server/domain/words';
import type { Work } from '../work/model';

export const COLOURS = {
  ink: '#1a1f29',
  muted: '#5b6472',
  rule: '#d5d9e0',
  wash: '#f3f5f8',
  a: '#b45309',
  b: '#1d5fbf',
  c: '#0f766e',
  d: '#7e22ce',
  e: '#be185d',
  f: '#4d7c0f',
  caution: '#b42318',
} as const;
export type Colour = keyof typeof COLOURS;
export const RUN_COLOURS: readonly Colour[] = ['a', 'b', 'c', 'd', 'e', 'f'];

/** The width of the text, in points. */
export const WIDTH = 468;
export const LABEL_SIZE = 8;
/** A table of up to this many rows stays on one page. */
export const SHORT_TABLE = 14;

/** In points from the top left. A label's `y` is its baseline. */
export type Shape =
  | { kind: 'line'; x1: number; y1: number; x2: number; y2: number; width: number; colour: Colour }
  | { kind: 'dot'; x: number; y: number; colour: Colour }
  | { kind: 'label'; x: number; y: number; text: string; anchor: 'start' | 'middle' | 'end'; colour: Colour };

export interface Chart {
  kind: 'chart';
  height: number;
  shapes: Shape[];
  caption: string;
}

export interface Column {
  heading: string;
  /** Its part of the width, in proportion to the others'. */
  share: number;
  style?: 'number' | 'code';
}

export type Cell = string | { text: string; colour: Colour };

export interface Table {
  kind: 'table';
  columns: Column[];
  rows: Cell[][];
  dense?: boolean;
}

/** The flipped tasks' diffs and transcripts, which only the HTML shows. */
export interface WorkBlock {
  kind: 'work';
  tasks: { id: string; title: string; attempts: (Work[number] & { name: string; colour: Colour })[] }[];
}

export type Block =
  | { kind: 'heading' | 'lead' | 'paragraph'; text: string }
  | { kind: 'caution'; label: string; text: string }
  | { kind: 'item'; marker: string; nested?: boolean; text: string }
  | Table
  | Chart
  | WorkBlock;

/** What every format shows. All its strings are plain text, which each format escapes in its own way. */
export interface Document {
  title: string;
  byline: string;
  author: string;
  blocks: Block[];
}

export const textOf = (cell: Cell): string => (typeof cell === 'string' ? cell : cell.text);

/** One line with nothing hidden in it. */
export const oneLine = (text: string): string =>
  showControls(text.toWellFormed().replace(/[\t\u2028\u2029]/g, ' '));

/** Keeps both ends, where ids differ. */
export function shorten(text: string, most: number): string {
  const characters = [...text];
  if (characters.length <= most) return text;
  const half = Math.floor((most - 1) / 2);
  return `${characters.slice(0, half).join('')}…${characters.slice(-half).join('')}`;
}

export const heading = (text: string): Block => ({ kind: 'heading', text });
export const paragraph = (text: string): Block => ({ kind: 'paragraph', text });
export const table = (columns: Column[], rows: Cell[][]): Table => ({ kind: 'table', columns, rows });
export const textColumn = (title: string, share: number): Column => ({ heading: title, share });
export const numberColumn = (title: string, share: number): Column => ({
  heading: title,
  share,
  style: 'number',
});

export const grouped = (count: number): string => count.toLocaleString('en-US');
export const spaced = (code: string): string => code.replaceAll('_', ' ');
export const sentenceCase = (code: string): string => code.charAt(0).toUpperCase() + spaced(code.slice(1));

/** Letters stand for runs in a report, so a Duo's coders are counted. */
export const roleName = (role: string): string =>
  role === 'coder_a' ? 'First coder' : role === 'coder_b' ? 'Second coder' : sentenceCase(role);

export function money(amount: number | null): string {
  if (amount === null) return 'unknown';
  const digits = amount < 1 ? 4 : 2;
  return `$${amount.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

export const CHARACTER_WIDTH = 4.5;
export const CELL_PADDING = 8;
const MOST_ACROSS = 3;

interface ColumnsAroundId {
  /** Their shares are in points. */
  before?: Column[];
  after: Column[];
}

/** A dense table with as many tasks to a row as fit. One id in twenty may wrap. */
export function taskTable(entries: readonly Cell[][], { before = [], after }: ColumnsAroundId): Table {
  const fixed = sumBy([...before, ...after], ({ share }) => share);
  const lengths = entries.map((entry) => textOf(entry[before.length] ?? '').length).sort((x, y) => x - y);
  const usual = (lengths[Math.floor(lengths.length * 0.95)] ?? 0) * CHARACTER_WIDTH + CELL_PADDING;
  const across = Math.max(1, Math.min(MOST_ACROSS, entries.length, Math.floor(WIDTH / (fixed + usual))));
  const group = [...before, textColumn('Task', WIDTH / across - fixed), ...after];
  const rows = chunk(entries, across).map((row) =>
    Array.from({ length: across }, (_group, i) => row[i] ?? group.map(() => '')).flat(),
  );
  return { ...table(Array.from({ length: across }, () => group).flat(), rows), dense: true };
}
