/** Diagnoses attempts a few at a time, and keeps the results. */
import { and, asc, count, eq, inArray, isNull, ne, or, sql } from 'drizzle-orm';
import { groupBy, uniq } from 'es-toolkit';
import { benchmarkFor } from '@/server/benchmarks';
import { getBlobs } from '@/server/db/blobs';
import type { Db } from '@/server/db/client';
import {
  attempts,
  blobs,
  candidates,
  datasets,
  diagnoses,
  evaluations,
  events,
  tasks,
  testResults,
  turns,
} from '@/server/db/schema';
import { lineageOf } from '@/server/db/turns';
import { traitsOf } from '@/server/domain/answers';
import { type AttemptRecords, CAUSE_RULES_VERSION, diagnose } from './rules';

/** Joins an attempt to its diagnosis under the current rules. */
export const ownDiagnosis = and(
  eq(diagnoses.evaluationId, attempts.evaluationId),
  eq(diagnoses.rulesVersion, CAUSE_RULES_VERSION),
);

const undiagnosed = (db: Db, runIds: readonly string[]) =>
  db
    .select({
      taskId: attempts.taskId,
      verdict: attempts.verdict,
      stopReason: attempts.stopReason,
      modelCalls: attempts.modelCalls,
      forkedFrom: attempts.forkedFrom,
      id: evaluations.id,
      attemptId: evaluations.attemptId,
      candidateHash: evaluations.candidateHash,
      candidateBytes: blobs.size,
    })
    .from(attempts)
    .innerJoin(evaluations, eq(evaluations.id, attempts.evaluationId))
    .leftJoin(blobs, eq(blobs.hash, evaluations.candidateHash))
    .leftJoin(diagnoses, ownDiagnosis)
    .where(
      and(
        inArray(attempts.runId, [...runIds]),
        inArray(attempts.verdict, ['resolved', 'unresolved']),
        isNull(diagnoses.evaluationId),
      ),
    )
    .orderBy(attempts.taskId, attempts.id);

type Subject = Awaited<ReturnType<typeof undiagnosed>>[number];

/** What is in memory at once, unless one attempt has more. */
const BATCH = { attempts: 100, steps: 1000, bytes: 16 * 2 ** 20 };

