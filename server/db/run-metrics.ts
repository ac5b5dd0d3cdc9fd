import {
  and,
  type AnyColumn,
  count,
  desc,
  eq,
  isNotNull,
  isNull,
  ne,
  or,
  sql,
  type SQL,
  sum,
} from 'drizzle-orm';
import { alias } from 'drizzle-orm/pg-core';
import { pick, range, sumBy, uniq } from 'es-toolkit';
import type { AttemptFacts } from '@/server/domain/run-facts';
import { arePassOrFail, passAtK, passRate } from '@/server/domain/statistics';
import type { Verdict } from '@/server/domain/verdict';
import type { Db } from './client';
import { countWhere, describeTally, finishedIn, rateOf, sampleGroups, tallyColumns } from './run-summary';
import { requireRun } from './runs';
import { attempts, candidates, evaluations, tasks, turns } from './schema';
import { workedMs } from './work-clock';

const sumOf = (column: AnyColumn) => sql`coalesce(sum(${column}), 0)`.mapWith(Number);

export const spendColumns = {
  tokens: sumOf(attempts.tokens),
  cost: sumOf(attempts.cost),
  modelCalls: sumOf(attempts.modelCalls),
  unpricedCalls: sumOf(attempts.unpricedCalls),
};
type Spend = Record<keyof typeof spendColumns, number>;

/** Dollars are null while any call's cost is unknown; `known_cost` is then a lower bound. */
export function describeSpend({ tokens, cost, modelCalls, unpricedCalls }: Spend) {
  return { tokens, model_calls: modelCalls, cost: unpricedCalls > 0 ? null : cost, known_cost: cost };
}

export async function runSpend(db: Db, runId: string) {
  const [total] = await db.select(spendColumns).from(attempts).where(eq(attempts.runId, runId));
  return describeSpend(total as Spend);
}

/** What the rate would have been had every attempt stopped after turn n. Under public feedback it can fall. */
export async function ratesByTurn(db: Db, runId: string, maxTurns: number) {
  const isResolved = sql`${evaluations.verdict} = 'resolved'`;
  const isLast = sql`${turns.evaluationId} = ${attempts.evaluationId}`;
  const rows = await db
    .select({
      turn: turns.number,
      resolved: countWhere(isResolved),
      endedResolved: countWhere(sql`${isResolved} and ${isLast}`),
      endedJudged: countWhere(sql`${evaluations.verdict} is not null and ${isLast}`),
    })
    .from(attempts)
    .innerJoin(turns, eq(turns.attemptId, attempts.id))
    .innerJoin(evaluations, eq(evaluations.id, turns.evaluationId))
    .where(finishedIn(runId))
    .groupBy(turns.number)
    .orderBy(turns.number);
  const judged = sumBy(rows, (row) => row.endedJudged);
  const first = rows[0]?.turn ?? 1;
  if (judged === 0) return [];
  return range(first, first + maxTurns).map((turn) => {
    const resolved = sumBy(rows, (row) =>
      row.turn < turn ? row.endedResolved : row.turn === turn ? row.resolved : 0,
    );
    return { turn, resolved, attempts: judged, rate: resolved / judged };
  });
}

/** Both coders' verdicts in the last turn of each finished Duo attempt. */
function duoOutcomes(db: Db, runId: string) {
  const [a, b] = [alias(candidates, 'a'), alias(candidates, 'b')];
  const verdictOf = (candidate: typeof a | typeof b) =>
    sql<Verdict | null>`(select e.verdict from evaluations e where e.candidate_id = ${candidate.id} order by e.id desc limit 1)`;
  return db
    .select({
      attemptId: attempts.id,
      selection: turns.selection,
      choseA: a.chosen,
      a: verdictOf(a).as('verdict_a'),
      b: verdictOf(b).as('verdict_b'),
    })
    .from(attempts)
    .innerJoin(turns, and(eq(turns.attemptId, attempts.id), eq(turns.evaluationId, attempts.evaluationId)))
    .innerJoin(a, and(eq(a.turnId, turns.id), eq(a.role, 'coder_a')))
    .innerJoin(b, and(eq(b.turnId, turns.id), eq(b.role, 'coder_b')))
    .where(finishedIn(runId));
}

