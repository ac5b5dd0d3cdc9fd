import { asc, eq, sql } from 'drizzle-orm';
import { pick } from 'es-toolkit';
import { benchmarkFor, benchmarks } from '@/server/benchmarks';
import type { Db } from '@/server/db/client';
import { requireDataset } from '@/server/db/datasets';
import { decisionsOf } from '@/server/db/judgement/list';
import { duosOf } from '@/server/db/run-metrics';
import type { Run } from '@/server/db/runs';
import { attempts, evaluations, tasks } from '@/server/db/schema';
import { adjustmentsOf } from '@/server/domain/judgement';
import type { AttemptFacts, RunFacts, TaskFacts } from '@/server/domain/run-facts';
import type { Scoreboard } from '@/server/domain/scoreboard';
import { type PairedFigure, pairFigures } from '@/server/domain/scoreboard/side-by-side';
import { stoppedEarly } from '@/server/domain/statistics';

function attemptRows(db: Db, run: Run) {
  const turnResults = sql<[AttemptFacts['verdict'], AttemptFacts['scores']][]>`(
    select coalesce(json_agg(json_build_array(e.verdict, e.scores) order by t.number), '[]')
    from turns t join evaluations e on e.id = t.evaluation_id
    where t.attempt_id = "attempts"."id")`;
  return db
    .select({
      attempt: {
        ...pick(attempts, ['id', 'sample', 'status', 'verdict', 'reason', 'flags', 'scores']),
        ...pick(attempts, ['cost', 'tokens', 'modelCalls', 'unpricedCalls']),
      },
      turns: run.config.max_turns > 1 ? turnResults : sql<null>`null`,
      imageId: evaluations.imageId,
      index: tasks.position,
      name: tasks.name,
      hash: tasks.contentHash,
      title: tasks.title,
      labels: tasks.labels,
    })
    .from(attempts)
    .innerJoin(tasks, eq(tasks.id, attempts.taskId))
    .leftJoin(evaluations, eq(evaluations.id, attempts.evaluationId))
    .where(eq(attempts.runId, run.id))
    .orderBy(asc(tasks.position), asc(attempts.sample));
}

export const benchmarkOf = async (db: Db, datasetId: string) =>
  benchmarkFor((await requireDataset(db, datasetId)).format);

export async function runFacts(db: Db, run: Run): Promise<RunFacts> {
  const [dataset, rows, duos, decided] = await Promise.all([
    requireDataset(db, run.datasetId),
    attemptRows(db, run),
    run.config.solver.name === 'duo' ? duosOf(db, run.id) : null,
    run.kind === 'validation' ? null : decisionsOf(db, run.id),
  ]);
  // A refused attempt made no call and cost nothing. Where none made a call, the candidates were paid for elsewhere.
  const isMetered = rows.some(({ attempt }) => attempt.modelCalls > 0);
  const byIndex = new Map<number, TaskFacts>();
  for (const { index, name, hash, title, labels, attempt, ...row } of rows) {
    const excluded = decided?.excluded.get(name);
    const task = byIndex.get(index) ?? {
      index,
      task_id: name,
      task_hash: hash,
      title,
      labels,
      ...(excluded && { excluded }),
      attempts: [],
    };
    byIndex.set(index, task);
    const { id, sample, status, scores, tokens } = attempt;
    // An attempt that is being graded again has no verdict until that ends.
    const [verdict, reason] = status === 'finished' ? [attempt.verdict, attempt.reason] : [null, null];
    const override = status === 'finished' && decided?.overrides.get(id);
    const turnScores = row.turns?.map((turn) => turn[1]);
    task.attempts.push({
      id,
      sample,
      status,
      verdict,
      ...(override && { override }),
      reason,
      scores,
      tokens,
      flags: attempt.flags.map(({ code }) => code),
      cost: isMetered && attempt.unpricedCalls === 0 ? attempt.cost : null,
      image_id: row.imageId,
      turns: row.turns?.map((turn) => turn[0]) ?? (status === 'finished' ? [verdict] : []),
      ...(turnScores?.some(Boolean) && { turn_scores: turnScores }),
      duo: duos?.get(id) ?? null,
    });
  }
  return {
    run: {
      ...pick(run, ['id', 'kind', 'title', 'status', 'labels', 'config']),
      left_out: run.leftOut,
      created_at: run.createdAt.toISOString(),
      finished_at: run.finishedAt?.toISOString() ?? null,
    },
    dataset: {
      name: dataset.name,
      format: dataset.format,
      content_hash: dataset.excerptOf ?? dataset.contentHash,
    },
    tasks: [...byIndex.values()],
  };
}

/** A validation mixes untouched tasks with reference fixes, so it has no score. */
const scorerOf = (format: string, kind: Run['kind']) =>
  kind === 'validation' ? undefined : benchmarks.find((benchmark) => benchmark.format === format)?.scoreboard;

function scoreboardOf(facts: RunFacts): Scoreboard | null {
  const board = scorerOf(facts.dataset.format, facts.run.kind)?.(facts);
  if (!board) return null;
  // A benchmark's own metrics rest on its scores, which a person's verdict does not give.
  const ignored = adjustmentsOf([facts])?.summary;
  return {
    ...board,
    ...(ignored && { notes: [...board.notes, `These figures are as tested, and ignore ${ignored}.`] }),
    ...(stoppedEarly(facts.run) && { stopped_early: true }),
  };
}

export function scoreboardsOf(
  ...runs: [RunFacts, RunFacts]
): { a: Scoreboard; b: Scoreboard; paired: PairedFigure[] } | undefined {
  const [a, b] = runs.map(scoreboardOf);
  return a && b ? { a, b, paired: pairFigures(a, b) } : undefined;
}

function onlyAttempt(facts: RunFacts, attemptId: number): RunFacts {
  const tasks = facts.tasks.map((task) => ({
    ...task,
    attempts: task.attempts.filter(({ id }) => id === attemptId),
  }));
  return { ...facts, tasks: tasks.filter(({ attempts }) => attempts.length > 0) };
}

/** Null where the benchmark has no metrics of its own, and then no attempt is read. */
export async function runScoreboard(db: Db, run: Run, attemptId?: number): Promise<Scoreboard | null> {
  const { format } = await requireDataset(db, run.datasetId);
  if (!scorerOf(format, run.kind)) return null;
  const facts = await runFacts(db, run);
  return scoreboardOf(attemptId === undefined ? facts : onlyAttempt(facts, attemptId));
}

/** The scoreboard's headline, without what it holds for each task. */
export async function runFigures(db: Db, run: Run, format: string) {
  const board = scorerOf(format, run.kind)?.(await runFacts(db, run));
  const figures = board?.figures.map(({ key, title, value, unit }) => ({ key, title, value, unit }));
  return { setting: board?.setting, figures };
}
