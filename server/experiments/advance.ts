import { wakeArms } from '@/server/attempts/lockstep';
import type { Db } from '@/server/db/client';
import { armsWithPlaces, type Experiment, lockExperiment, updateArm } from '@/server/db/experiments';
import { labelRun, updateRun } from '@/server/db/runs';
import { decide } from '@/server/domain/experiment/stopping';
import { experimentFacts } from '@/server/reports/experiment-facts';
import { cancelAttempts } from '@/server/runs/control';

/** A look reads every attempt. So after the first hundreds of tasks, an arm must advance by this share for the next. */
const SHARE_BETWEEN_LOOKS = 0.01;

/** The place of an arm that has finished every task. */
const END = 2 ** 31 - 1;

async function applyStoppingRule(tx: Db, experiment: Experiment): Promise<void> {
  const all = await armsWithPlaces(tx, experiment.id, 'queued', 'running', 'cancelled');
  // An arm that has been through every task is not stopped while its technical failures are retried.
  const arms = all.filter(({ lookedAt }) => lookedAt !== END);
  const moved = arms.filter(({ place, lookedAt }) => (place ?? END) !== lookedAt);
  const isDue = moved.some(
    ({ place, lookedAt }) => Math.abs((place ?? END) - lookedAt) >= SHARE_BETWEEN_LOOKS * lookedAt,
  );
  if (!isDue) return;
  for (const { runId, place } of moved) await updateArm(tx, runId, { lookedAt: place ?? END });

  const decisions = decide(await experimentFacts(tx, experiment));
  const stops = arms.flatMap(({ name, runId }) =>
    decisions.filter(({ arm }) => arm === name).map(({ arm: _, ...stopped }) => ({ runId, stopped })),
  );
  for (const { runId, stopped } of stops) {
    await updateArm(tx, runId, { stopped });
    await labelRun(tx, runId, 'stopped_early');
    // An arm that a person had cancelled ends in the same way.
    if ((await cancelAttempts(tx, runId)).status === 'cancelled')
      await updateRun(tx, runId, { status: 'finished' });
  }
}

/** After an attempt has ended: stops the arms whose answer is known, and wakes those that waited. */
export function advanceExperiment(db: Db, id: string): Promise<void> {
  return db.transaction(async (tx) => {
    const experiment = await lockExperiment(tx, id);
    if (experiment.stopEarly) await applyStoppingRule(tx, experiment);
    await wakeArms(tx, id);
  });
}
