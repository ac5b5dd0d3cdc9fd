import { desc, eq } from 'drizzle-orm';
import { pick, sumBy } from 'es-toolkit';
import type { Db } from '@/server/db/client';
import { requireDataset } from '@/server/db/datasets';
import { type Arm, armsOf, type Experiment, requireExperiment, runsUnderCap } from '@/server/db/experiments';
import { describeTally, summarise, tallyOf } from '@/server/db/run-summary';
import { attempts, datasets, experiments } from '@/server/db/schema';
import { contains, readPage } from '@/server/db/views/paging';
import { runDetail } from '@/server/db/views/runs';
import { experimentResult } from '@/server/domain/experiment';
import { type RunStatus, suggestedCap } from '@/server/domain/run';
import type { WorkState } from '@/server/queue/queue';
import { experimentFacts } from '@/server/reports/experiment-facts';

type State = Pick<WorkState, 'status' | 'statusReason' | 'waitsFor'>;

/** How an experiment stands, from how its arms do. It runs as long as any arm does, and says which one is paused. */
export function stateOfArms(arms: readonly Arm[]): State {
  const has = (status: RunStatus) => arms.some(({ run }) => run.status === status);
  const paused = arms.filter(({ run }) => run.status === 'paused' && run.waitsFor !== 'arm');
  const cause = paused.find(({ run }) => !run.waitsFor) ?? paused[0];
  const reason = cause?.run.statusReason ?? '';
  const statusReason = !cause
    ? null
    : suggestedCap(reason) !== null
      ? reason
      : `The arm "${cause.name}" is paused, and the others wait for it. ${reason}`;
  if (arms.every(({ run }) => run.status === 'queued'))
    return { status: 'queued', statusReason, waitsFor: null };
  if (has('running') || has('queued') || (has('paused') && !cause))
    return { status: 'running', statusReason, waitsFor: null };
  if (cause) return { status: 'paused', statusReason, waitsFor: cause.run.waitsFor };
  return { status: has('cancelled') ? 'cancelled' : 'finished', statusReason, waitsFor: null };
}

async function summaryOf(db: Db, experiment: Experiment, arms: readonly Arm[]) {
  const dataset = await requireDataset(db, experiment.datasetId);
  const tallies = await Promise.all(
    (await runsUnderCap(db, experiment.id)).map(async ({ id, kind }) => ({
      kind,
      ...describeTally(await tallyOf(db, eq(attempts.runId, id))),
    })),
  );
  const ofArms = tallies.filter(({ kind }) => kind !== 'fork');
  const count = (name: keyof (typeof tallies)[number]['counts']) =>
    sumBy(ofArms, ({ counts }) => counts[name]);
  const { status, statusReason } = stateOfArms(arms);
  return {
    ...pick(experiment, ['id', 'baseline', 'seed', 'maxCost', 'stopEarly', 'createdAt']),
    dataset: pick(dataset, ['id', 'name', 'contentHash']),
    status,
    statusReason,
    /** Over all arms. `pending` includes the attempts that stopping early saved. */
    counts: {
      resolved: count('resolved'),
      unresolved: count('unresolved'),
      technical_failure: count('technical_failure'),
      pending: count('pending'),
      unscored: count('unscored'),
    },
    /** All that counts against the cap: arms, their forks, and runs that were deleted. */
    spend: {
      known: experiment.spentByDeletedRuns + sumBy(tallies, ({ spend }) => spend.known),
      complete: tallies.every(({ spend }) => spend.complete),
    },
    armNames: arms.map(({ name }) => name),
    runIds: arms.map(({ runId }) => runId),
    stoppedEarly: arms.some(({ stopped }) => stopped),
  };
}

export type ExperimentSummary = Awaited<ReturnType<typeof summaryOf>>;

/** Newest first. */
export async function listExperiments(db: Db, filter: { page: number; search?: string }, pageSize = 25) {
  const ownDataset = eq(datasets.id, experiments.datasetId);
  const where = contains(filter.search, experiments.id, datasets.name);
  const matching = () =>
    db.select({ experiment: experiments }).from(experiments).innerJoin(datasets, ownDataset).where(where);
  const query = matching().orderBy(desc(experiments.createdAt), desc(experiments.id));
  const found = await readPage(filter.page, db.$count(matching().as('matching')), query, pageSize);
  const rows = found.rows.map(async ({ experiment }) =>
    summaryOf(db, experiment, await armsOf(db, experiment.id)),
  );
  return { ...found, rows: await Promise.all(rows) };
}

async function load(db: Db, id: string) {
  const experiment = await requireExperiment(db, id);
  const arms = await armsOf(db, id);
  const summary = await summaryOf(db, experiment, arms);
  return { arms, summary, result: experimentResult(await experimentFacts(db, experiment)) };
}

/** For its page. */
export async function experimentDetail(db: Db, id: string) {
  const { arms, summary, result } = await load(db, id);
  const details = arms.map(async (arm) => ({
    ...pick(arm, ['name', 'stopped', 'late']),
    /** It is ahead of another arm, and starts nothing until that has caught up. */
    isWaiting: arm.isHeld && (arm.run.status === 'running' || arm.run.waitsFor === 'arm'),
    run: await runDetail(db, arm.runId),
  }));
  return {
    ...summary,
    suggestedCap: suggestedCap(summary.statusReason ?? ''),
    result,
    arms: await Promise.all(details),
  };
}

/** The `experiment` object of the CLI's JSON. */
export const summaryJson = (summary: ExperimentSummary) => ({
  ...pick(summary, ['id', 'status']),
  status_reason: summary.statusReason,
  dataset: { ...pick(summary.dataset, ['id', 'name']), content_hash: summary.dataset.contentHash },
  ...pick(summary, ['baseline', 'seed', 'counts']),
  arms: summary.armNames,
  stop_early: summary.stopEarly,
  stopped_early: summary.stoppedEarly,
  max_cost: summary.maxCost,
  cost: summary.spend.complete ? summary.spend.known : null,
  created_at: summary.createdAt,
});

/** The CLI's JSON. */
export async function describeExperiment(db: Db, id: string) {
  const { arms, summary, result } = await load(db, id);
  const summaries = await summarise(
    db,
    arms.map(({ run }) => run),
  );
  return {
    experiment: summaryJson(summary),
    ...result,
    arms: result.arms.map((arm) => {
      const own = summaries.find(({ run }) => run.id === arm.run_id);
      return { ...arm, status_reason: own?.run.statusReason ?? null, counts: own?.counts };
    }),
  };
}

export type ExperimentReport = Awaited<ReturnType<typeof describeExperiment>>;
