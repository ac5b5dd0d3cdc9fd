import { rm } from 'node:fs/promises';
import { and, eq, inArray, isNotNull, isNull, ne, type SQL, sql } from 'drizzle-orm';
import { alias } from 'drizzle-orm/pg-core';
import { pick, sumBy } from 'es-toolkit';
import { wakeArms } from '@/server/attempts/lockstep';
import { announce } from '@/server/db/changes';
import type { Db } from '@/server/db/client';
import { requireDataset } from '@/server/db/datasets';
import {
  armOfRun,
  capOf,
  type Experiment,
  lockExperimentOf,
  updateExperiment,
} from '@/server/db/experiments';
import { deleteQuestionsWithoutRuns } from '@/server/db/questions';
import { reclaimSpace } from '@/server/db/reclaim-space';
import { finishedIn } from '@/server/db/run-summary';
import { lockRun, requireRun, type Run, UNCLAIMED, updateRun } from '@/server/db/runs';
import { attempts, datasets, imagePins, runs, runSpending, searchQueue, turns } from '@/server/db/schema';
import { stopClock } from '@/server/db/work-clock';
import { PatchcourtError } from '@/server/domain/errors';
import type { Roles } from '@/server/domain/model-settings';
import { isOver } from '@/server/domain/run';
import { stoppedEarly } from '@/server/domain/statistics';
import { listSome, plural } from '@/server/domain/words';
import { runScope } from '@/server/images/pin-image';
import { dismissOwnWorker } from '@/server/queue/pause';
import { addJobs, addMissingJobs, ownWorkerRoute, removeJobs, runWork } from '@/server/queue/queue';
import { type Placement, routeAgain } from '@/server/queue/route';
import { hasOwnWorker, superviseOwnWorker, waitForWorkerExit } from '@/server/queue/supervisor';
import { homePath } from '@/server/system/paths';
import { type Credentials, missingKeyVariable, renewCredentials } from './credentials';
import { checkPriced, fillPrices } from './freeze-roles';

/** Finished attempts are kept. Workers are notified, and remove the containers of unfinished attempts. */
export async function cancelAttempts(tx: Db, id: string): Promise<Run> {
  const run = await lockRun(tx, id);
  if (isOver(run.status)) return run;
  // An attempt that is being rejudged goes back to its earlier verdict.
  const rejudging = and(eq(attempts.runId, id), isNotNull(attempts.rejudgePlan));
  const restored = await tx
    .update(attempts)
    .set({ status: 'finished', rejudgePlan: null, ...UNCLAIMED })
    .where(rejudging)
    .returning({ id: attempts.id });
  await tx
    .update(turns)
    .set({ status: 'finished' })
    .where(inArray(turns.attemptId, tx.select({ id: attempts.id }).from(attempts).where(finishedIn(id))));
  const unfinished = and(eq(attempts.runId, id), ne(attempts.status, 'finished'));
  const stopped = await tx
    .update(attempts)
    .set({ status: 'cancelled', ...UNCLAIMED, ...stopClock(attempts) })
    .where(unfinished)
    .returning({ id: attempts.id });
  await removeJobs(tx, runWork(run.id));
  const isComplete = stoppedEarly(run) || (restored.length > 0 && stopped.length === 0);
  const status = isComplete ? 'finished' : 'cancelled';
  return updateRun(tx, id, { status, statusReason: null, finishedAt: run.finishedAt ?? new Date() });
}

/** The other arms of its experiment, if it has one, go on without it. */
export function cancelRun(db: Db, id: string): Promise<Run> {
  return db.transaction(async (tx) => {
    const experiment = await lockExperimentOf(tx, id);
    const run = await cancelAttempts(tx, id);
    if (experiment) await wakeArms(tx, experiment.id);
    return run;
  });
}

const MOST_AT_ONCE = 1024;

export function checkConcurrency(concurrency: number): void {
  if (concurrency > MOST_AT_ONCE)
    throw new PatchcourtError('bad_settings', `A run has at most ${MOST_AT_ONCE} workers.`);
}

/** Running attempts are not stopped, so a lower concurrency takes effect as they end. */
export function setConcurrency(db: Db, id: string, concurrency: number): Promise<Run> {
  return db.transaction(async (tx) => {
    checkConcurrency(concurrency);
    const before = await lockRun(tx, id);
    if (isOver(before.status))
      throw new PatchcourtError(
        'run_over',
        `The run "${id}" is ${before.status}, so its number of workers cannot be changed.`,
      );
    const run = await updateRun(tx, id, { concurrency });
    if (run.status !== 'paused') await addMissingJobs(tx, runWork(run.id));
    return run;
  });
}

export interface Restart extends Partial<Pick<Run, 'concurrency' | 'maxCost'>> {
  placement?: Placement;
  credentials?: Credentials[];
  /** Whether a role without a key may take one from the environment, as at launch. Never for a browser. */
  keysFromEnvironment?: boolean;
  /** Set when the run is launched again under the same id: that launch has chosen the route and roles. */
  relaunch?: { route: string; roles: Roles };
}

