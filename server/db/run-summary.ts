import { and, asc, count, desc, eq, inArray, isNotNull, isNull, type SQL, sql } from 'drizzle-orm';
import { mapValues, once } from 'es-toolkit';
import type { AdjustedRate } from '@/server/domain/judgement';
import type { RunCounts } from '@/server/domain/run';
import { type PassRate, passRate, type SampleGroup, stoppedEarly } from '@/server/domain/statistics';
import type { Db } from './client';
import type { Dataset } from './datasets';
import { adjustGroups, judgedTasks } from './judgement/rates';
import type { Run } from './runs';
import { attempts, datasets, runs } from './schema';

export const countWhere = (condition: SQL) =>
  sql<number>`count(*) filter (where ${condition})`.mapWith(Number);

export const finishedIn = (runId: string) => and(eq(attempts.runId, runId), eq(attempts.status, 'finished'));

/** Spelt out, not a parameter, so that PostgreSQL can use the index of flagged attempts. */
export const isFlagged = sql`${attempts.flags} <> '[]'`;

const ended = sql`${attempts.status} = 'finished'`;

/** Counts and costs of attempts. PostgreSQL reads them from `attempts_tally_index` alone. */
export const tallyColumns = {
  resolved: countWhere(sql`${ended} and ${attempts.verdict} = 'resolved'`),
  unresolved: countWhere(sql`${ended} and ${attempts.verdict} = 'unresolved'`),
  technical_failure: countWhere(sql`${ended} and ${attempts.verdict} = 'technical_failure'`),
  unscored: countWhere(sql`${ended} and ${attempts.verdict} is null`),
  pending: countWhere(sql`not ${ended}`),
  lastSample: sql<number>`coalesce(max(${attempts.sample}), 0)`.mapWith(Number),
  cost: sql<number>`coalesce(sum(${attempts.cost}), 0)`.mapWith(Number),
  unpriced: countWhere(sql`${attempts.unpricedCalls} > 0`),
};

export type Tally = Record<keyof typeof tallyColumns, number>;

export const NO_TALLY = mapValues(tallyColumns, () => 0);

export function describeTally(tally: Tally) {
  const { resolved, unresolved, technical_failure, pending, unscored } = tally;
  const counts: RunCounts = { resolved, unresolved, technical_failure, pending, unscored };
  return {
    counts,
    /** `known` is only a lower bound unless `complete`. */
    spend: { known: tally.cost, complete: tally.unpriced === 0 },
  };
}

export async function tallyOf(db: Db, which: SQL | undefined): Promise<Tally> {
  const [tally = NO_TALLY] = await db.select(tallyColumns).from(attempts).where(which);
  return tally;
}

export const countsOf = async (db: Db, runId: string): Promise<RunCounts> =>
  describeTally(await tallyOf(db, eq(attempts.runId, runId))).counts;

/** Tasks by how many of their attempts have a verdict and how many of those pass, and by `key`, if given. */
export function sampleGroups(
  db: Db,
  which: SQL | undefined,
  { key = sql`null`, passes = sql`${attempts.verdict} = 'resolved'` } = {},
) {
  const perTask = db
    .select({
      key: sql<string | null>`${key}`.as('key'),
      samples: sql<number>`count(*)::int`.as('samples'),
      passed: sql<number>`(count(*) filter (where ${passes}))::int`.as('passed'),
    })
    .from(attempts)
    .where(and(which, ended, isNotNull(attempts.verdict)))
    .groupBy(attempts.taskId)
    .as('per_task');
  return db
    .select({ key: perTask.key, samples: perTask.samples, passed: perTask.passed, tasks: count() })
    .from(perTask)
    .groupBy(sql`1, 2, 3`)
    .orderBy(sql`2, 3`);
}

/** The tasks of the attempts that `tally` counted. `groups` is called only if tasks have several samples. */
async function groupsOf(tally: Tally, groups: () => Promise<SampleGroup[]>): Promise<SampleGroup[]> {
  if (tally.lastSample > 0) return groups();
  return [
    { samples: 1, passed: 1, tasks: tally.resolved },
    { samples: 1, passed: 0, tasks: tally.unresolved + tally.technical_failure },
  ];
}

