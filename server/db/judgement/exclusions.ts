import { and, eq, isNull, or } from 'drizzle-orm';
import { PatchcourtError } from '@/server/domain/errors';
import { parseTyped, reasonSchema } from '@/server/domain/notes';
import type { Db } from '../client';
import { exclusions } from '../schema';
import { announceTask, lockTask, type Subject } from './subject';

/** An unfair task is unfair to every solver, so this holds for all runs of its dataset, later ones too. */
export function excludeTask(db: Db, subject: Subject, given: string, author: string): Promise<void> {
  const reason = parseTyped(reasonSchema, given);
  return db.transaction(async (tx) => {
    const taskId = await lockTask(tx, subject);
    await tx.delete(exclusions).where(and(eq(exclusions.taskId, taskId), isNull(exclusions.runId)));
    await tx.insert(exclusions).values({ taskId, reason, author });
    await announceTask(tx, taskId);
  });
}

/** Through a run, it also takes back an exclusion that came with that run's evidence. */
export function includeTask(db: Db, subject: Subject): Promise<void> {
  return db.transaction(async (tx) => {
    const taskId = await lockTask(tx, subject);
    const imported = 'runId' in subject ? eq(exclusions.runId, subject.runId) : undefined;
    const removed = await tx
      .delete(exclusions)
      .where(and(eq(exclusions.taskId, taskId), or(isNull(exclusions.runId), imported)))
      .returning();
    if (removed.length === 0) throw new PatchcourtError('not_excluded', `"${subject.task}" is not excluded.`);
    await announceTask(tx, taskId);
  });
}