/** The run with the changes applied. Throws if it could not continue with them. */
async function prepare(
  tx: Db,
  stored: Run,
  { credentials = [], relaunch, ...changes }: Restart,
): Promise<Run> {
  // An imported run is only rejudged, and its settings come from another installation.
  if (stored.kind === 'import') return stored;
  const isGoing = stored.status === 'queued' || stored.status === 'running';
  if (isGoing && credentials.length > 0) {
    throw new PatchcourtError(
      'run_active',
      `The run "${stored.id}" is ${stored.status}. Cancel it first, and then resume it with these credentials.`,
    );
  }
  let run = relaunch
    ? { ...stored, config: { ...stored.config, roles: relaunch.roles } }
    : await renewCredentials(tx, stored, credentials, changes.keysFromEnvironment);
  run = { ...run, config: { ...run.config, roles: await fillPrices(tx, run) } };
  const { maxCost = await capOf(tx, run) } = changes;
  if (maxCost !== null || run.config.max_attempt_cost !== null) checkPriced(run.config.roles);
  return { ...run, route: relaunch?.route ?? (await routeAgain(tx, run, changes.placement)) };
}

/** Throws if the run's key is not set here: its new worker would only pause the run again. */
async function checkKeyIsHere(tx: Db, run: Run): Promise<void> {
  const variable = run.route === ownWorkerRoute(run.id) && missingKeyVariable(run.config.roles);
  if (!variable || (await hasOwnWorker(tx, runWork(run.id)))) return;
  const toSolve = and(
    eq(attempts.runId, run.id),
    ne(attempts.status, 'finished'),
    isNull(attempts.rejudgePlan),
  );
  if ((await tx.$count(attempts, toSolve)) === 0) return;
  throw new PatchcourtError(
    'key_not_here',
    `This run's key was in ${variable}, which is not set here. Set it, or give the run a key or a saved provider.`,
  );
}

async function restart(db: Db, id: string, again: SQL | undefined, changes: Restart): Promise<Run> {
  const { concurrency, maxCost } = changes;
  if (concurrency !== undefined) checkConcurrency(concurrency);
  const hasKeys = changes.credentials?.length || !missingKeyVariable((await requireRun(db, id)).config.roles);
  if (hasKeys) await dismissOwnWorker(db, runWork(id));
  await waitForWorkerExit(db, runWork(id));
  return db.transaction(async (tx) => {
    const experiment = await lockExperimentOf(tx, id);
    const run = await lockRun(tx, id);
    if (experiment && maxCost !== undefined) await updateExperiment(tx, experiment.id, { maxCost });
    const noOutcome = {
      evaluationId: null,
      verdict: null,
      reason: null,
      explanation: null,
      flags: [],
      setbacks: 0,
      finishedAt: null,
    };
    const reopened = await tx
      .update(attempts)
      .set({ status: 'queued', ...noOutcome, ...stopClock(attempts) })
      .where(and(eq(attempts.runId, id), again))
      .returning({ id: attempts.id });
    if (reopened.length === 0 && isOver(run.status)) return run;
    if (run.kind === 'import' && reopened.length > 0)
      throw new PatchcourtError('imported_run', 'An imported run cannot be run again.');
    const prepared = await prepare(tx, run, changes);
    await checkKeyIsHere(tx, prepared);
    await removeJobs(tx, runWork(run.id));
    const restarted = await updateRun(tx, id, {
      status: run.status === 'running' ? run.status : 'queued',
      statusReason: null,
      finishedAt: null,
      ...pick(prepared, ['config', 'labels', 'providerChanges', 'route']),
      concurrency,
      maxCost: experiment ? undefined : maxCost,
    });
    await addJobs(tx, runWork(restarted.id));
    return restarted;
  });
}

/** The attempts that the stopping rule cancelled stay so. */
const isCancelled = sql`${attempts.status} = 'cancelled'
  and not (select labels @> '["stopped_early"]' from runs where runs.id = ${attempts.runId})`;

const stopIsFinal = (id: string) =>
  new PatchcourtError(
    'stopped_early',
    `The run "${id}" was stopped early, when its experiment's answer was known. That is final. For all its tasks, start a new run.`,
  );

/** Goes on with a paused or cancelled run. */
export async function resumeRun(db: Db, id: string, changes: Restart = {}): Promise<Run> {
  const run = await requireRun(db, id);
  if (stoppedEarly(run) && isOver(run.status)) throw stopIsFinal(id);
  return restart(db, id, isCancelled, changes);
}

/** Queues the technical failures again. Their earlier evaluations stay. */
export async function retryRun(db: Db, id: string, changes: Restart = {}): Promise<Run> {
  if (stoppedEarly(await requireRun(db, id))) throw stopIsFinal(id);
  return restart(db, id, eq(attempts.verdict, 'technical_failure'), changes);
}

/** Keeps a run's own worker alive, if this server has the key that it needs. */
export function superviseRun(db: Db, run: Run, { callsModels = true } = {}): void {
  if (callsModels && missingKeyVariable(run.config.roles)) return;
  superviseOwnWorker(db, runWork(run.id), run.route);
}

