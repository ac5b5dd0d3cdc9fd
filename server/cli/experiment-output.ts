import { conclusionInWords, signedPoints, signedRange } from '@/server/domain/comparison/wording';
import { percent, plural } from '@/server/domain/words';
import type { Preview } from '@/server/experiments/preview';
import type { ExperimentReport } from '@/server/experiments/views';
import { money, table } from './format';

const cost = (dollars: number | null) => (dollars === null ? null : money(dollars));

export const previewLines = ({ arms, detectableGap, cost: estimate }: Preview): string[] => [
  table([
    ['ARM', 'SOLVER', 'ATTEMPTS TO DO', 'ESTIMATE'],
    ...arms.map((arm) => [arm.name, arm.title, arm.attemptCount, cost(arm.cost) ?? 'unknown']),
  ]),
  detectableGap.sentence,
  estimate.sentence,
];

function armTable({ arms, comparisons }: ExperimentReport): string {
  const rows = arms.map((arm) => {
    const against = comparisons.find((one) => one.arm === arm.name);
    return [
      arm.name,
      arm.rate === null ? null : `${arm.resolved}/${arm.attempts} ${percent(arm.rate)}`,
      arm.is_baseline
        ? 'baseline'
        : against &&
          `${signedPoints(against.difference)} (${signedRange(against.interval)}) ${conclusionInWords(against)}`,
      cost(arm.cost_per_attempt),
      arm.time && `${arm.time.median_seconds.toFixed(1)} s`,
      arm.run_id,
      arm.labels.join(', ').replaceAll('_', ' '),
    ];
  });
  return table([
    ['ARM', 'RESOLVED', 'POINTS AGAINST THE BASELINE', 'COST/ATTEMPT', 'MEDIAN TIME', 'RUN', ''],
    ...rows,
  ]);
}

function armNotes({
  name,
  run_id,
  status,
  stopped,
  technical_failures,
  unfinished,
}: ExperimentReport['arms'][number]) {
  return [
    stopped && `${name}: ${stopped.sentence} That saved ${plural(unfinished, 'attempt')}.`,
    status === 'cancelled' && `${name} is cancelled, with ${plural(unfinished, 'attempt')} left.`,
    technical_failures > 0 &&
      `${name} has ${plural(technical_failures, 'technical failure')}${stopped ? '.' : `: patchcourt retry ${run_id}`}`,
  ];
}

export function experimentText(report: ExperimentReport): string {
  const { experiment, arms, frontier, comparisons } = report;
  const warnings = comparisons.flatMap((one) => one.warnings.filter(({ unfair }) => unfair));
  const cap = experiment.max_cost === null ? '' : ` of its cap of ${money(experiment.max_cost)}`;
  const spent = experiment.cost ? `, and has spent ${money(experiment.cost)}${cap}` : '';
  const paragraphs = [
    [report.sentence, report.adjusted?.sentence],
    [armTable(report), comparisons.length > 0 && report.method],
    [
      frontier.length > 0 && `Not beaten on both rate and cost: ${frontier.join(', ')}`,
      ...new Set(warnings.map(({ message }) => `Unfair: ${message}`)),
      ...arms.flatMap(armNotes),
    ],
    [`Experiment ${experiment.id} is ${experiment.status}${spent}.`, experiment.status_reason],
  ];
  return paragraphs
    .map((lines) => lines.filter(Boolean).join('\n'))
    .filter(Boolean)
    .join('\n\n');
}

/** An unresolved task is a result here, and no unmet check. */
export function exitCodeOf({ experiment: { status, counts } }: ExperimentReport): number {
  if (counts.technical_failure > 0 || status === 'paused') return 2;
  return status === 'finished' ? 0 : 1;
}
