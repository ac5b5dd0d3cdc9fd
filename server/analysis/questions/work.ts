/** Asking a question of all its transcripts, in the process of the command or the dashboard. It needs no engine. */
import { randomUUID } from 'node:crypto';
import { and, eq, not, sql } from 'drizzle-orm';
import type { Db } from '@/server/db/client';
import { retryWhileDbDown } from '@/server/db/outage';
import { coveredAttempts, isFinal, isHeld, requireQuestion, storeAnswer } from '@/server/db/questions';
import { questions } from '@/server/db/schema';
import { causeOf } from '@/server/domain/errors';
import { redact } from '@/server/domain/redact';
import { openModel } from '@/server/models';
import { answerFor } from './answer';
import { QuestionCap } from './cap';
import { paidAnswers, STOPPED } from './control';

export const DEFAULT_QUESTION_WORKERS = 4;
const RENEW_MS = 2000;
const expiry = sql.raw(`clock_timestamp() + interval '30 seconds'`);

export interface Asking {
  concurrency?: number;
  signal?: AbortSignal;
  onProgress?: (done: number, total: number) => void;
}

/** Takes over the answers that other questions paid for, and returns the attempts that still have none. */
async function unansweredAttempts(db: Db, question: Awaited<ReturnType<typeof requireQuestion>>) {
  const open = (await coveredAttempts(db, question)).filter(({ stored }) => !isFinal(stored));
  const paid = await paidAnswers(db, question.promptKey, open);
  for (const answer of paid.values()) await storeAnswer(db, { ...answer, questionId: question.id });
  return open.filter(({ attemptId }) => !paid.has(attemptId));
}

/** The first error aborts `stop`. Returns once no request is under way. */
async function answerAll(db: Db, id: number, lease: string, stop: AbortController, asking: Asking) {
  const { concurrency = DEFAULT_QUESTION_WORKERS, onProgress } = asking;
  const question = await requireQuestion(db, id);
  const waiting = await unansweredAttempts(db, question);
  const cap = new QuestionCap(db, id, lease);
  const total = waiting.length;
  let done = 0;
  async function work(): Promise<void> {
    let attemptId = 0;
    // One connection for all its attempts, which remembers the settings that the provider refuses.
    const model = await openModel(
      db,
      question.model,
      null,
      cap.admitFor(() => attemptId),
    );
    for (let attempt = waiting.shift(); attempt && !stop.signal.aborted; attempt = waiting.shift()) {
      attemptId = attempt.attemptId;
      await answerFor(db, question, attempt, model, stop.signal);
      onProgress?.(++done, total);
    }
  }
  const workers = Array.from({ length: Math.min(concurrency, total) }, work);
  await Promise.all(workers.map((worker) => worker.catch((error: unknown) => stop.abort(error))));
}

async function holdAndAnswer(db: Db, id: number, lease: string, asking: Asking): Promise<void> {
  const held = and(eq(questions.id, id), eq(questions.lease, lease));
  const stop = new AbortController();
  const halt = () => stop.abort(new Error(STOPPED));
  async function renew(): Promise<void> {
    const [question] = await db.update(questions).set({ leaseExpiresAt: expiry }).where(held).returning();
    if (question?.pauseReason !== null) halt();
  }
  // A renewal that fails is made up for by the next.
  const renewing = setInterval(() => void renew().catch(() => undefined), RENEW_MS).unref();
  asking.signal?.addEventListener('abort', halt);
  if (asking.signal?.aborted) halt();
  await answerAll(db, id, lease, stop, asking).catch((error: unknown) => stop.abort(error));
  asking.signal?.removeEventListener('abort', halt);
  clearInterval(renewing);
  const pauseReason = stop.signal.aborted ? redact(causeOf(stop.signal.reason), process.env) : null;
  await retryWhileDbDown(() =>
    db.update(questions).set({ pauseReason, lease: null, leaseExpiresAt: null }).where(held),
  );
}

/**
 * Starts on the transcripts that have no answer yet. `ended` settles when all have one, or the question has paused.
 * Null if another process is asking it already.
 */
export async function startAsking(
  db: Db,
  id: number,
  asking: Asking = {},
): Promise<{ ended: Promise<void> } | null> {
  await requireQuestion(db, id);
  const lease = randomUUID();
  const claimed = await db
    .update(questions)
    .set({ lease, leaseExpiresAt: expiry, pauseReason: null })
    .where(and(eq(questions.id, id), not(isHeld)))
    .returning({ id: questions.id });
  return claimed.length > 0 ? { ended: holdAndAnswer(db, id, lease, asking) } : null;
}