function* inBatches(subjects: readonly Subject[]): Generator<Subject[]> {
  let [batch, load]: [Subject[], number] = [[], 0];
  for (const subject of subjects) {
    batch.push(subject);
    load +=
      1 / BATCH.attempts + subject.modelCalls / BATCH.steps + (subject.candidateBytes ?? 0) / BATCH.bytes;
    if (load < 1) continue;
    yield batch;
    [batch, load] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

const hasFailed = ({ verdict }: Subject) => verdict === 'unresolved';

/** The sealed half can be large, so it is read only where a rule needs the reference's files. */
async function tasksOf(db: Db, batch: readonly Subject[]) {
  const idsOf = (some: readonly Subject[]) => uniq(some.map(({ taskId }) => taskId));
  const halves = await db
    .select({ id: tasks.id, half: tasks.public })
    .from(tasks)
    .where(inArray(tasks.id, idsOf(batch)));
  const publics = new Map(halves.map(({ id, half }) => [id, half]));
  const wanted = batch.filter((one) => hasFailed(one) && traitsOf(publics.get(one.taskId)).isPatch);
  const whole = await db
    .select({
      id: tasks.id,
      public: tasks.public,
      sealed: tasks.sealed,
      labels: tasks.labels,
      format: datasets.format,
    })
    .from(tasks)
    .innerJoin(datasets, eq(datasets.id, tasks.datasetId))
    .where(inArray(tasks.id, idsOf(wanted)));
  const references = whole.map((task) => {
    const opened = benchmarkFor(task.format).open(task);
    return [task.id, opened.kind === 'conversation' ? null : opened.reference] as const;
  });
  return { publics, references: new Map(references) };
}

/** Each attempt's turns with their events and authors. Of a resolved attempt, only the replies matter. */
async function historiesOf(db: Db, batch: readonly Subject[]) {
  const attemptIds = batch.map(({ attemptId }) => attemptId);
  const own = await db
    .select({ id: turns.id, attemptId: turns.attemptId })
    .from(turns)
    .where(inArray(turns.attemptId, attemptIds))
    .orderBy(asc(turns.id));
  const lines = new Map<Subject, number[]>();
  for (const one of batch) {
    const inherited = one.forkedFrom ? await lineageOf(db, one.forkedFrom) : [];
    lines.set(one, [
      ...inherited,
      ...own.flatMap(({ id, attemptId }) => (attemptId === one.attemptId ? id : [])),
    ]);
  }
  const turnsOf = (some: readonly Subject[]) => some.flatMap((one) => lines.get(one) ?? []);
  const ofFailed = inArray(events.turnId, turnsOf(batch.filter(hasFailed)));
  const rows = await db
    .select({ id: events.id, turnId: events.turnId, role: events.role, body: events.body })
    .from(events)
    .where(
      and(
        inArray(events.turnId, turnsOf(batch)),
        or(eq(events.type, 'reply'), and(ofFailed, inArray(events.type, ['tool_result', 'message', 'diff']))),
      ),
    );
  const byTurn = groupBy(
    rows.toSorted((a, b) => a.id - b.id),
    ({ turnId }) => turnId,
  );
  const chosen = await db
    .select({ turnId: candidates.turnId, role: candidates.role })
    .from(candidates)
    .where(and(inArray(candidates.turnId, turnsOf(batch)), candidates.chosen))
    .orderBy(asc(candidates.turnId));
  return (one: Subject): Pick<AttemptRecords, 'transcript' | 'authors'> => {
    const line = turnsOf([one]);
    return {
      transcript: line.flatMap((turnId) => byTurn[turnId] ?? []),
      authors: new Map(chosen.flatMap(({ turnId, role }) => (line.includes(turnId) ? [[turnId, role]] : []))),
    };
  };
}

async function gradingsOf(db: Db, batch: readonly Subject[]) {
  const ids = batch.map(({ id }) => id);
  const rows = await db
    .select({
      id: evaluations.id,
      reason: evaluations.reason,
      explanation: evaluations.explanation,
      buckets: evaluations.bucketCounts,
    })
    .from(evaluations)
    .where(inArray(evaluations.id, ids));
  const withBroken = rows.flatMap(({ id, buckets }) => (buckets.pass_to_fail > 0 ? id : []));
  const broken = await db
    .select({ id: testResults.evaluationId, tests: count() })
    .from(testResults)
    .where(
      and(
        inArray(testResults.evaluationId, withBroken),
        eq(testResults.bucket, 'pass_to_fail'),
        ne(testResults.status, 'missing'),
      ),
    )
    .groupBy(testResults.evaluationId);
  return new Map(
    rows.map(({ id, ...row }) => [
      id,
      { ...row, reportedBroken: broken.find((one) => one.id === id)?.tests ?? 0 },
    ]),
  );
}

async function diagnoseBatch(db: Db, batch: readonly Subject[]): Promise<void> {
  const [{ publics, references }, historyOf, contents, gradings] = await Promise.all([
    tasksOf(db, batch),
    historiesOf(db, batch),
    getBlobs(db, uniq(batch.flatMap(({ candidateHash }) => candidateHash ?? []))),
    gradingsOf(db, batch),
  ]);
  const rows = batch.flatMap((one) => {
    const [task, grading] = [publics.get(one.taskId), gradings.get(one.id)];
    // Its run was deleted meanwhile.
    if (!task || !grading) return [];
    const diagnosis = diagnose({
      ...grading,
      ...historyOf(one),
      task,
      failed: hasFailed(one),
      stopReason: one.stopReason,
      candidate: contents.get(one.candidateHash ?? '') ?? null,
      reference: references.get(one.taskId) ?? null,
    });
    return [{ evaluationId: one.id, rulesVersion: CAUSE_RULES_VERSION, diagnosis }];
  });
  if (rows.length === 0) return;
  // Sorted, so that two readers of the same run cannot deadlock.
  await db
    .insert(diagnoses)
    .values(rows.toSorted((a, b) => a.evaluationId - b.evaluationId))
    .onConflictDoUpdate({
      target: diagnoses.evaluationId,
      set: { rulesVersion: CAUSE_RULES_VERSION, diagnosis: sql`excluded.diagnosis` },
    });
}

/** Diagnoses the graded attempts that have no diagnosis yet. It starts no further batch after `forMs`. */
export async function diagnoseRuns(db: Db, runIds: readonly string[], forMs = Infinity): Promise<void> {
  const until = performance.now() + forMs;
  for (const batch of inBatches(await undiagnosed(db, runIds))) {
    await diagnoseBatch(db, batch);
    if (performance.now() > until) return;
  }
}
