import {
  conclusionInWords,
  failuresInWords,
  signedPoints,
  signedRange,
} from '@/server/domain/comparison/wording';
import { countBehind } from '@/server/domain/statistics';
import { listSome, percent, plural } from '@/server/domain/words';
import { groupsBy } from '../groups';
import type { ExperimentReport } from '../experiment-model';
import { type Block, grouped, heading, money, numberColumn, paragraph, table, textColumn } from './blocks';
import { costChart, differencesChart } from './charts';
import { caution, note, pValue, remarksOn } from './first-page';
import { adjustedCaution } from './judgement';
import type { Subject } from './subject';

const armsOf = ({ result }: ExperimentReport, { runs }: Subject) =>
  result.arms.flatMap((arm, i) =>
    runs[i] ? { ...arm, shown: runs[i], cell: { text: runs[i].label, colour: runs[i].colour } } : [],
  );

type Arms = ReturnType<typeof armsOf>;

function earlyStops({ result }: ExperimentReport, arms: Arms): Block[] {
  if (!result.stopped_early) return [];
  const byStop = groupsBy(
    arms.filter(({ stopped }) => stopped),
    ({ stopped }) => stopped?.sentence,
  );
  const stops = [...byStop].map(
    ([sentence, own]) => `${own.map(({ name }) => name).join(', ')}: ${sentence}`,
  );
  const text = `${stops.join(' ')} The intervals allow for that, but a gap that ends an arm early tends to overstate the true one.`;
  return [{ kind: 'caution', label: 'Stopped early', text }];
}

const OF_A_PAIR = /^(different_|technical_failures)/;

/** Each warning is given once, with the arms that it is about. */
function warningsOf({ result }: ExperimentReport) {
  const all = result.comparisons.flatMap(({ arm, warnings }) =>
    warnings
      .filter(({ code }) => code !== 'stopped_early')
      .map(({ code, unfair, message }) => ({
        unfair,
        text: message,
        arm: OF_A_PAIR.test(code) ? [arm] : [],
      })),
  );
  return [...groupsBy(all, ({ text }) => text)].map(([text, own]) => {
    const arms = own.flatMap(({ arm }) => arm).join(', ');
    return {
      unfair: own.some(({ unfair }) => unfair),
      text: arms ? `${arms} against ${result.baseline}: ${text}` : text,
    };
  });
}

function technicalFailures(arms: Arms): Block[] {
  const counts = arms.flatMap(({ name, technical_failures: count }) =>
    count > 0 ? `${plural(count, 'attempt')} of ${name}` : [],
  );
  const text = `${counts.join(', ')} could not be graded. They count as not resolved, and a conclusion must also hold without them.`;
  return counts.length > 0 ? [caution('Technical failures', text)] : [];
}

function cautions(report: ExperimentReport, subject: Subject, arms: Arms): Block[] {
  const warnings = warningsOf(report);
  const late = report.experiment.arms.filter((arm) => arm.late).map(({ name }) => name);
  return [
    ...adjustedCaution(subject),
    ...earlyStops(report, arms),
    ...technicalFailures(arms),
    ...warnings.filter(({ unfair }) => unfair).map(({ text }) => caution('Unfair', text)),
    ...note([
      ...warnings.filter(({ unfair }) => !unfair).map(({ text }) => text),
      ...subject.runs.flatMap((run) => remarksOn(run, run.name)),
      ...(late.length > 0 ? [`Added after the launch: ${late.join(', ')}.`] : []),
    ]),
  ];
}

const rates = (arms: Arms): Block =>
  table(
    [
      textColumn('Arm', 32),
      numberColumn('Resolved', 15),
      numberColumn('Rate', 10),
      numberColumn('95% interval', 20),
      numberColumn('Cost', 13),
      numberColumn('Cost per attempt', 13),
    ],
    arms.map(({ cell, is_baseline: isBaseline, cost, cost_per_attempt: each, shown: { figures } }) => [
      isBaseline ? { ...cell, text: `${cell.text} (baseline)` } : cell,
      countBehind({ ...figures, value: figures.rate, judged: figures.attempts }),
      percent(figures.rate),
      figures.interval.map(percent).join(' to '),
      money(cost),
      money(each),
    ]),
  );