function checkOver(run: Run, verb: string): void {
  if (isOver(run.status)) return;
  const noun = run.kind === 'fork' ? 'fork' : 'run';
  throw new PatchcourtError(
    'run_not_over',
    `The ${noun} "${run.id}" is ${run.status}. Cancel it before you ${verb}.`,
  );
}

/** Hides a run from the list, or brings it back. Nothing is removed. */
export function archiveRun(db: Db, id: string, archived = true): Promise<Run> {
  return db.transaction(async (tx) => {
    const run = await lockRun(tx, id);
    if (archived) checkOver(run, 'archive');
    return updateRun(tx, id, { archivedAt: archived ? (run.archivedAt ?? new Date()) : null });
  });
}

/** The forks of a run, and their own forks. */
export async function forksOf(db: Db, id: string): Promise<string[]> {
  const fork = alias(attempts, 'fork');
  const found: string[] = [];
  for (let parents = [id]; parents.length > 0; found.push(...parents)) {
    const children = await db
      .selectDistinct({ runId: fork.runId })
      .from(fork)
      .innerJoin(turns, eq(turns.id, fork.forkedFrom))
      .innerJoin(attempts, eq(attempts.id, turns.attemptId))
      .where(inArray(attempts.runId, parents));
    parents = children.map(({ runId }) => runId).filter((runId) => runId !== id && !found.includes(runId));
  }
  return found;
}

/** Deletes the rows of a run that is over and of its forks, which it returns. Call `freeDeletedRuns` after the commit. */
export async function deleteRunRows(tx: Db, id: string): Promise<string[]> {
  const experiment = await lockExperimentOf(tx, id);
  checkOver(await lockRun(tx, id), 'delete');
  const forks = await forksOf(tx, id);
  for (const fork of forks) checkOver(await lockRun(tx, fork), 'delete');
  const ids = [id, ...forks];
  if (experiment) {
    const charged = await tx
      .select({ spent: runSpending.spent })
      .from(runSpending)
      .innerJoin(runs, eq(runs.id, runSpending.runId))
      .where(and(inArray(runs.id, ids), eq(runs.experimentId, experiment.id)));
    const spentByDeletedRuns = experiment.spentByDeletedRuns + sumBy(charged, ({ spent }) => spent);
    await updateExperiment(tx, experiment.id, { spentByDeletedRuns });
  }
  await tx.delete(runs).where(inArray(runs.id, ids));
  await deleteQuestionsWithoutRuns(tx);
  await tx.delete(searchQueue).where(inArray(searchQueue.runId, ids));
  await tx.delete(imagePins).where(inArray(imagePins.scope, ids.map(runScope)));
  for (const runId of ids) await announce(tx, { runId, what: 'run' });
  return forks;
}

/** Removes their result files, and the blobs that nothing else needs. Returns the bytes freed. */
export async function freeDeletedRuns(db: Db, ids: readonly string[]): Promise<number> {
  for (const id of ids) await rm(homePath('runs', id), { recursive: true, force: true });
  return reclaimSpace(db);
}

/** The other arms' results rest on the baseline, and on every arm that the stopping rule has looked at. */
async function checkArmMayGo(tx: Db, experiment: Experiment, runId: string): Promise<void> {
  const arm = await armOfRun(tx, runId);
  const isBaseline = arm?.name === experiment.baseline;
  if (!arm || !(isBaseline || arm.lookedAt > 0 || arm.stopped)) return;
  const role = isBaseline ? 'the baseline' : 'part of the stopping decisions';
  throw new PatchcourtError(
    'run_in_experiment',
    `The run "${runId}" is ${role} of the experiment "${experiment.id}". Archive it, or delete the whole experiment.`,
  );
}

/** Removes a run that is over, and its forks. */
export async function deleteRun(db: Db, id: string) {
  const forks = await db.transaction(async (tx) => {
    const experiment = await lockExperimentOf(tx, id);
    if (experiment) await checkArmMayGo(tx, experiment, id);
    return deleteRunRows(tx, id);
  });
  return { forks, freedBytes: await freeDeletedRuns(db, [id, ...forks]) };
}

/** Removes a dataset that no run uses. */
export async function deleteDataset(db: Db, nameOrId: string) {
  const { id, name } = await requireDataset(db, nameOrId);
  await db.transaction(async (tx) => {
    // A launch needs this row, so locking it keeps a new run from starting after the check.
    await tx.select({ id: datasets.id }).from(datasets).where(eq(datasets.id, id)).for('update');
    const users = await tx.select({ id: runs.id }).from(runs).where(eq(runs.datasetId, id));
    if (users.length > 0) {
      const which = `${plural(users.length, 'run')} (${listSome(users.map((run) => run.id))})`;
      throw new PatchcourtError('dataset_in_use', `The dataset "${name}" has ${which}. Delete those first.`);
    }
    await tx.delete(datasets).where(eq(datasets.id, id));
  });
  return { name, freedBytes: await reclaimSpace(db) };
}