/** The rate of the attempts that `tally` counted. */
export async function rateOf(
  tally: Tally,
  groups: () => Promise<SampleGroup[]>,
  run: Pick<Run, 'labels'>,
): Promise<PassRate | null> {
  if (tally.resolved + tally.unresolved + tally.technical_failure === 0) return null;
  return passRate(await groupsOf(tally, groups), stoppedEarly(run));
}

/** How a run stands. The CLI, the run pages and the leaderboard all show parts of this. */
export interface RunSummary<Row = Run> {
  run: Row;
  dataset: Pick<Dataset, 'id' | 'name' | 'contentHash'>;
  counts: RunCounts;
  spend: ReturnType<typeof describeTally>['spend'];
  /** Null for a validation, and until an attempt has a verdict. */
  rate: PassRate | null;
  /** Both rates, where a person overrode a verdict or excluded a task. */
  adjusted: AdjustedRate | null;
  /** Attempts that have a verdict and a flag. */
  flagged: number;
}

export async function summarise<Row extends Pick<Run, 'id' | 'kind' | 'datasetId' | 'labels'>>(
  db: Db,
  rows: readonly Row[],
): Promise<RunSummary<Row>[]> {
  const [ids, datasetIds] = [rows.map(({ id }) => id), rows.map(({ datasetId }) => datasetId)];
  const tallies = (only?: SQL) =>
    db
      .select({ runId: attempts.runId, ...tallyColumns })
      .from(attempts)
      .where(and(inArray(attempts.runId, ids), only))
      .groupBy(attempts.runId);
  const { id, name, contentHash } = datasets;
  const [ofAll, ofFlagged, named, judged] = await Promise.all([
    tallies(),
    tallies(isFlagged),
    db.select({ id, name, contentHash }).from(datasets).where(inArray(id, datasetIds)),
    judgedTasks(db, ids),
  ]);
  return Promise.all(
    rows.map(async (run) => {
      const isOwn = ({ runId }: { runId: string }) => runId === run.id;
      const tally = ofAll.find(isOwn) ?? NO_TALLY;
      const flagged = ofFlagged.find(isOwn) ?? NO_TALLY;
      const groups = once(async () => sampleGroups(db, eq(attempts.runId, run.id)));
      const ownJudged = run.kind === 'validation' ? [] : judged.filter(isOwn);
      return {
        run,
        dataset: named.find((dataset) => dataset.id === run.datasetId) as RunSummary['dataset'],
        ...describeTally(tally),
        rate: run.kind === 'validation' ? null : await rateOf(tally, groups, run),
        adjusted: ownJudged.length > 0 ? adjustGroups(await groupsOf(tally, groups), ownJudged) : null,
        flagged: flagged.resolved + flagged.unresolved + flagged.technical_failure,
      };
    }),
  );
}

export const summaryOf = async (db: Db, run: Run) => (await summarise(db, [run]))[0] as RunSummary;

/** Newest first. */
export const latestRuns = async (db: Db, limit: number) =>
  summarise(db, await db.select().from(runs).orderBy(desc(runs.createdAt), desc(runs.id)).limit(limit));

/** Validations, forks and archived runs have no rate to set beside those of other runs. */
export const isScored = and(isNull(runs.archivedAt), inArray(runs.kind, ['run', 'import']));

/** A dataset's runs that have a rate, oldest first. */
export async function scoredRuns(db: Db, datasetId: string) {
  const where = and(eq(runs.datasetId, datasetId), isScored);
  const rows = await db.select().from(runs).where(where).orderBy(asc(runs.createdAt), asc(runs.id));
  return (await summarise(db, rows)).flatMap(({ rate, ...summary }) =>
    rate ? [{ ...summary, rate, tasks: rate.tasks }] : [],
  );
}
