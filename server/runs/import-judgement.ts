import { eq } from 'drizzle-orm';
import { batches, type Db } from '@/server/db/client';
import { notesOf } from '@/server/db/judgement/list';
import { attempts, exclusions, notes, overrides, tasks } from '@/server/db/schema';
import { adjustmentsOf } from '@/server/domain/judgement';
import type { RunFacts } from '@/server/domain/run-facts';
import { readNotes } from '@/server/reports/evidence/judgement';
import type { HashedFolder } from '@/server/reports/hashed-folder';

const signed = ({ by, at }: { by: string; at: string }) => ({ author: by, createdAt: new Date(at) });

/** Stores the judgement in verified evidence. It holds for the imported run alone, and changes no other's figures. */
export async function importJudgement(
  tx: Db,
  runId: string,
  folder: HashedFolder,
  facts: RunFacts,
): Promise<void> {
  const [decided, written] = [adjustmentsOf([facts]), await readNotes(folder)];
  if (!decided && written.length === 0) return;
  const stored = await tx
    .select({ name: tasks.name, attempt: attempts })
    .from(attempts)
    .innerJoin(tasks, eq(tasks.id, attempts.taskId))
    .where(eq(attempts.runId, runId));
  const byName = new Map(stored.map(({ name, attempt }) => [`${name}#${attempt.sample}`, attempt]));
  const attemptAt = (task: string, sample: number | null) =>
    byName.get(`${task}#${sample ?? 0}`) as (typeof stored)[number]['attempt'];

  for (const { task_id, sample, verdict, reason, ...rest } of decided?.overrides ?? []) {
    const { id: attemptId, evaluationId } = attemptAt(task_id, sample);
    if (evaluationId)
      await tx.insert(overrides).values({ attemptId, evaluationId, verdict, reason, ...signed(rest) });
  }
  for (const { task_id, reason, ...rest } of decided?.excluded ?? [])
    await tx
      .insert(exclusions)
      .values({ runId, taskId: attemptAt(task_id, null).taskId, reason, ...signed(rest) });

  // Evidence that comes home would otherwise show each of its tasks' notes twice.
  const keyOf = ({ task_id, sample, kind, text }: Omit<(typeof written)[number], 'by' | 'at'>) =>
    JSON.stringify([task_id, sample, kind, text]);
  const present = new Set((await notesOf(tx, runId)).map(keyOf));
  const rows = written
    .filter((note) => !present.has(keyOf(note)))
    .map(({ task_id, sample, kind, text, ...rest }) => {
      const { id, taskId } = attemptAt(task_id, sample);
      return { runId, taskId, attemptId: sample === null ? null : id, kind, text, ...signed(rest) };
    });
  for (const batch of batches(rows)) await tx.insert(notes).values(batch);
}
