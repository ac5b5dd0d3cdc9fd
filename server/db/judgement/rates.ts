import { and, eq, inArray, isNull, or, type SQL, sql } from 'drizzle-orm';
import { union } from 'drizzle-orm/pg-core';
import { groupBy, sumBy } from 'es-toolkit';
import { type AdjustedRate, rateOfGroups } from '@/server/domain/judgement';
import type { SampleGroup } from '@/server/domain/statistics';
import type { Db } from '../client';
import { attempts, exclusions, overrides } from '../schema';
import { overrideStands } from './overrides';

const isExcluding = and(
  eq(exclusions.taskId, attempts.taskId),
  or(isNull(exclusions.runId), eq(exclusions.runId, attempts.runId)),
);
const isOverriding = and(eq(overrides.attemptId, attempts.id), overrideStands);

const finishedWhere = (condition: SQL) =>
  sql<number>`(count(*) filter (where ${attempts.status} = 'finished' and ${condition}))::int`;

/** A row for each task of these runs that is excluded or has an override. Lists stay quick, as no other is read. */
export function judgedTasks(db: Db, runIds: readonly string[]) {
  const [place, inRuns] = [
    { runId: attempts.runId, taskId: attempts.taskId },
    inArray(attempts.runId, runIds),
  ];
  const places = union(
    db.select(place).from(overrides).innerJoin(attempts, isOverriding).where(inRuns),
    db.select(place).from(exclusions).innerJoin(attempts, isExcluding).where(inRuns),
  );
  const counted = (verdict: SQL) => ({
    samples: finishedWhere(sql`${verdict} is not null`),
    passed: finishedWhere(sql`${verdict} = 'resolved'`),
  });
  return db
    .select({
      runId: attempts.runId,
      isExcluded: sql<boolean>`bool_or(exists (select from ${exclusions} where ${isExcluding}))`,
      overridden: finishedWhere(sql`${overrides.verdict} is not null`),
      tested: counted(sql`${attempts.verdict}`),
      adjusted: counted(sql`coalesce(${overrides.verdict}, ${attempts.verdict})`),
    })
    .from(attempts)
    .leftJoin(overrides, isOverriding)
    .where(sql`(${attempts.runId}, ${attempts.taskId}) in (${places})`)
    .groupBy(attempts.runId, attempts.taskId);
}

/** What `adjustedRate` gives for a run's facts, from all its tasks as tested and the few that were judged. */
export function adjustGroups(
  tested: readonly SampleGroup[],
  judged: Awaited<ReturnType<typeof judgedTasks>>,
): AdjustedRate {
  const changes = judged.flatMap((task) => [
    { ...task.tested, tasks: -1 },
    { ...task.adjusted, tasks: task.isExcluded ? 0 : 1 },
  ]);
  const alike = groupBy([...tested, ...changes], ({ samples, passed }) => `${passed} of ${samples}`);
  const adjusted = Object.values(alike).map((same) => ({
    ...(same[0] as SampleGroup),
    tasks: sumBy(same, ({ tasks }) => tasks),
  }));
  return {
    overrides: sumBy(judged, ({ overridden }) => overridden),
    excluded: judged.filter(({ isExcluded }) => isExcluded).length,
    tested: rateOfGroups(tested),
    rate: rateOfGroups(adjusted),
  };
}
