import { uniq } from 'es-toolkit';
import { comparePairs, type PairedResult } from '../comparison/paired';
import { conclusionInWords } from '../comparison/wording';
import type { Figure, Scoreboard, ScoreTable, TurnChart, Unit } from '.';
import { formatDifference } from './wording';

export type PairedFigure = Pick<Figure, 'key' | 'title' | 'unit'> & PairedResult;

function pairFigure(
  { key, title, unit, per_task: inA }: Figure,
  inB: Figure['per_task'],
  sequential?: boolean,
): PairedFigure[] {
  if (!inA || !inB) return [];
  const { span } = inA;
  const other = new Map(inB.values.map(({ task_id, value }) => [task_id, value]));
  // The statistics take values that differ by 1 at most.
  const pairs = inA.values.flatMap(({ task_id, cluster, value }) => {
    const b = other.get(task_id);
    return b === undefined ? [] : { cluster, a: value / span, b: b / span };
  });
  if (pairs.length === 0) return [];
  const isBinary =
    unit === 'percent' && pairs.every(({ a, b }) => Number.isInteger(a) && Number.isInteger(b));
  const result = comparePairs(pairs, isBinary, { sequential });
  const scaled = ([low, high]: [number, number]): [number, number] => [span * low, span * high];
  return [
    {
      key,
      title,
      unit,
      ...result,
      difference: span * result.difference,
      standard_error: result.standard_error && span * result.standard_error,
      interval: scaled(result.interval),
      task_interval: scaled(result.task_interval),
      detectable_gap: span * result.detectable_gap,
    },
  ];
}

/** B minus A for each figure that is a mean over tasks, on the tasks that both runs scored. */
export const pairFigures = (a: Scoreboard, b: Scoreboard): PairedFigure[] =>
  a.figures.flatMap((figure) =>
    pairFigure(
      figure,
      b.figures.find(({ key }) => key === figure.key)?.per_task,
      a.stopped_early ?? b.stopped_early,
    ),
  );

const describeInterval = ([low, high]: [number, number], unit: Unit): string =>
  `${formatDifference(low, unit)} to ${formatDifference(high, unit)}`;

const describeConclusion = (result: Pick<PairedResult, 'conclusion' | 'on_these_repositories'>): string =>
  result.on_these_repositories === 'inconclusive' ? 'Inconclusive' : `B is ${conclusionInWords(result)}`;

export const pairedTable = (figures: readonly PairedFigure[]): ScoreTable => ({
  key: 'paired',
  title: 'Paired differences',
  detail: 'On the tasks that both runs scored.',
  columns: ['Figure', 'Tasks', 'B minus A', '95% interval', 'p', 'Conclusion'],
  rows: figures.map(({ title, unit, tasks, difference, interval, p_value: p, ...claims }) => [
    title,
    { value: tasks, unit: 'count' },
    formatDifference(difference, unit),
    describeInterval(interval, unit),
    p < 0.001 ? '< 0.001' : p.toFixed(3),
    describeConclusion(claims),
  ]),
});

/** Each key's part in A and in B. `either` is whichever there is. */
function paired<Part extends { key: string }>(inA: Part[], inB: Part[]) {
  const find = (parts: Part[], key: string) => parts.find((part) => part.key === key);
  return [...inA, ...inB.filter(({ key }) => !find(inA, key))].map((either) => {
    const [a, b] = [find(inA, either.key), find(inB, either.key)];
    const detail = (part?: Part) => (part && 'detail' in part ? part.detail : undefined);
    // A line that is true of one run only would mislead about the other.
    return { a, b, either: detail(a) === detail(b) ? either : { ...either, detail: undefined } };
  });
}

function difference(a?: Figure, b?: Figure): string | null {
  if (a?.value == null || b?.value == null) return null;
  return formatDifference(b.value - a.value, a.unit);
}

function figureTable(a: Figure[], b: Figure[]): ScoreTable {
  const amount = (figure?: Figure) => (figure ? { value: figure.value, unit: figure.unit } : null);
  return {
    key: 'figures',
    title: 'Headline figures',
    detail: 'Each is over all the tasks of its own run, and not only those that both runs graded.',
    columns: ['Figure', 'A', 'B', 'B minus A'],
    rows: paired(a, b).map(({ a, b, either }) => [either.title, amount(a), amount(b), difference(a, b)]),
  };
}

/** Every row twice, A's above B's, under the columns of both. */
function mergeTables({ a, b, either }: ReturnType<typeof paired<ScoreTable>>[number]): ScoreTable {
  const sides = Object.entries({ A: a, B: b }).map(([side, table]) => ({
    side,
    columns: table?.columns ?? [],
    rows: new Map(table?.rows.map((row) => [row[0], row])),
  }));
  const headings = uniq(sides.flatMap(({ columns }) => columns.slice(1)));
  return {
    ...either,
    columns: [either.columns[0] ?? '', 'Run', ...headings],
    rows: uniq(sides.flatMap(({ rows }) => [...rows.keys()])).flatMap((name) =>
      sides.map(({ side, columns, rows }): ScoreTable['rows'][number] => [
        name,
        side,
        ...headings.map((heading) => rows.get(name)?.[columns.indexOf(heading)] ?? null),
      ]),
    ),
  };
}

function mergeCharts({ a, b, either }: ReturnType<typeof paired<TurnChart>>[number]): TurnChart {
  const series = Object.entries({ A: a, B: b }).flatMap(([side, chart]) =>
    (chart?.series ?? []).map((one) => ({ ...one, name: `${side}: ${one.name}` })),
  );
  return { ...either, series };
}

/** Two runs' scoreboards as one, which is drawn like any other. */
export function sideBySide(a: Scoreboard, b: Scoreboard): Scoreboard {
  const sideOf = (note: string) => (!b.notes.includes(note) ? 'A: ' : a.notes.includes(note) ? '' : 'B: ');
  const figures = [pairedTable(pairFigures(a, b)), figureTable(a.figures, b.figures)];
  return {
    title: a.title,
    figures: [],
    tables: [
      ...figures.filter(({ rows }) => rows.length > 0),
      ...paired(a.tables, b.tables).map(mergeTables),
    ],
    charts: paired(a.charts, b.charts).map(mergeCharts),
    notes: uniq([...a.notes, ...b.notes]).map((note) => sideOf(note) + note),
  };
}
