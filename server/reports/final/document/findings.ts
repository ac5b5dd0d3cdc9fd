import { chunk } from 'es-toolkit';
import { signedPoints } from '@/server/domain/comparison/wording';
import { formatCell } from '@/server/domain/scoreboard/wording';
import { percent, plural } from '@/server/domain/words';
import type { OwnMetrics, Tally } from '../model';
import {
  type Block,
  type Cell,
  heading,
  money,
  type Table,
  numberColumn,
  paragraph,
  spaced,
  table,
  taskTable,
  grouped,
  textColumn,
} from './blocks';
import { curveChart, dollarTick } from './charts';
import type { ShownRun, Subject } from './subject';

const MOST_ROOMY_COLUMNS = 6;
const WIDEST_SHARE = 30;
/** A column's padding, in characters. */
const GAP = 3;

function drawTable({ title, detail, columns, rows }: OwnMetrics['tables'][number]): Block[] {
  const texts = rows.map((row) => row.map(formatCell));
  const sized = columns.map((name, i) => {
    const pieces = [...name.split(' '), ...texts.map((row) => row[i] ?? '')];
    const share = GAP + Math.min(WIDEST_SHARE, Math.max(...pieces.map(({ length }) => length)));
    return (i > 0 ? numberColumn : textColumn)(name, share);
  });
  return [
    paragraph(detail ? `${title}. ${detail}` : `${title}.`),
    { ...table(sized, texts), dense: columns.length > MOST_ROOMY_COLUMNS },
  ];
}

export const ownMetrics = ({ pairs }: Subject): Block[] =>
  pairs.flatMap(({ a, b, scoreboard }) =>
    scoreboard
      ? [
          heading(`${scoreboard.title}: its own metrics${pairs.length > 1 ? `, for ${b.name}` : ''}`),
          paragraph([`Here A is ${a.name}, and B is ${b.name}.`, ...scoreboard.notes].join(' ')),
          ...scoreboard.tables.flatMap(drawTable),
        ]
      : [],
  );

type Measure = [name: string, show: (side: ShownRun['figures']) => string];

const NOTHING = '–';
const MOST_RUNS_ACROSS = 5;

/** A column for each run, in as many tables as it takes. Each row is a name, and then a cell for each run. */
export function acrossRuns(
  runs: readonly ShownRun[],
  title: string,
  rows: Cell[][],
  column = numberColumn,
): Table[] {
  const across = Math.ceil(runs.length / Math.ceil(runs.length / MOST_RUNS_ACROSS));
  return chunk(runs, across).map((some, n) =>
    table(
      [textColumn(title, 5), ...some.map((run) => column(run.heading, 3))],
      rows.map(([name = '', ...cells]) => [name, ...cells.slice(n * across, (n + 1) * across)]),
    ),
  );
}

const sideBySide = (runs: readonly ShownRun[], title: string, measures: Measure[]): Block[] =>
  acrossRuns(
    runs,
    title,
    measures.map(([name, show]) => [name, ...runs.map(({ figures }) => show(figures))]),
  );

function shortfallOf({ resolved, unresolved, technical_failure: failures, reasons }: Tally): string {
  const samples = resolved + unresolved + failures;
  if (samples > 1) return `${resolved} of ${samples}`;
  return failures > 0 ? 'technical failure' : reasons.map(spaced).join(', ') || 'unresolved';
}

export function flippedTasks({ pairs, tasks }: Subject): Block[] {
  const lists = pairs.flatMap(({ a, b, outcomes }) => {
    const wonBy = (outcome: string, winner: ShownRun, loser: ShownRun): Block[] => {
      const won = new Set(outcomes.filter((one) => one.outcome === outcome).map(({ task_id }) => task_id));
      const entries = tasks.flatMap(({ task_id }, i) => {
        const tally = won.has(task_id) && loser.tallies[i];
        return tally ? [[task_id, { text: shortfallOf(tally), colour: 'muted' as const }]] : [];
      });
      if (entries.length === 0) return [];
      return [
        paragraph(`${winner.name} resolved ${plural(entries.length, 'task')} that ${loser.name} did not:`),
        taskTable(entries, { after: [textColumn(`In ${loser.heading}`, 84)] }),
      ];
    };
    return [...wonBy('only_b', b, a), ...wonBy('only_a', a, b)];
  });
  return lists.length > 0 ? [heading('Flipped tasks'), ...lists] : [];
}