function againstBaseline({ result }: ExperimentReport, arms: Arms): Block[] {
  const compared = arms.flatMap((arm) => {
    const comparison = result.comparisons.find((one) => one.arm === arm.name);
    return comparison ? { ...comparison, cell: arm.cell, shown: arm.shown } : [];
  });
  if (compared.length === 0) return [];
  const columns = [
    textColumn('Arm', 26),
    numberColumn('Tasks', 9),
    numberColumn('Won', 8),
    numberColumn('Lost', 8),
    numberColumn('Points', 10),
    numberColumn('95% interval', 20),
    numberColumn('p', 12),
    numberColumn('Conclusion', 18),
  ];
  const rows = compared.map((one) => [
    one.cell,
    ...[one.paired, one.only_b, one.only_a].map(grouped),
    signedPoints(one.difference),
    signedRange(one.interval),
    pValue(one.p_value),
    conclusionInWords(one),
  ]);
  const levels = [...new Set(compared.map(({ alpha }) => Number(alpha.toPrecision(2))))].join(' or ');
  return [
    heading(`Against the baseline, ${result.baseline}`),
    table(columns, rows),
    differencesChart(compared, `${result.method} To count, a p-value must be below ${levels}.`),
    ...compared.flatMap(({ arm, without_failures: without }) =>
      without ? paragraph(`${arm}: ${failuresInWords(without)}`) : [],
    ),
  ];
}

function rateAgainstCost({ result: { frontier } }: ExperimentReport, arms: Arms): Block[] {
  const placed = arms.flatMap(({ shown, rate, cost_per_attempt: cost, on_frontier: onFrontier }) =>
    onFrontier === null || cost === null || rate === null ? [] : { shown, rate, cost, onFrontier },
  );
  if (placed.length < 2) return [];
  const standing = ({ on_frontier: onFrontier, dominated_by: by, cost_per_attempt: cost }: Arms[number]) =>
    onFrontier === null
      ? cost === null
        ? 'cost unknown'
        : 'an oracle'
      : onFrontier
        ? 'nobody'
        : listSome(by);
  return [
    heading('Rate against cost'),
    costChart(placed),
    paragraph(
      `No arm beats ${frontier.length > 1 ? 'these' : 'this'} on both rate and cost: ${frontier.join(', ')}.`,
    ),
    table(
      [
        textColumn('Arm', 4),
        numberColumn('Rate', 1.5),
        numberColumn('Cost per attempt', 2.5),
        numberColumn('Beaten on both by', 4),
      ],
      arms.map((arm) => [
        arm.cell,
        percent(arm.shown.figures.rate),
        money(arm.cost_per_attempt),
        standing(arm),
      ]),
    ),
  ];
}

function duration(seconds: number | undefined): string {
  if (seconds === undefined) return '–';
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function time(arms: Arms): Block[] {
  if (arms.every((arm) => !arm.time)) return [];
  const columns = [
    textColumn('Arm', 2),
    ...['Median attempt', 'Mean attempt', 'All attempts'].map((name) => numberColumn(name, 1)),
  ];
  const rows = arms.map(({ cell, time: own }) => [
    cell,
    ...[own?.median_seconds, own?.mean_seconds, own?.total_seconds].map(duration),
  ]);
  return [heading('Time'), table(columns, rows)];
}

/** The result with all that qualifies it, and then each arm's rate, cost and time. */
export function experimentOpening(report: ExperimentReport, subject: Subject): Block[] {
  const arms = armsOf(report, subject);
  return [
    { kind: 'lead', text: report.result.sentence },
    ...cautions(report, subject, arms),
    heading('Result'),
    rates(arms),
    ...againstBaseline(report, arms),
    ...rateAgainstCost(report, arms),
    ...time(arms),
  ];
}

export function experimentMethod({ result, experiment }: ExperimentReport): Block[] {
  const looks = experiment.stop_early
    ? ' The results were looked at after every attempt, so the intervals are confidence sequences, which hold wherever an arm ends. Two arms are compared on the tasks that both had finished without a gap in that order.'
    : '';
  return [
    heading('Method'),
    paragraph(
      `The arms of the experiment “${experiment.id}” took the same tasks in one seeded order. Samples are averaged within a task, and each rate is the mean over tasks. A technical failure counts as not resolved. An arm’s difference is the mean over tasks of its rate minus the baseline’s, in percentage points; it wins a task that only it resolves, in at least half of its samples. ${result.method}${looks} Where tasks share repositories, an interval is widened to allow for that.`,
    ),
    paragraph(
      'An arm is called better or worse only if its interval excludes zero, both with technical failures and without them. An arm is called the best only if every other is shown to be beaten, corrected for all pairs. Inconclusive does not mean equal. Rate against cost takes the figures as measured, with no test.',
    ),
  ];
}
