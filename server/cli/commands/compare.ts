import { mkdir, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { InvalidArgumentError } from '@commander-js/extra-typings';
import { uniq } from 'es-toolkit';
import { requireDataset } from '@/server/db/datasets';
import { findRun, requireRun } from '@/server/db/runs';
import { compareRuns, type Comparison } from '@/server/domain/comparison';
import type { Side } from '@/server/domain/comparison/side';
import { conclusionInWords, failuresInWords, signedPoints } from '@/server/domain/comparison/wording';
import { causeOf, isExpectedError, PatchcourtError } from '@/server/domain/errors';
import {
  applyGate,
  DEFAULT_MARGIN,
  GATE_EXIT_CODES,
  GATE_RULES,
  type GateRule,
  type GateSettings,
} from '@/server/domain/gate';
import { describeAdjusted } from '@/server/domain/judgement';
import { redact } from '@/server/domain/redact';
import { sideBySide } from '@/server/domain/scoreboard/side-by-side';
import { figureColumns } from '@/server/domain/scoreboard/wording';
import { listSome, percent, plural } from '@/server/domain/words';
import { comparisonSummary, failureSummary } from '@/server/reports/comparison-summary';
import { isEvidenceFolder, requireEvidence } from '@/server/reports/evidence/verify';
import { type Leaderboard, leaderboard } from '@/server/reports/leaderboard';
import { runFacts, scoreboardsOf } from '@/server/reports/run-facts';
import { type CommandDefinition, decimal } from '../command';
import { describeScoreboard, money, table } from '../format';
import type { Session } from '../session';

function sideRow(name: string, { id, rate, interval, cost_per_resolved: cost, labels }: Side) {
  return [
    name,
    id,
    percent(rate),
    `${percent(interval[0])} to ${percent(interval[1])}`,
    cost === null ? 'unknown' : money(cost),
    labels.join(', ').replaceAll('_', ' '),
  ];
}

export const warningLines = ({ warnings }: Comparison): string[] =>
  warnings.map(({ unfair, message }) => `${unfair ? 'Unfair' : 'Note'}: ${message}`);

function describeComparison(comparison: Comparison): string {
  const { a, b, tasks, unpaired, technical_failures: failures, without_failures: without } = comparison;
  const named = (outcome: string) =>
    listSome(
      tasks.filter((task) => task.outcome === outcome).map(({ task_id }) => task_id),
      5,
    );
  const failed = [...failures.a, ...failures.b].map(({ task_id }) => task_id);
  const left = [...unpaired.a, ...unpaired.b];
  const show = (value: unknown) => JSON.stringify(value).slice(0, 60);
  return [
    comparison.sentence,
    comparison.adjusted?.sentence,
    without && failuresInWords(without),
    warningLines(comparison).join('\n'),
    table([['', 'RUN', 'RATE', '95% INTERVAL', 'COST/RESOLVED', ''], sideRow('A', a), sideRow('B', b)]),
    table([
      ['only B', comparison.only_b, named('only_b')],
      ['only A', comparison.only_a, named('only_a')],
      ['both', comparison.both, ''],
      ['neither', comparison.neither, ''],
      ['p', comparison.p_value.toPrecision(3), comparison.test],
    ]),
    [a, b]
      .flatMap(({ id, duo }) =>
        duo
          ? `${id}: selection adds ${signedPoints(duo.selection_gain)} points over a coin flip, ${signedPoints(duo.adjudicator_gain)} of them by the adjudicator.`
          : [],
      )
      .join('\n'),
    failed.length > 0 && `${plural(failed.length, 'technical failure')}: ${listSome([...new Set(failed)])}`,
    left.length > 0 && `${plural(left.length, 'unpaired task')}: ${listSome(left)}`,
    comparison.differences.length > 0 &&
      table([
        ['SETTING', 'A', 'B'],
        ...comparison.differences.map((one) => [one.setting, show(one.a), show(one.b)]),
      ]),
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** A run's id wins over a folder of the same name, unless both arguments are evidence. */
async function factsOf(session: Session, name: string, isGated: boolean) {
  const isFolder =
    session.offline || ((await isEvidenceFolder(name)) && !(await findRun(await session.db(), name)));
  if (!isFolder) return runFacts(await session.db(), await requireRun(await session.db(), name));
  const { facts, changed } = await requireEvidence(name);
  if (isGated && changed.length > 0) {
    const message = `Corrected rules give another verdict for ${plural(changed.length, 'attempt')} of ${name}. Import the folder, rejudge it and export it again.`;
    throw new PatchcourtError('outdated_evidence', message);
  }
  return facts;
}

async function compare(session: Session, a: string, b: string, settings: GateSettings | undefined) {
  session.offline = (await isEvidenceFolder(a)) && (await isEvidenceFolder(b));
  const read = (name: string) => factsOf(session, name, settings !== undefined);
  const facts = [await read(a), await read(b)] as const;
  const comparison = compareRuns(...facts);
  const gate = settings && applyGate(...facts, settings);
  const scoreboard = scoreboardsOf(...facts);
  session.outcome = {
    json: { ...comparison, scoreboard, gate },
    text: [
      describeComparison(comparison),
      ...(scoreboard ? [describeScoreboard(sideBySide(scoreboard.a, scoreboard.b))] : []),
      ...(gate ? [[`${gate.headline}.`, ...gate.reasons].join('\n  ')] : []),
    ].join('\n\n'),
    exitCode: gate && GATE_EXIT_CODES[gate.result],
  };
  return comparisonSummary(comparison, gate);
}

function gateRules(text: string, earlier: GateRule[] = []): GateRule[] {
  const rules = text.split(',').map((word) => {
    const rule = GATE_RULES.find((one) => one === word.trim());
    if (!rule) throw new InvalidArgumentError(`Give ${GATE_RULES.join(' or ')}.`);
    return rule;
  });
  return uniq([...earlier, ...rules]);
}

function points(text: string): number {
  if (decimal(text) > 100) throw new InvalidArgumentError('Give a number from 0 to 100.');
  return decimal(text);
}

async function writeSummary(file: string | undefined, markdown: string): Promise<void> {
  if (file === undefined) return;
  try {
    await mkdir(path.dirname(file), { recursive: true });
    await writeFile(file, markdown);
  } catch (error) {
    throw new PatchcourtError('bad_output', `Cannot write the summary to "${file}": ${causeOf(error)}`);
  }
}

export const compareCommand: CommandDefinition = (command, session) =>
  command
    .description('say whether run B is better than run A')
    .argument('<a>', "the baseline: a run's id, or an evidence folder")
    .argument('<b>', "a run's id, or an evidence folder")
    .option(
      '--fail-if <rule>',
      'exit 1 if B is "worse", or has a "regression" on a task that A always solved, and 2 if that cannot be told; repeat it for both',
      gateRules,
    )
    .option(
      '--margin <points>',
      `how far the rate may fall before B counts as worse (default: ${DEFAULT_MARGIN})`,
      points,
    )
    .option('--markdown <file>', 'also write a short summary, for a pull request')
    .action(async (a, b, { failIf: rules, margin, markdown }) => {
      if (!rules && margin !== undefined)
        throw new PatchcourtError('usage', '--margin needs --fail-if worse.');
      const settings = rules && { rules, margin: margin ?? DEFAULT_MARGIN };
      const summary = await compare(session, a, b, settings).catch(async (error: unknown) => {
        await writeSummary(markdown, failureSummary(redact(causeOf(error), process.env)));
        // Under a gate, 1 means a broken rule and nothing else, such as an unknown run.
        throw settings && isExpectedError(error) && error.exitCode === 1
          ? new PatchcourtError(error.code, error.message)
          : error;
      });
      await writeSummary(markdown, summary);
    });

function ownMetrics(runs: Leaderboard['runs']): string[] {
  const columns = figureColumns(runs);
  const rows = runs.map(({ id, setting }, row) => [
    id,
    ...columns.map(({ cells }) => cells[row]),
    setting ?? '',
  ]);
  return columns.length > 0 ? [table([['RUN', ...columns.map(({ title }) => title), ''], ...rows])] : [];
}

function againstLeader(paired: NonNullable<Leaderboard['runs'][number]['against_leader']>): string {
  const remarks = [
    `p ${paired.holm_p_value.toPrecision(2)}`,
    paired.may_be_chance && 'may be chance among this many runs',
    paired.without_failures?.tasks &&
      `${signedPoints(paired.without_failures.difference)} without technical failures`,
  ];
  return `${signedPoints(paired.difference)}, ${conclusionInWords(paired)} (${remarks.filter(Boolean).join('; ')})`;
}

function describeLeaderboard({ dataset, leader, runs }: Leaderboard): string {
  if (runs.length === 0) return `No run on "${dataset.name}" has a verdict yet.`;
  const rows = runs.map(({ id, rate, spend, against_leader: paired, ...run }) => [
    run.rank ?? run.unranked,
    id,
    percent(rate.value),
    `${percent(rate.low)} to ${percent(rate.high)}`,
    `${run.tasks}/${dataset.tasks}`,
    run.counts.technical_failure,
    spend && (spend.complete ? money(spend.known) : 'unknown'),
    id === leader ? 'leader' : paired && againstLeader(paired),
    [...run.labels, ...(run.status === 'finished' ? [] : [run.status])].join(', ').replaceAll('_', ' '),
  ]);
  return [
    table([
      ['RANK', 'RUN', 'RATE', '95% INTERVAL', 'TASKS', 'TECHNICAL', 'COST', 'AGAINST LEADER', ''],
      ...rows,
    ]),
    "Technical failures count as not resolved. Differences are paired, in points, and p has Holm's correction.",
    ...runs.flatMap(({ id, adjusted }) =>
      adjusted ? `${id} is ranked as tested. ${describeAdjusted(adjusted)}` : [],
    ),
    ...ownMetrics(runs),
  ].join('\n\n');
}

export const leaderboardCommand: CommandDefinition = (command, session) =>
  command
    .description("rank a dataset's runs, and test each against the leader")
    .argument('<dataset>', "the dataset's name")
    .action(async (name) => {
      const db = await session.db();
      const board = await leaderboard(db, await requireDataset(db, name));
      session.outcome = { json: board, text: describeLeaderboard(board) };
    });