function scores({ runs, scope }: Subject): Block[] {
  const names = [...new Set(runs.flatMap(({ figures }) => Object.keys(figures.scores)))];
  if (names.length === 0) return [];
  const measures = names.map((name): Measure => [name, (side) => side.scores[name]?.toFixed(3) ?? NOTHING]);
  return [heading('Scores'), ...sideBySide(runs, `Mean over ${scope}`, measures)];
}

function cost({ runs, scope }: Subject): Block[] {
  if (runs.every(({ figures }) => figures.cost === null && figures.tokens === 0)) return [];
  const series = runs.flatMap((shown) => {
    const points = shown.figures.spend_curve?.map(({ cap, rate }): [number, number] => [cap, rate]);
    return points?.some(([cap]) => cap > 0) ? [{ shown, points }] : [];
  });
  const curve = {
    series,
    stepped: true,
    xTitle: 'Cap on spend for each attempt',
    xName: dollarTick,
    caption: 'The rate that each run would have had if every attempt that cost more than the cap had failed.',
  };
  return [
    heading('Cost'),
    ...sideBySide(runs, `On ${scope}`, [
      ['Total', (side) => money(side.cost)],
      ['For each attempt', (side) => money(side.cost_per_attempt)],
      ['For each resolved attempt', (side) => (side.resolved > 0 ? money(side.cost_per_resolved) : NOTHING)],
      ['Tokens', (side) => (side.tokens > 0 ? grouped(side.tokens) : NOTHING)],
    ]),
    ...(series.length > 0 ? [curveChart(curve)] : []),
  ];
}

function turns({ runs }: Subject): Block[] {
  const most = Math.max(...runs.map(({ figures }) => figures.by_turn.length));
  if (most < 2) return [];
  const series = runs.map((shown) => ({
    shown,
    points: shown.figures.by_turn.map(({ turn, rate }): [number, number] => [turn, rate]),
  }));
  const caption = 'The rate that each run would have had if every attempt had stopped after that turn.';
  const measures = Array.from({ length: most }, (_unused, i): Measure => [
    `Turn ${i + 1}`,
    (side) => percent(side.by_turn[i]?.rate ?? side.rate),
  ]);
  return [
    heading('Turns'),
    curveChart({ series, stepped: false, xTitle: 'Turn', xName: String, caption }),
    ...sideBySide(runs, 'Rate after', measures),
  ];
}

function duo({ runs }: Subject): Block[] {
  const duos = runs.filter(({ figures }) => figures.duo);
  if (duos.length === 0) return [];
  const measure = (name: string, field: string, show = percent): Measure => [
    name,
    (side) => (side.duo?.[field] === undefined ? NOTHING : show(side.duo[field])),
  ];
  return [
    heading('Duo'),
    ...sideBySide(duos, 'Resolved rate', [
      measure('First coder alone', 'coder_a'),
      measure('Second coder alone', 'coder_b'),
      measure('A coin flip between them', 'coin_flip'),
      measure('The chosen candidate', 'chosen'),
      measure('The better of the two', 'best_of_two'),
      measure('Points that selection adds over a coin flip', 'selection_gain', signedPoints),
      measure('Of those, by the adjudicator', 'adjudicator_gain', signedPoints),
    ]),
  ];
}

function failures({ runs }: Subject): Block[] {
  const rows = runs.flatMap((run) =>
    run.failures.map(({ task_id, sample, reason }) => [
      task_id,
      run.heading,
      String(sample),
      spaced(reason ?? ''),
    ]),
  );
  const columns = [
    textColumn('Task', 5),
    textColumn('Run', 3),
    textColumn('Sample', 1.5),
    textColumn('Reason', 2.5),
  ];
  return rows.length > 0 ? [heading('Technical failures'), { ...table(columns, rows), dense: true }] : [];
}

/** Each section appears only where it has data. */
export const findings = (subject: Subject): Block[] =>
  [failures, scores, cost, turns, duo].flatMap((section) => section(subject));
