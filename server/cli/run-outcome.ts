import type { Run } from '@/server/db/runs';
import { describeAdjusted } from '@/server/domain/judgement';
import type { LeftOutGroup, RunCounts, RunLabel } from '@/server/domain/run';
import { listSome, percent, plural } from '@/server/domain/words';
import { writeOutputFolder } from '@/server/reports/output-folder';
import { type RunReport, runReport } from '@/server/reports/run-report';
import { homePath } from '@/server/system/paths';
import { describeScoreboard, money, table } from './format';
import type { Outcome, Session } from './session';

const MOST_ROWS = 50;

const LEFT_OUT: Record<LeftOutGroup['reason'], string> = {
  broken: 'that validation found broken',
  flaky: 'that validation found flaky',
  held: 'held as unfair (--include-held runs them)',
  no_prediction: 'without a prediction',
  no_log: 'without a log',
  not_in_dataset: 'that the dataset does not have',
};

export const leftOutLines = (groups: readonly LeftOutGroup[]): string[] =>
  groups.map(
    ({ reason, task_ids }) =>
      `Left out ${plural(task_ids.length, 'task')} ${LEFT_OUT[reason]}: ${listSome(task_ids)}`,
  );

export function describeCounts(counts: RunCounts, labels: readonly RunLabel[]): string {
  const { resolved, unresolved, technical_failure: failures, pending, unscored } = counts;
  const judged = resolved + unresolved + failures;
  const rate = judged > 0 ? ` (${((100 * resolved) / judged).toFixed(1)}%)` : '';
  const parts = [
    `${resolved} of ${judged} resolved${rate}`,
    plural(failures, 'technical failure'),
    ...(unscored > 0 ? [`${unscored} unscored`] : []),
    ...(pending > 0 ? [`${pending} pending`] : []),
  ];
  return parts.join(', ') + labels.map((label) => ` [${label.replaceAll('_', ' ')}]`).join('');
}

function metricLines({ by_turn: byTurn, duo, ...run }: RunReport['run'], hasScoreboard: boolean): string[] {
  const cost = run.cost === null ? 'cost unknown' : money(run.cost);
  const atK = (rates: Record<number, number>) =>
    Object.entries(rates)
      .map(([k, rate]) => `pass@${k} ${percent(rate)}`)
      .join(', ');
  return [
    run.config.samples > 1 && run.kind !== 'validation' && atK(run.pass_at_k),
    // A scoreboard knows which attempts a score applies to.
    ...Object.entries(hasScoreboard ? {} : run.scores).map(([name, { mean, pass_at_k }]) =>
      atK(pass_at_k) ? `${name}: ${atK(pass_at_k)}` : `${name}: mean ${mean.toFixed(3)}`,
    ),
    byTurn.length > 1 && `Resolved after each turn: ${byTurn.map(({ rate }) => percent(rate)).join(', ')}`,
    duo &&
      `Duo, of ${duo.attempts}: coder A ${duo.coder_a}, coder B ${duo.coder_b}, chosen ${duo.chosen}, best of two ${duo.best_of_two}`,
    duo &&
      `The adjudicator was right in ${duo.adjudicator.right} of the ${plural(duo.adjudicator.mattered, 'case')} where its choice mattered.`,
    run.model_calls > 0 &&
      `${plural(run.model_calls, 'model call')}, ${plural(run.tokens, 'token')}, ${cost}`,
  ].filter((line) => typeof line === 'string');
}

export function summaryLines({ run, scoreboard }: RunReport): string[] {
  return [
    ...(scoreboard ? [describeScoreboard(scoreboard), ''] : []),
    `Run ${run.id} is ${run.status}: ${describeCounts(run.counts, run.labels)}`,
    ...(run.adjusted ? [describeAdjusted(run.adjusted)] : []),
    ...(run.status_reason ? [run.status_reason] : []),
    ...metricLines(run, Boolean(scoreboard)),
    ...leftOutLines(run.left_out),
  ];
}

function attemptTable({ run, attempts }: RunReport): string[] {
  const rows = attempts
    .filter(({ status }) => status === 'finished')
    .map(({ task_id, sample, verdict, explanation, flags, reused }) => [
      run.config.samples > 1 ? `${task_id}#${sample}` : task_id,
      verdict ?? 'unscored',
      `${explanation}${reused ? ' [reused]' : ''}${flags.length > 0 ? ` [${flags.join(', ')}]` : ''}`,
    ]);
  if (rows.length === 0) return [];
  const rest =
    rows.length > MOST_ROWS ? [`and ${rows.length - MOST_ROWS} more: patchcourt show ${run.id}`] : [];
  return [table(rows.slice(0, MOST_ROWS)), ...rest, ''];
}

function exitCodeOf({ run, attempts }: RunReport): number {
  const { technical_failure: failures, unresolved, pending } = run.counts;
  if (failures > 0 || run.status === 'paused') return 2;
  const lacksPatch = attempts.some(
    ({ reason, patch_produced, tree_hash }) => reason === 'no_checks' && !patch_produced && !tree_hash,
  );
  return unresolved > 0 || pending > 0 || lacksPatch ? 1 : 0;
}

/** What every command that carries a run to its end prints and writes. */
export async function runOutcome(
  session: Session,
  run: Run,
  options: { output?: string; detach?: boolean },
): Promise<Outcome> {
  const db = await session.db();
  const report = await runReport(db, run);
  session.runId = run.id;
  if (options.detach)
    return { json: report, text: `Queued ${run.id}. Follow it with: patchcourt show ${run.id}` };
  const output = options.output ?? homePath('runs', run.id);
  await writeOutputFolder(db, report, output);
  return {
    json: { ...report, output_dir: output },
    text: [...attemptTable(report), ...summaryLines(report), `Files: ${output}`].join('\n'),
    exitCode: session.exitCode(exitCodeOf(report)),
  };
}