/** How each finished Duo attempt chose, by the attempt's id. */
export async function duosOf(db: Db, runId: string): Promise<Map<number, NonNullable<AttemptFacts['duo']>>> {
  return new Map(
    (await duoOutcomes(db, runId)).map(({ attemptId, selection, choseA, a, b }) => [
      attemptId,
      { chosen: choseA ? 'coder_a' : 'coder_b', selection, coder_a: a, coder_b: b },
    ]),
  );
}

/** A choice mattered where one candidate is resolved and the other is unresolved. */
export async function duoSummary(db: Db, runId: string) {
  const outcomes = duoOutcomes(db, runId).as('outcomes');
  const { selection, choseA, a, b } = outcomes;
  const kinds = await db
    .select({ selection, choseA, a, b, size: count() })
    .from(outcomes)
    .groupBy(sql`1, 2, 3, 4`)
    .orderBy(sql`1`);
  const groups = uniq(kinds.map((kind) => kind.selection)).map((selection) => {
    const own = kinds.filter((kind) => kind.selection === selection);
    type Test = (kind: (typeof kinds)[number]) => boolean;
    const among = (test: Test) => sumBy(own.filter(test), ({ size }) => size);
    const chosen: Test = ({ choseA, a, b }) => (choseA ? a : b) === 'resolved';
    const mattered: Test = ({ a, b }) => [a, b].includes('resolved') && [a, b].includes('unresolved');
    return {
      selection,
      attempts: among(() => true),
      coder_a: among(({ a }) => a === 'resolved'),
      coder_b: among(({ b }) => b === 'resolved'),
      chosen: among(chosen),
      best_of_two: among(({ a, b }) => [a, b].includes('resolved')),
      mattered: among(mattered),
      right: among((kind) => mattered(kind) && chosen(kind)),
    };
  });
  type Column = Exclude<keyof (typeof groups)[number], 'selection'>;
  const total = (column: Column, among = groups) => sumBy(among, (group) => group[column]);
  const adjudicated = groups.filter(({ selection }) => selection?.startsWith('adjudicated'));
  return {
    attempts: total('attempts'),
    coder_a: total('coder_a'),
    coder_b: total('coder_b'),
    chosen: total('chosen'),
    best_of_two: total('best_of_two'),
    selection: { mattered: total('mattered'), right: total('right') },
    adjudicator: {
      decided: total('attempts', adjudicated),
      mattered: total('mattered', adjudicated),
      right: total('right', adjudicated),
    },
    by_reason: groups.map((group) => ({
      reason: group.selection,
      ...pick(group, ['attempts', 'mattered', 'right']),
    })),
  };
}

/** pass@k and the mean of a score that is a pass or a failure. */
async function passOrFailScore(db: Db, runId: string, score: SQL) {
  // A technical failure has no scores, and counts as a miss. A score that a task does not have is no miss.
  const counts = and(eq(attempts.runId, runId), or(isNull(attempts.scores), isNotNull(score)));
  const groups = await sampleGroups(db, counts, { passes: sql`${score} >= 1` });
  return { mean: groups.length > 0 ? passRate(groups).value : 0, pass_at_k: passAtK(groups) };
}

/** The mean over tasks of the attempts that have this score. A technical failure measured nothing. */
async function meanScore(db: Db, runId: string, value: SQL) {
  const perTask = db
    .select({ mean: sql<number | null>`avg(${value})`.as('mean') })
    .from(attempts)
    .where(and(finishedIn(runId), ne(attempts.verdict, 'technical_failure')))
    .groupBy(attempts.taskId)
    .as('per_task');
  const [row] = await db.select({ mean: sql<number | null>`avg(${perTask.mean})::float8` }).from(perTask);
  return { mean: row?.mean ?? 0, pass_at_k: {} };
}

/** pass@k of the verdict, and of each score that is a pass or a failure. Other scores have only a mean. */
export async function passRates(db: Db, runId: string) {
  const seen = await db.execute<{ name: string; value: number }>(sql`
    select distinct score.key as name, score.value::float8 as value
    from ${attempts}, jsonb_each(${attempts.scores}) score
    where ${finishedIn(runId)} and ${attempts.verdict} <> 'technical_failure' order by 1`);
  const summarise = arePassOrFail(seen.map(({ value }) => value)) ? passOrFailScore : meanScore;
  const scores: Record<string, Awaited<ReturnType<typeof passOrFailScore>>> = {};
  for (const name of new Set(seen.map((score) => score.name))) {
    scores[name] = await summarise(db, runId, sql`(${attempts.scores} ->> ${name})::float8`);
  }
  return { pass_at_k: passAtK(await sampleGroups(db, eq(attempts.runId, runId))), scores };
}

