import { eq } from 'drizzle-orm';
import type { Db } from '@/server/db/client';
import {
  type Arm,
  armsOf,
  lockExperiment,
  requireExperiment,
  runsUnderCap,
  updateExperiment,
} from '@/server/db/experiments';
import type { Run } from '@/server/db/runs';
import { experiments } from '@/server/db/schema';
import { isExpectedError } from '@/server/domain/errors';
import { withHelpers } from '@/server/domain/model-settings';
import { isOver, suggestedCap } from '@/server/domain/run';
import { isOpen } from '@/server/queue/queue';
import {
  cancelAttempts,
  deleteRunRows,
  freeDeletedRuns,
  type Restart,
  resumeRun,
  superviseRun,
} from '@/server/runs/control';
import { checkModelsPriced, currentPrice } from '@/server/runs/freeze-roles';

/** A price may have been saved since the launch, which a resumed run then takes. */
export async function checkArmsPriced(db: Db, arms: readonly Arm[]): Promise<void> {
  const models = arms.flatMap(({ run }) => Object.values(run.config.roles).flatMap(withHelpers));
  checkModelsPriced(
    await Promise.all(models.map(async (one) => ({ ...one, price: await currentPrice(db, one) }))),
  );
}

type Resumption = Pick<Restart, 'concurrency' | 'maxCost' | 'placement' | 'keysFromEnvironment'>;

const isAtCap = ({ status, statusReason }: Run): boolean =>
  status === 'paused' && suggestedCap(statusReason ?? '') !== null;

/**
 * Goes on with what is paused. An arm that was cancelled while others went on was given up, so cancelled arms
 * start again only when nothing else is left to do. Those that the stopping rule ended never do.
 */
export async function resumeExperiment(
  db: Db,
  id: string,
  { maxCost, ...changes }: Resumption = {},
): Promise<void> {
  await requireExperiment(db, id);
  const arms = await armsOf(db, id);
  if (typeof maxCost === 'number') await checkArmsPriced(db, arms);
  if (maxCost !== undefined) await updateExperiment(db, id, { maxCost });
  const unfinished = (await runsUnderCap(db, id)).filter((run) =>
    run.kind === 'fork' ? isAtCap(run) : !isOver(run.status),
  );
  const open = unfinished.length > 0 ? unfinished : arms.flatMap(({ stopped, run }) => (stopped ? [] : run));
  // One arm that cannot go on must not leave the others half resumed when the command ends.
  const outcomes = await Promise.allSettled(open.map((run) => resumeRun(db, run.id, changes)));
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
}

/** The cap paused all of an experiment's runs, so they go on together. Returns those that were resumed. */
export async function resumeOthersAtCap(
  db: Db,
  experimentId: string | null,
  changes: Pick<Restart, 'placement' | 'keysFromEnvironment'> = {},
): Promise<Run[]> {
  const all = experimentId ? await runsUnderCap(db, experimentId) : [];
  const resumed = all.filter(isAtCap).map(({ id }) =>
    resumeRun(db, id, changes).catch((error: unknown) => {
      // Such as one whose key is not here. It stays paused, and the others say that they wait for it.
      if (isExpectedError(error)) return [];
      throw error;
    }),
  );
  return (await Promise.all(resumed)).flat();
}

/** For the dashboard: keeps the workers alive of the arms whose keys are in its environment. */
export async function superviseExperiment(db: Db, id: string): Promise<void> {
  for (const run of await runsUnderCap(db, id)) if (isOpen(run)) superviseRun(db, run);
}

/** Cancels all that spends from its cap. Finished attempts are kept. */
export function cancelExperiment(db: Db, id: string): Promise<void> {
  return db.transaction(async (tx) => {
    await lockExperiment(tx, id);
    for (const run of await runsUnderCap(tx, id)) await cancelAttempts(tx, run.id);
  });
}

/** Removes an experiment that is over, with its arms' runs and their forks. */
export async function deleteExperiment(db: Db, id: string) {
  const runIds = await db.transaction(async (tx) => {
    await lockExperiment(tx, id);
    const deleted = [];
    for (const { runId } of await armsOf(tx, id)) deleted.push(runId, ...(await deleteRunRows(tx, runId)));
    await tx.delete(experiments).where(eq(experiments.id, id));
    return deleted;
  });
  return { runIds, freedBytes: await freeDeletedRuns(db, runIds) };
}
