import { randomUUID } from 'node:crypto';
import { and, asc, countDistinct, eq, inArray, type SQL, sql } from 'drizzle-orm';
import { union } from 'es-toolkit';
import { announce } from '@/server/db/changes';
import type { Db } from '@/server/db/client';
import { lockExperimentOf } from '@/server/db/experiments';
import { lockRun, type Run, UNCLAIMED, updateRun } from '@/server/db/runs';
import { attempts } from '@/server/db/schema';
import { resumeClock, stopClock } from '@/server/db/work-clock';
import type { RunLabel } from '@/server/domain/run';
import { stoppedEarly } from '@/server/domain/statistics';
import { ClaimLost } from '@/server/queue/lease';
import type { CgroupLimit } from '@/server/sandbox/engine';
import { holdIfAhead, wakeArms } from './lockstep';

export type Attempt = typeof attempts.$inferSelect;

/** The right to work on an attempt. It is lost when the run is cancelled or the worker is taken for dead. */
export interface Claim {
  run: Run;
  attempt: Attempt;
  lease: string;
}

const inStatus = (runId: string, ...statuses: Attempt['status'][]) =>
  and(eq(attempts.runId, runId), inArray(attempts.status, statuses));

export async function hasAttempts(db: Db, runId: string, ...statuses: Attempt['status'][]): Promise<boolean> {
  const which = inStatus(runId, ...statuses);
  return (await db.select({ id: attempts.id }).from(attempts).where(which).limit(1)).length > 0;
}

const MISSING_LIMIT_LABELS: Record<CgroupLimit, RunLabel> = {
  cpus: 'no_cpu_limit',
  memoryMb: 'no_memory_limit',
  maxProcesses: 'no_process_limit',
};

/** Labels the run with the limits that this worker's engine lacks, before any result can come from it. */
export function claimAttempt(
  db: Db,
  runId: string,
  workerId: string,
  lease: string = randomUUID(),
  missingLimits: readonly CgroupLimit[] = [],
): Promise<Claim | null> {
  return db.transaction(async (tx) => {
    const experiment = await lockExperimentOf(tx, runId);
    let run = await lockRun(tx, runId);
    if (run.status !== 'queued' && run.status !== 'running') return null;
    const [running] = await tx
      .select({ size: countDistinct(attempts.lease) })
      .from(attempts)
      .where(inStatus(runId, 'running'));
    if ((running?.size ?? 0) >= run.concurrency) return null;
    if (experiment && (await holdIfAhead(tx, experiment.id, runId))) return null;
    const next = tx
      .select({ id: attempts.id })
      .from(attempts)
      .where(inStatus(runId, 'queued'))
      .orderBy(asc(attempts.id))
      .limit(1);
    const [attempt] = await tx
      .update(attempts)
      .set({
        status: 'running',
        workerId,
        lease,
        startedAt: sql`coalesce(${attempts.startedAt}, now())`,
        ...resumeClock(attempts),
      })
      .where(eq(attempts.id, sql`(${next})`))
      .returning();
    if (!attempt) return null;
    if (run.status === 'queued' || run.statusReason) {
      run = await updateRun(tx, runId, {
        status: 'running',
        statusReason: null,
        startedAt: run.startedAt ?? new Date(),
      });
    }
    const missing = missingLimits.map((limit) => MISSING_LIMIT_LABELS[limit]);
    const labels = union(run.labels, missing);
    if (labels.length > run.labels.length) run = await updateRun(tx, runId, { labels });
    if (experiment) await wakeArms(tx, experiment.id);
    await announce(tx, { runId, attemptId: attempt.id, what: 'attempt' });
    return { run, attempt, lease };
  });
}

/** Runs `work` in a transaction that only the attempt's present holder can enter. */
export function whileHeld<T>(
  db: Db,
  { run, attempt, lease }: Claim,
  work: (tx: Db) => Promise<T>,
): Promise<T> {
  return db.transaction(async (tx) => {
    await lockRun(tx, run.id);
    const [held] = await tx
      .select({ id: attempts.id })
      .from(attempts)
      .where(and(eq(attempts.id, attempt.id), eq(attempts.lease, lease)))
      .for('no key update');
    if (!held) throw new ClaimLost();
    await announce(tx, { runId: run.id, attemptId: attempt.id, what: 'attempt' });
    return work(tx);
  });
}

export async function endRunIfDone(tx: Db, run: Run): Promise<void> {
  if (await hasAttempts(tx, run.id, 'queued', 'running')) return;
  const isCutShort = !stoppedEarly(run) && (await hasAttempts(tx, run.id, 'cancelled'));
  await updateRun(tx, run.id, {
    status: isCutShort ? 'cancelled' : 'finished',
    statusReason: null,
    finishedAt: run.finishedAt ?? new Date(),
  });
}

/**
 * Puts running attempts back in the queue. Their stored progress is kept for the next worker that claims
 * them. `stoppedAt` is when work on them ended, if not now.
 */
export async function releaseAttempts(db: Db, which: SQL | undefined, stoppedAt?: Date): Promise<void> {
  const clock = stopClock(
    attempts,
    stoppedAt &&
      sql`greatest(${stoppedAt.toISOString()}::timestamptz, ${attempts.startedAt} + ${attempts.pausedMs} * interval '1 millisecond')`,
  );
  const released = await db
    .update(attempts)
    .set({ status: 'queued', ...UNCLAIMED, ...clock })
    .where(and(eq(attempts.status, 'running'), which))
    .returning({ attemptId: attempts.id, runId: attempts.runId });
  for (const attempt of released) await announce(db, { ...attempt, what: 'attempt' });
}