const BINS = 12;
const MOST_GROUPS = 200;

/** Changes whenever one of the run's attempts ends, starts again or is graded again. */
export async function gradingVersion(db: Db, runId: string): Promise<string> {
  const [row] = await db
    .select({ ended: count(), evaluations: sum(attempts.evaluationId) })
    .from(attempts)
    .where(finishedIn(runId));
  return JSON.stringify(row);
}

/** Why attempts were not resolved, commonest first. */
export const failureReasons = (db: Db, runId: string) =>
  db
    .select({ reason: attempts.reason, verdict: attempts.verdict, attempts: count() })
    .from(attempts)
    .where(and(finishedIn(runId), ne(attempts.verdict, 'resolved')))
    .groupBy(attempts.reason, attempts.verdict)
    .orderBy(desc(count()), attempts.reason);

/** Why solvers stopped, commonest first. */
export const stopReasons = (db: Db, runId: string) =>
  db
    .select({ reason: attempts.stopReason, attempts: count() })
    .from(attempts)
    .where(and(finishedIn(runId), isNotNull(attempts.stopReason)))
    .groupBy(attempts.stopReason)
    .orderBy(desc(count()), attempts.stopReason);

/** The least of 1, 2, 5, 10, 20… times a power of ten that reaches `least`. */
function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** Attempts by some figure of theirs, in equal bins from zero. */
async function histogram(db: Db, where: SQL | undefined, figure: SQL) {
  const [{ most } = { most: null }] = await db
    .select({ most: sql<number | null>`max(${figure})` })
    .from(attempts)
    .where(where);
  if (!most || most < 0) return [];
  const step = roundStep(most / BINS);
  const groups = await db
    .select({
      bin: sql<number>`greatest(0, floor(${figure} / ${step}::float8))::int`,
      resolved: tallyColumns.resolved,
      attempts: count(),
    })
    .from(attempts)
    .where(where)
    .groupBy(sql`1`);
  return Array.from({ length: Math.max(...groups.map(({ bin }) => bin)) + 1 }, (_unused, i) => {
    const { resolved = 0, attempts = 0 } = groups.find(({ bin }) => bin === i) ?? {};
    return { from: i * step, to: (i + 1) * step, resolved, other: attempts - resolved };
  });
}

/** In seconds. */
export const timeHistogram = (db: Db, runId: string) =>
  histogram(
    db,
    and(finishedIn(runId), isNotNull(attempts.startedAt), isNotNull(attempts.finishedAt)),
    sql`(${workedMs(attempts)} / 1000)`,
  );

/** In dollars. Attempts with an unknown cost are left out. */
export const costHistogram = (db: Db, runId: string) =>
  histogram(db, and(finishedIn(runId), eq(attempts.unpricedCalls, 0)), sql`${attempts.cost}`);

/** The rate for each value of a task label, largest group first. Null stands for tasks without the label. */
export async function breakdown(db: Db, runId: string, label: string) {
  const run = await requireRun(db, runId);
  const groups = await db
    .select({ value: sql<string | null>`${tasks.labels} ->> ${label}::text`, ...tallyColumns })
    .from(attempts)
    .innerJoin(tasks, eq(tasks.id, attempts.taskId))
    .where(eq(attempts.runId, runId))
    .groupBy(sql`1`)
    .orderBy(desc(count()), sql`1`)
    .limit(MOST_GROUPS + 1);
  const ofTask = sql`(select labels ->> ${label}::text from tasks where tasks.id = "attempts"."task_id")`;
  const sampled = groups.some(({ lastSample }) => lastSample > 0)
    ? await sampleGroups(db, eq(attempts.runId, runId), { key: ofTask })
    : [];
  return Promise.all(
    groups.map(async ({ value, ...tally }) => ({
      value,
      ...describeTally(tally),
      rate: await rateOf(tally, () => Promise.resolve(sampled.filter(({ key }) => key === value)), run),
    })),
  );
}
