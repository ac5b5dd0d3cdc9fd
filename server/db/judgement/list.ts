import { and, asc, eq, inArray, isNull, type SQL } from 'drizzle-orm';
import { pick } from 'es-toolkit';
import type { Exclusion, Override } from '@/server/domain/run-facts';
import type { Db } from '../client';
import { attempts, evaluations, exclusions, notes, overrides, tasks } from '../schema';
import { overrideStands } from './overrides';
import { seenInRuns } from './subject';

const signature = (table: typeof notes | typeof exclusions | typeof overrides) => ({
  by: table.author,
  at: table.createdAt,
});

const taskColumns = { task_id: tasks.name, index: tasks.position, dataset_id: tasks.datasetId };

const withIsoTime = <Row extends { at: Date }>(rows: Row[]) =>
  rows.map(({ at, ...row }) => ({ ...row, at: at.toISOString() }));

const readOverrides = (db: Db, which: SQL | undefined) =>
  db
    .select({
      run_id: attempts.runId,
      ...taskColumns,
      sample: attempts.sample,
      attempt_id: attempts.id,
      tested: evaluations.verdict,
      verdict: overrides.verdict,
      reason: overrides.reason,
      /** False once the attempt has another result than the one that was overridden. */
      stands: overrideStands,
      ...signature(overrides),
    })
    .from(overrides)
    .innerJoin(attempts, eq(attempts.id, overrides.attemptId))
    .innerJoin(evaluations, eq(evaluations.id, overrides.evaluationId))
    .innerJoin(tasks, eq(tasks.id, attempts.taskId))
    .where(which)
    .orderBy(asc(tasks.position), asc(attempts.runId), asc(attempts.sample))
    .then(withIsoTime);

const readExclusions = (db: Db, which: SQL | undefined) =>
  db
    .select({ run_id: exclusions.runId, ...taskColumns, reason: exclusions.reason, ...signature(exclusions) })
    .from(exclusions)
    .innerJoin(tasks, eq(tasks.id, exclusions.taskId))
    .where(which)
    .orderBy(asc(tasks.position), asc(exclusions.id))
    .then(withIsoTime);

const readNotes = (db: Db, which: SQL | undefined) =>
  db
    .select({
      id: notes.id,
      run_id: notes.runId,
      ...taskColumns,
      /** Null for a note on the task. */
      sample: attempts.sample,
      attempt_id: notes.attemptId,
      kind: notes.kind,
      text: notes.text,
      ...signature(notes),
    })
    .from(notes)
    .innerJoin(tasks, eq(tasks.id, notes.taskId))
    .leftJoin(attempts, eq(attempts.id, notes.attemptId))
    .where(which)
    .orderBy(asc(tasks.position), asc(notes.id))
    .then(withIsoTime);

export type Note = Awaited<ReturnType<typeof readNotes>>[number];

const named = (task: string | undefined) => (task === undefined ? undefined : eq(tasks.name, task));

/** All that people said of these runs' attempts and tasks, or of one of the tasks. */
export async function judgementOfRuns(db: Db, runIds: readonly string[], task?: string) {
  const [overridden, excluded, noted] = await Promise.all([
    readOverrides(db, and(inArray(attempts.runId, runIds), named(task))),
    readExclusions(db, and(seenInRuns(db, exclusions, runIds), named(task))),
    readNotes(db, and(seenInRuns(db, notes, runIds), named(task))),
  ]);
  return { overrides: overridden, excluded, notes: noted };
}

export type ListedJudgement = Awaited<ReturnType<typeof judgementOfRuns>>;

/** What people said of a dataset's tasks themselves, or of one of them. */
export async function judgementOfTasks(db: Db, datasetId: string, task?: string): Promise<ListedJudgement> {
  const chosen = and(eq(tasks.datasetId, datasetId), named(task));
  const [excluded, noted] = await Promise.all([
    readExclusions(db, and(chosen, isNull(exclusions.runId))),
    readNotes(db, and(chosen, isNull(notes.runId))),
  ]);
  return { overrides: [], excluded, notes: noted };
}

/** What changes a run's adjusted figures: standing overrides by attempt id, and exclusions by task name. */
export async function decisionsOf(db: Db, runId: string) {
  const [overridden, excluded] = await Promise.all([
    readOverrides(db, and(eq(attempts.runId, runId), overrideStands)),
    readExclusions(db, seenInRuns(db, exclusions, [runId])),
  ]);
  return {
    overrides: new Map<number, Override>(
      overridden.map((one) => [one.attempt_id, pick(one, ['verdict', 'reason', 'by', 'at'])]),
    ),
    excluded: new Map<string, Exclusion>(
      excluded.map((one) => [one.task_id, pick(one, ['reason', 'by', 'at'])]),
    ),
  };
}

export const notesOf = (db: Db, runId: string): Promise<Note[]> =>
  readNotes(db, seenInRuns(db, notes, [runId]));
