/**
 * Keeps an experiment's arms together. It goes by the tasks that they have started, so one slow attempt holds
 * nobody up, and the arm that is furthest behind can always go on. Callers hold the experiment's lock.
 */
import { and, eq } from 'drizzle-orm';
import { minBy } from 'es-toolkit';
import type { Db } from '@/server/db/client';
import { type Arm, armsWithPlaces, updateArm } from '@/server/db/experiments';
import { attempts } from '@/server/db/schema';
import { pauseRun, wakeWork } from '@/server/queue/pause';
import { addJobs, runWork } from '@/server/queue/queue';

/** `place` is that of the next task that it would start. */
type LiveArm = Arm & { place: number };

async function liveArms(tx: Db, experimentId: string): Promise<LiveArm[]> {
  const arms = await armsWithPlaces(tx, experimentId, 'queued');
  return arms.filter((arm): arm is LiveArm => arm.place !== null && !arm.stopped);
}

/** The slowest arm, if `own` is so far ahead of it that it must wait. The lead is enough to fill its workers. */
function waitsFor(own: LiveArm, arms: readonly LiveArm[]): LiveArm | undefined {
  const lead = Math.ceil(own.run.concurrency / own.run.config.samples);
  const behind = arms.filter(
    ({ place, isCatchingUp }) => place + lead <= own.place && (!isCatchingUp || own.isCatchingUp),
  );
  return minBy(behind, ({ place }) => place);
}

/** Whether the run must wait before it starts another attempt. If so, `wakeArms` gives it jobs again. */
export async function holdIfAhead(tx: Db, experimentId: string, runId: string): Promise<boolean> {
  const arms = await liveArms(tx, experimentId);
  const own = arms.find((arm) => arm.runId === runId);
  const slowest = own && waitsFor(own, arms);
  if (!slowest) return false;
  if (!own.isHeld) await updateArm(tx, runId, { isHeld: true });
  // A pause would interrupt the attempts that are under way.
  const underWay = and(eq(attempts.runId, runId), eq(attempts.status, 'running'));
  if (slowest.run.status === 'paused' && (await tx.$count(attempts, underWay)) === 0)
    await pauseRun(tx, runId, `It waits for the arm "${slowest.name}", which is paused.`, 'arm');
  return true;
}

/** Lets the arms go on that no longer need to wait. */
export async function wakeArms(tx: Db, experimentId: string): Promise<void> {
  const arms = await liveArms(tx, experimentId);
  const ahead = arms.filter(({ isCatchingUp }) => !isCatchingUp);
  for (const arm of arms) {
    const { runId, run } = arm;
    if (arm.isCatchingUp && (ahead.length === 0 || ahead.some(({ place }) => place <= arm.place)))
      await updateArm(tx, runId, { isCatchingUp: false });
    const slowest = waitsFor(arm, arms);
    if (run.waitsFor === 'arm' && slowest?.run.status !== 'paused') await wakeWork(tx, runWork(runId), 'arm');
    if (!arm.isHeld || slowest) continue;
    await updateArm(tx, runId, { isHeld: false });
    if (run.status !== 'paused') await addJobs(tx, runWork(runId));
  }
}
