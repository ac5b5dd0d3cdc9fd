import { and, asc, eq, inArray, isNull, or, type SQL } from 'drizzle-orm';
import { PatchcourtError } from '@/server/domain/errors';
import { announce } from '../changes';
import { batches, type Db } from '../client';
import { requireDataset } from '../datasets';
import { requireRun } from '../runs';
import { attempts, type exclusions, type notes, tasks } from '../schema';

/** An attempt. It needs no `sample` where the task has only one. */
export interface AttemptName {
  runId: string;
  task: string;
  sample?: number;
}

/** An attempt, or a dataset's task. */
export type Subject = AttemptName | { dataset: string; task: string };

/** The task's id. Its row is locked, so that two people's changes to it take turns. */
export async function lockTask(tx: Db, subject: Subject): Promise<number> {
  const [datasetId, owner] =
    'runId' in subject
      ? [(await requireRun(tx, subject.runId)).datasetId, `The run "${subject.runId}"`]
      : [(await requireDataset(tx, subject.dataset)).id, `The dataset "${subject.dataset}"`];
  const [task] = await tx
    .select({ id: tasks.id })
    .from(tasks)
    .where(and(eq(tasks.datasetId, datasetId), eq(tasks.name, subject.task)))
    .for('no key update');
  if (!task) throw new PatchcourtError('unknown_task', `${owner} has no task "${subject.task}".`);
  return task.id;
}

export async function requireAttempt(tx: Db, name: AttemptName) {
  const { runId, task, sample } = name;
  const all = await tx
    .select()
    .from(attempts)
    .where(and(eq(attempts.runId, runId), eq(attempts.taskId, await lockTask(tx, name))))
    .orderBy(asc(attempts.sample));
  if (sample === undefined && all.length > 1)
    throw new PatchcourtError(
      'usage',
      `"${task}" has the samples 0 to ${all.length - 1}. Name one with --sample.`,
    );
  const attempt = all.find((one) => sample === undefined || one.sample === sample);
  if (attempt) return attempt;
  const which = sample === undefined ? 'attempt at' : `sample ${sample} of`;
  throw new PatchcourtError('unknown_attempt', `The run "${runId}" has no ${which} "${task}".`);
}

/** Has the pages of every run of the task read it again. */
export async function announceTask(tx: Db, taskId: number): Promise<void> {
  const affected = await tx
    .selectDistinct({ runId: attempts.runId })
    .from(attempts)
    .where(eq(attempts.taskId, taskId));
  for (const batch of batches(affected, 500))
    await announce(tx, ...batch.map(({ runId }) => ({ runId, what: 'attempt' as const })));
}

/** The rows that these runs show: their own, and those that hold for all runs of one of their tasks. */
export function seenInRuns(
  db: Db,
  table: typeof notes | typeof exclusions,
  runIds: readonly string[],
): SQL | undefined {
  const attempted = db.select({ id: attempts.taskId }).from(attempts).where(inArray(attempts.runId, runIds));
  return and(inArray(table.taskId, attempted), or(isNull(table.runId), inArray(table.runId, runIds)));
}
