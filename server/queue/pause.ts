import { and, eq, inArray, isNull } from 'drizzle-orm';
import type { Db } from '@/server/db/client';
import { lockExperimentOf, runsUnderCap } from '@/server/db/experiments';
import { lockMining, stopMining, updateMining } from '@/server/db/minings';
import { lockRun, type Run, updateRun } from '@/server/db/runs';
import { minings, runs } from '@/server/db/schema';
import { stopClock } from '@/server/db/work-clock';
import { dollars } from '@/server/domain/pricing';
import { isOver, type RunWait } from '@/server/domain/run';
import { addJobs, ownerOf, readWork, removeJobs, runWork, type WorkId } from './queue';

/** The last sentence of the pause reason, for work that resumes by itself. */
const autoResumeNote = (type: WorkId['type']): string => ` The ${type} goes on by itself once that is over.`;

/**
 * Pauses a run: no attempt starts, and running attempts go back in the queue at their next model call. With
 * `waitsFor`, workers resume the run once what it waits for is back.
 */
export function pauseRun(db: Db, id: string, reason: string, waitsFor: RunWait | null = null): Promise<Run> {
  return db.transaction(async (tx) => {
    const run = await lockRun(tx, id);
    const nowNeedsPerson = run.waitsFor !== null && waitsFor === null;
    if (isOver(run.status) || (run.status === 'paused' && !nowNeedsPerson)) return run;
    await removeJobs(tx, runWork(run.id));
    const statusReason = waitsFor ? reason + autoResumeNote('run') : reason;
    return updateRun(tx, id, { status: 'paused', statusReason, waitsFor });
  });
}

/** Pauses a run that has reached its cap, and all that share the cap, for the same reason. */
export function pauseAtCap(db: Db, id: string, reason: string): Promise<void> {
  return db.transaction(async (tx) => {
    const experiment = await lockExperimentOf(tx, id);
    const { maxCost } = experiment ?? (await lockRun(tx, id));
    // An attempt may bring its refusal only after the cap has been raised.
    const reached = /cap of (\S+) is reached/.exec(reason)?.[1];
    if (reached && (maxCost === null || reached !== dollars(maxCost))) return;
    for (const run of experiment ? await runsUnderCap(tx, experiment.id) : [{ id }])
      await pauseRun(tx, run.id, reason);
  });
}

/** For a database whose disk is full, where a notification fails but a row can still be changed in place. */
export async function pauseRunInPlace(db: Db, id: string, reason: string): Promise<void> {
  await db
    .update(runs)
    .set({
      status: 'paused',
      statusReason: reason + autoResumeNote('run'),
      waitsFor: 'worker',
      ...stopClock(runs),
    })
    .where(and(eq(runs.id, id), inArray(runs.status, ['queued', 'running'])));
}

/** With `waitsFor` a mining stays `running`, but no commit starts until it is woken. */
async function pauseMining(db: Db, id: string, reason: string, waitsFor?: RunWait | null): Promise<unknown> {
  if (!waitsFor) return stopMining(db, id, 'paused', reason);
  const isRunning = and(eq(minings.id, id), eq(minings.status, 'running'), isNull(minings.waitsFor));
  return db
    .update(minings)
    .set({ statusReason: reason + autoResumeNote('mining'), waitsFor })
    .where(isRunning);
}

/** Without `waitsFor`, it takes a person to resume the work. */
export const pauseWork = (db: Db, { type, id }: WorkId, reason: string, waitsFor?: RunWait | null) =>
  (type === 'run' ? pauseRun : pauseMining)(db, id, reason, waitsFor);

/** Whether a message is the pause reason of work that will resume by itself. */
export const isWaitingReason = ({ type }: WorkId, message: string): boolean =>
  message.endsWith(autoResumeNote(type));

/** Resumes the work only if it waits for `waitedFor`. A mining gets its jobs on a worker's next tick. */
export async function wakeWork(db: Db, work: WorkId, waitedFor: RunWait): Promise<void> {
  const { type, id } = work;
  await db.transaction(async (tx) => {
    if ((await (type === 'run' ? lockRun : lockMining)(tx, id)).waitsFor !== waitedFor) return;
    if (type === 'mining') return updateMining(tx, id, { statusReason: null, waitsFor: null });
    await updateRun(tx, id, { status: 'queued', statusReason: null });
    await addJobs(tx, work);
  });
}

/**
 * Makes the worker that was started for this waiting work exit. Otherwise it would keep serving the work with
 * its old keys and engine.
 */
export async function dismissOwnWorker(db: Db, work: WorkId): Promise<void> {
  const { route, waitsFor, statusReason } = await readWork(db, work);
  if (waitsFor && ownerOf(route))
    await pauseWork(db, work, (statusReason ?? '').replace(autoResumeNote(work.type), ''));
}
