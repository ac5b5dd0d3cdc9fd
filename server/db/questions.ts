import { and, eq, inArray, notExists, sql } from 'drizzle-orm';
import { NotFoundError } from '@/server/domain/errors';
import type { Role } from '@/server/domain/events';
import { BENCHMARK_ROLES, MODEL_ROLES } from '@/server/domain/model-settings';
import type { QuestionFilter } from '@/server/domain/questions';
import type { Db } from './client';
import { attempts, events, questionAnswers, questionCalls, questionRuns, questions, tasks } from './schema';

export type Question = typeof questions.$inferSelect;
export type Answer = typeof questionAnswers.$inferSelect;

/** The solver's side of a transcript. The other roles know the task's sealed half. */
export const READ_ROLES: Role[] = MODEL_ROLES.filter((role) => !BENCHMARK_ROLES.some((own) => own === role));

/** Whether a process is asking it now. */
export const isHeld = sql<boolean>`coalesce(${questions.leaseExpiresAt} > clock_timestamp(), false)`;

export async function requireQuestion(db: Db, id: number) {
  const [row] = await db.select({ question: questions, isHeld }).from(questions).where(eq(questions.id, id));
  if (!row) throw new NotFoundError('question', String(id), 1);
  const covered = await db.select().from(questionRuns).where(eq(questionRuns.questionId, id));
  return { ...row.question, isHeld: row.isHeld, runIds: covered.map(({ runId }) => runId).sort() };
}

export interface QuestionScope {
  /** Undefined for a question that is not stored yet. */
  id?: number;
  runIds: string[];
  onlyVerdict: QuestionFilter | null;
}

/**
 * The attempts that a question covers, each with its answer if it has one for its present transcript. The runs
 * take turns on shuffled tasks, so that a question which its cap stops has read a fair sample of each.
 */
export async function coveredAttempts(db: Db, { id = 0, runIds, onlyVerdict }: QuestionScope) {
  const lastStep = db
    .select({ id: events.id, turnId: events.turnId })
    .from(events)
    .where(and(eq(events.attemptId, attempts.id), eq(events.type, 'reply'), inArray(events.role, READ_ROLES)))
    .orderBy(sql`${events.id} desc`)
    .limit(1)
    .as('last_step');
  const rows = await db
    .select({
      attemptId: attempts.id,
      runId: attempts.runId,
      task: tasks.name,
      sample: attempts.sample,
      status: attempts.status,
      verdict: attempts.verdict,
      lastStepId: lastStep.id,
      lastTurnId: lastStep.turnId,
      stored: questionAnswers,
    })
    .from(attempts)
    .innerJoin(tasks, eq(tasks.id, attempts.taskId))
    .innerJoinLateral(lastStep, sql`true`)
    .leftJoin(
      questionAnswers,
      and(
        eq(questionAnswers.questionId, id),
        eq(questionAnswers.attemptId, attempts.id),
        eq(questionAnswers.lastStepId, lastStep.id),
      ),
    )
    .where(inArray(attempts.runId, runIds))
    .orderBy(attempts.sample, sql`md5(${tasks.name})`, attempts.runId);
  // An answer that was paid for stays while its attempt is rejudged, and whatever comes of that.
  return rows.filter(
    ({ stored, status, verdict }) =>
      stored || (status === 'finished' && (!onlyVerdict || verdict === onlyVerdict)),
  );
}

export type CoveredAttempt = Awaited<ReturnType<typeof coveredAttempts>>[number];

export const isFinal = (answer: Answer | null): boolean =>
  answer !== null && answer.faultyReply === null && answer.answer !== 'failed';

export async function storeAnswer(db: Db, answer: Answer): Promise<void> {
  const target = [questionAnswers.questionId, questionAnswers.attemptId];
  await db.insert(questionAnswers).values(answer).onConflictDoUpdate({ target, set: answer });
}

/** The sums of a group of `questionCalls`. The cost is a lower bound unless it is complete. */
export const CALL_TOTALS = {
  charged: sql<number>`coalesce(sum(${questionCalls.charge}), 0)`,
  known: sql<number>`coalesce(sum(${questionCalls.cost}), 0)`,
  complete: sql<boolean>`count(*) = count(${questionCalls.cost})`,
};

export async function spendingOf(db: Db, id: number) {
  const [totals] = await db.select(CALL_TOTALS).from(questionCalls).where(eq(questionCalls.questionId, id));
  return totals ?? { charged: 0, known: 0, complete: true };
}

export async function deleteQuestionsWithoutRuns(db: Db): Promise<void> {
  const itsRuns = db.select().from(questionRuns).where(eq(questionRuns.questionId, questions.id));
  await db.delete(questions).where(notExists(itsRuns));
}
