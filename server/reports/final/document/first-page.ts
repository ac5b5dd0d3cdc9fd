import { partition } from 'es-toolkit';
import { failuresInWords, signedPoints, signedRange } from '@/server/domain/comparison/wording';
import type { LeftOutGroup, RunLabel } from '@/server/domain/run';
import { countBehind, stoppedEarly } from '@/server/domain/statistics';
import { percent, plural } from '@/server/domain/words';
import { type Report } from '../model';
import {
  type Block,
  grouped,
  heading,
  money,
  numberColumn,
  paragraph,
  shorten,
  table,
  textColumn,
} from './blocks';
import { resultChart } from './charts';
import { adjustedCaution } from './judgement';
import type { ShownRun, Subject } from './subject';

export const caution = (label: string, text: string): Block => ({
  kind: 'caution',
  label,
  text: shorten(text, 400),
});

export const note = (sentences: readonly string[]): Block[] =>
  sentences.length > 0 ? [{ kind: 'caution', label: 'Note', text: sentences.join(' ') }] : [];

export const pValue = (p: number): string => (p < 0.0001 ? '< 0.0001' : p.toFixed(4));

const LEFT_OUT: Record<LeftOutGroup['reason'], string> = {
  broken: 'found broken',
  flaky: 'found flaky',
  held: 'held as unfair',
  no_prediction: 'without a prediction',
  no_log: 'without a log',
  not_in_dataset: 'unknown to the dataset',
};

/** The comparison's own warnings cover the other labels. */
const LABELS: Partial<Record<RunLabel, string>> = {
  official_grading: "was graded by the benchmark's own rules, which keep changes to tests and runner hooks",
  imported_evidence: 'was imported from an evidence folder',
};

function technicalFailures({ comparison }: Report): Block[] {
  const { technical_failures: failures, without_failures: without } = comparison;
  if (!without) return [];
  const text = `${plural(failures.a.length, 'attempt')} of A and ${grouped(failures.b.length)} of B could not be graded. ${failuresInWords(without)}`;
  return [caution('Technical failures', text)];
}

export function remarksOn({ run, figures: { flagged } }: ShownRun, name: string): string[] {
  const left = run.left_out.map(
    ({ reason, task_ids }) => `${plural(task_ids.length, 'task')} ${LEFT_OUT[reason]}`,
  );
  return [
    ...run.labels.flatMap((label) => LABELS[label] ?? []),
    ...(left.length > 0 ? [`left out ${left.join(' and ')}`] : []),
    ...(flagged > 0 ? [`has ${plural(flagged, 'attempt')} with an integrity flag`] : []),
  ].map((remark) => `${name} ${remark}.`);
}

function cautions(report: Report, subject: Subject): Block[] {
  const { warnings, paired } = report.comparison;
  const unpaired = report.census.length - paired;
  const why = subject.runs.some(({ run }) => stoppedEarly(run))
    ? 'that a run has no verdict for'
    : 'without checks';
  const [stops, others] = partition(warnings, ({ code }) => code === 'stopped_early');
  return [
    ...adjustedCaution(subject),
    ...stops.map(({ message }) => caution('Stopped early', message)),
    ...technicalFailures(report),
    ...others.filter(({ unfair }) => unfair).map(({ message }) => caution('Unfair', message)),
    ...note([
      ...others
        .filter(({ unfair, code }) => !unfair && code !== 'technical_failures')
        .map((one) => one.message),
      ...subject.runs.flatMap((run) => remarksOn(run, `Run ${run.letter}`)),
      ...(unpaired > 0 ? [`No rate counts the ${plural(unpaired, 'task')} ${why}.`] : []),
    ]),
  ];
}

function rates({ runs }: Subject): Block {
  return table(
    [
      textColumn('Run', 28),
      numberColumn('Resolved', 15),
      numberColumn('Rate', 10),
      numberColumn('95% interval', 20),
      numberColumn('Technical failures', 13),
      numberColumn('Cost', 13),
      numberColumn('Cost per attempt', 13),
    ],
    runs.map(({ label, colour, figures, failures }) => {
      const { resolved, attempts, tasks, rate, interval } = figures;
      return [
        { text: label, colour },
        countBehind({ value: rate, resolved, judged: attempts, tasks }),
        percent(rate),
        interval.map(percent).join(' to '),
        grouped(failures.length),
        money(figures.cost),
        money(figures.cost_per_attempt),
      ];
    }),
  );
}

function difference({ comparison }: Report): Block {
  const { standard_error: error, p_value: p, detectable_gap: gap } = comparison;
  const points = (fraction: number) => (100 * fraction).toFixed(1);
  return table(
    [
      textColumn('Paired difference', 18),
      numberColumn('95% interval', 17),
      numberColumn('Standard error', 18),
      numberColumn(`p (${comparison.test})`, 22),
      numberColumn('Detectable gap', 18),
    ],
    [
      [
        `${signedPoints(comparison.difference)} points`,
        signedRange(comparison.interval),
        error === null ? 'undefined' : points(error),
        pValue(p),
        gap >= 1 ? 'too few tasks' : `${points(gap)} points`,
      ],
    ],
  );
}

function fourWays({ comparison }: Report, [first, second]: [ShownRun, ShownRun]): Block[] {
  const { both, only_a: onlyA, only_b: onlyB, neither, paired, a, b } = comparison;
  const samples =
    a.attempts + b.attempts > 2 * paired
      ? ' Here a run resolves a task if at least half of its samples do.'
      : '';
  return [
    heading('Where the runs agree'),
    paragraph(`They differ on ${grouped(onlyA + onlyB)} of ${plural(paired, 'paired task')}.${samples}`),
    table(
      [
        textColumn('Tasks', 3),
        numberColumn(`${second.heading} resolved`, 3),
        numberColumn(`${second.heading} unresolved`, 3),
        numberColumn('Total', 1),
      ],
      [
        [
          `${first.heading} resolved`,
          grouped(both),
          { text: grouped(onlyA), colour: 'a' },
          grouped(both + onlyA),
        ],
        [
          `${first.heading} unresolved`,
          { text: grouped(onlyB), colour: 'b' },
          grouped(neither),
          grouped(onlyB + neither),
        ],
        ['Total', grouped(both + onlyB), grouped(onlyA + neither), grouped(paired)],
      ],
    ),
  ];
}

/** The result, and straight after it all that qualifies it. */
export const firstPage = (report: Report, subject: Subject & { runs: [ShownRun, ShownRun] }): Block[] => [
  { kind: 'lead', text: report.comparison.sentence },
  ...cautions(report, subject),
  heading('Result'),
  rates(subject),
  resultChart(report),
  difference(report),
  ...fourWays(report, subject.runs),
];
