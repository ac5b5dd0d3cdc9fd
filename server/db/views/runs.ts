import {
  and,
  countDistinct,
  desc,
  eq,
  getTableColumns,
  inArray,
  isNotNull,
  isNull,
  type SQL,
  sql,
} from 'drizzle-orm';
import { pick } from 'es-toolkit';
import { z } from 'zod';
import { NotFoundError } from '@/server/domain/errors';
import { RUN_STATUSES } from '@/server/domain/run';
import type { Validation } from '@/server/domain/task';
import type { Db } from '../client';
import { capOf } from '../experiments';
import { finishedIn, isFlagged, isScored, rateOf, sampleGroups, summarise, tallyOf } from '../run-summary';
import { findRun, type Run } from '../runs';
import { attempts, datasets, runs, tasks } from '../schema';
import { workedMs } from '../work-clock';
import { contains, paged, readPage } from './paging';

const RUNS_PAGE = 25;

/** True for a task whose stored validation came from the attempt's own run, and not from a later one. */
export const validatedByThisRun = sql<boolean>`strpos(${tasks.validation}, '"runId":' || to_json(${attempts.runId})::text) > 0`;

function countValidations(db: Db, runIds: string[]) {
  return db
    .select({
      runId: attempts.runId,
      status: sql<Validation['status']>`${tasks.validationStatus}`,
      total: countDistinct(tasks.id),
    })
    .from(attempts)
    .innerJoin(tasks, eq(tasks.id, attempts.taskId))
    .where(and(inArray(attempts.runId, runIds), validatedByThisRun))
    .groupBy(attempts.runId, tasks.validationStatus);
}

/** `leftOut` can name every task of a large dataset, and no list shows it. */
const { leftOut: _leftOut, ...listColumns } = getTableColumns(runs);

/** The runs' summaries, as the dashboard gets them. */
async function forPages(db: Db, rows: Omit<Run, 'leftOut'>[]) {
  const validationIds = rows.filter((run) => run.kind === 'validation').map((run) => run.id);
  const [summaries, validations] = await Promise.all([
    summarise(db, rows),
    countValidations(db, validationIds),
  ]);
  return summaries.map(({ run, dataset, ...results }) => {
    // A run imported from logs ran elsewhere, so it has no duration and no model calls.
    const isFromLogs = run.labels.includes('imported_logs');
    return {
      ...pick(run, ['id', 'kind', 'status', 'title', 'labels', 'createdAt']),
      startedAt: isFromLogs ? null : run.startedAt,
      ...pick(run, ['stoppedAt', 'finishedAt', 'pausedMs', 'archivedAt']),
      usesModel: !isFromLogs && Object.keys(run.config.roles ?? {}).length > 0,
      dataset: { id: dataset.id, name: dataset.name },
      ...results,
      validations: validations.filter(({ runId }) => runId === run.id),
    };
  });
}

const inUse = isNull(runs.archivedAt);

/** Forks and validations have no score to set beside those of other runs, so each has a list of its own. */
const SHELVES = {
  scored: isScored,
  validations: and(inUse, eq(runs.kind, 'validation')),
  forks: and(inUse, eq(runs.kind, 'fork')),
  archived: isNotNull(runs.archivedAt),
  all: undefined,
};

const ofItsAttempts = (figure: SQL) =>
  sql`(select ${figure} from ${attempts} where ${attempts.runId} = ${runs.id})`;
const rate = ofItsAttempts(sql`avg((${attempts.verdict} = 'resolved')::int)`);
const cost = ofItsAttempts(
  sql`case when max(${attempts.unpricedCalls}) = 0 then nullif(sum(${attempts.cost}), 0) end`,
);

const ORDERS = {
  newest: sql`${runs.createdAt} desc`,
  oldest: sql`${runs.createdAt}`,
  name: sql`${runs.id}`,
  highest_rate: sql`${rate} desc nulls last`,
  lowest_rate: sql`${rate} nulls last`,
  highest_cost: sql`${cost} desc nulls last`,
  lowest_cost: sql`${cost} nulls last`,
};

export type RunShelf = keyof typeof SHELVES;
export type RunOrder = keyof typeof ORDERS;

export const runFilter = paged.extend({
  status: z.enum(RUN_STATUSES).optional(),
  datasetId: z.uuid().optional(),
  shelf: z.enum(Object.keys(SHELVES) as RunShelf[]).default('scored'),
  order: z.enum(Object.keys(ORDERS) as RunOrder[]).default('newest'),
});

export async function runList(db: Db, { shelf, order, ...filter }: z.infer<typeof runFilter>) {
  const ownDataset = eq(datasets.id, runs.datasetId);
  const where = and(
    SHELVES[shelf],
    contains(filter.search, runs.id, runs.title, datasets.name),
    filter.status && eq(runs.status, filter.status),
    filter.datasetId ? eq(runs.datasetId, filter.datasetId) : undefined,
  );
  const query = db
    .select(listColumns)
    .from(runs)
    .innerJoin(datasets, ownDataset)
    .where(where)
    .orderBy(ORDERS[order], desc(runs.createdAt), desc(runs.id));
  const total = db.$count(sql`${runs} join ${datasets} on ${ownDataset}`, where);
  const found = await readPage(filter.page, total, query, RUNS_PAGE);
  return { ...found, rows: await forPages(db, found.rows) };
}

/** Those that a new run may start from. */
export const recentRuns = (db: Db) =>
  db
    .select({ id: runs.id, title: runs.title })
    .from(runs)
    .where(and(inUse, eq(runs.kind, 'run')))
    .orderBy(desc(runs.createdAt))
    .limit(RUNS_PAGE);

/** The rate over attempts that have no flag. Flagged ones count neither way. */
async function rateWithoutFlagged(db: Db, run: Run) {
  const unflagged = and(eq(attempts.runId, run.id), sql`not ${isFlagged}`);
  return rateOf(await tallyOf(db, unflagged), () => sampleGroups(db, unflagged), run);
}

const PACE_SAMPLE = 200;

/** The mean length of the latest attempts that ended. */
async function meanAttemptMs(db: Db, id: string): Promise<number | null> {
  const latest = db
    .select({ took: workedMs(attempts).as('took') })
    .from(attempts)
    .where(finishedIn(id))
    .orderBy(desc(attempts.id))
    .limit(PACE_SAMPLE)
    .as('latest');
  const [row] = await db.select({ ms: sql<number | null>`avg(${latest.took})` }).from(latest);
  return row?.ms ?? null;
}

const LEFT_OUT_SHOWN = 200;

export async function runDetail(db: Db, id: string) {
  const row = await findRun(db, id);
  const [run] = row ? await forPages(db, [row]) : [];
  if (!row || !run) throw new NotFoundError('run', id);
  const [unflaggedRate, eachMs] = await Promise.all([
    run.flagged > 0 ? rateWithoutFlagged(db, row) : null,
    run.status === 'running' ? meanAttemptMs(db, id) : null,
  ]);
  return {
    ...run,
    ...pick(row, ['statusReason', 'config', 'concurrency', 'experimentId', 'providerChanges']),
    maxCost: await capOf(db, row),
    unflaggedRate,
    timeLeftMs: eachMs === null ? null : eachMs * Math.ceil(run.counts.pending / row.concurrency),
    leftOut: abridgeLeftOut(row.leftOut),
  };
}

export const abridgeLeftOut = (groups: Run['leftOut']) =>
  groups.map(({ reason, task_ids }) => ({
    reason,
    total: task_ids.length,
    names: task_ids.slice(0, LEFT_OUT_SHOWN),
  }));
