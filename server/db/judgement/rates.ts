import { and, count, eq, inArray, isNull, or, sql } from 'drizzle-orm';
import { union } from 'drizzle-orm/pg-core';
import { sumBy } from 'es-toolkit';
import { type AdjustedRate, rateOfGroups } from '@/server/domain/judgement';
import type { Db } from '../client';
import { attempts, exclusions, overrides } from '../schema';
import { overrideStands } from './overrides';

const isExcluding = and(
  eq(exclusions.taskId, attempts.taskId),
  or(isNull(exclusions.runId), eq(exclusions.runId, attempts.runId)),
);
const isOverriding = and(eq(overrides.attemptId, attempts.id), overrideStands);

/** Starts from the few judgements, so that a list of runs without any reads no attempt. */
async function runsWithJudgement(db: Db, runIds: readonly string[]): Promise<string[]> {
  const [runId, inRuns] = [{ runId: attempts.runId }, inArray(attempts.runId, runIds)];
  const rows = await union(
    db.select(runId).from(overrides).innerJoin(attempts, isOverriding).where(inRuns),
    db.select(runId).from(exclusions).innerJoin(attempts, isExcluding).where(inRuns),
  );
  return rows.map((row) => row.runId);
}

function taskGroups(db: Db, runIds: readonly string[]) {
  const verdict = sql`case when ${attempts.status} = 'finished' then coalesce(${overrides.verdict}, ${attempts.verdict}) end`;
  const perTask = db
    .select({
      runId: attempts.runId,
      isExcluded: sql<boolean>`bool_or(exists (select from ${exclusions} where ${isExcluding}))`.as(
        'is_excluded',
      ),
      overridden: sql<number>`count(${overrides.verdict})::int`.as('overridden'),
      samples: sql<number>`count(${verdict})::int`.as('samples'),
      passed: sql<number>`(count(*) filter (where ${verdict} = 'resolved'))::int`.as('passed'),
    })
    .from(attempts)
    .leftJoin(overrides, isOverriding)
    .where(inArray(attempts.runId, runIds))
    .groupBy(attempts.runId, attempts.taskId)
    .as('per_task');
  const { runId, isExcluded, overridden, samples, passed } = perTask;
  return db
    .select({ runId, isExcluded, overridden, samples, passed, tasks: count() })
    .from(perTask)
    .groupBy(sql`1, 2, 3, 4, 5`);
}

/** What `adjustedRate` gives for a run's facts, for many runs at once. Runs that nobody judged are absent. */
export async function adjustedRates(
  db: Db,
  runIds: readonly string[],
): Promise<Map<string, Omit<AdjustedRate, 'tested'>>> {
  const judged = await runsWithJudgement(db, runIds);
  const groups = judged.length > 0 ? await taskGroups(db, judged) : [];
  return new Map(
    judged.map((id) => {
      const own = groups.filter(({ runId }) => runId === id);
      const figures = {
        overrides: sumBy(own, ({ overridden, tasks }) => overridden * tasks),
        excluded: sumBy(own, ({ isExcluded, tasks }) => (isExcluded ? tasks : 0)),
        rate: rateOfGroups(own.filter(({ isExcluded, samples }) => !isExcluded && samples > 0)),
      };
      return [id, figures];
    }),
  );
}
