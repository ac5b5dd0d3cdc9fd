/** Planning, storing, stopping and deleting questions. */
import { and, eq, not, sql } from 'drizzle-orm';
import { mean, pick, sumBy, uniq } from 'es-toolkit';
import { z } from 'zod';
import type { Db } from '@/server/db/client';
import {
  type CoveredAttempt,
  coveredAttempts,
  isFinal,
  isHeld,
  requireQuestion,
} from '@/server/db/questions';
import { requireRun } from '@/server/db/runs';
import { questionAnswers, questionRuns, questions } from '@/server/db/schema';
import { estimateTokens } from '@/server/domain/conversation';
import { PatchcourtError } from '@/server/domain/errors';
import { sha256 } from '@/server/domain/hash';
import { modelSettingsSchema } from '@/server/domain/model-settings';
import { costOf } from '@/server/domain/pricing';
import { DEFAULT_QUESTION_CAP, LONGEST_QUESTION, QUESTION_FILTERS } from '@/server/domain/questions';
import { parseSettings } from '@/server/domain/settings';
import { listSome } from '@/server/domain/words';
import { resolveModel } from '@/server/models';
import { checkPriced } from '@/server/runs/freeze-roles';
import { roomIn, solverEvents } from './answer';
import { messagesFor } from './reply';
import { writeTranscript } from './transcript';

export const STOPPED = 'It was stopped.';
/** Transcripts that an estimate measures. */
const SAMPLE_SIZE = 20;
const USUAL_REPLY = { cachedInput: 0, cacheWrite: 0, output: 300, reasoning: 0 };

export const questionSchema = z.object({
  text: z.string().trim().min(1, 'must not be empty').max(LONGEST_QUESTION),
  runIds: z.array(z.string()).min(1),
  model: modelSettingsSchema,
  only: z.enum(QUESTION_FILTERS).optional(),
  maxCost: z.number().min(0).optional(),
});
export type QuestionRequest = z.infer<typeof questionSchema>;

/** Checks a request, and finds the question that it repeats, if there is one. Stores nothing. */
async function planQuestion(db: Db, given: QuestionRequest) {
  const { text, only: onlyVerdict = null, ...request } = parseSettings(questionSchema, given, 'the question');
  const runIds = uniq(request.runIds).sort();
  for (const runId of runIds) await requireRun(db, runId);
  const model = await resolveModel(db, request.model);
  checkPriced({ executor: model });
  const { model: name, base_url, reasoning_effort } = model;
  const promptKey = sha256(JSON.stringify([text, name, base_url, reasoning_effort]));
  const requestKey = sha256(JSON.stringify([promptKey, runIds, onlyVerdict]));
  const [earlier] = await db.select().from(questions).where(eq(questions.requestKey, requestKey));
  const attempts = await coveredAttempts(db, { id: earlier?.id, runIds, onlyVerdict });
  if (attempts.length === 0) {
    const message = `No ${onlyVerdict ?? 'finished'} attempt of ${listSome(runIds)} has a transcript.`;
    throw new PatchcourtError('no_transcripts', message);
  }
  const maxCost = request.maxCost ?? earlier?.maxCost ?? DEFAULT_QUESTION_CAP;
  return { row: { text, model, onlyVerdict, promptKey, requestKey, maxCost }, runIds, attempts };
}

/** The final answers that any question got with this text and model, for transcripts that are still the same. */
export async function paidAnswers(db: Db, promptKey: string, attempts: readonly CoveredAttempt[]) {
  const rows = await db
    .select({ answer: questionAnswers })
    .from(questionAnswers)
    .innerJoin(questions, eq(questions.id, questionAnswers.questionId))
    .where(eq(questions.promptKey, promptKey));
  const lastSteps = new Set(attempts.map(({ lastStepId }) => lastStepId));
  const current = rows.filter(({ answer }) => isFinal(answer) && lastSteps.has(answer.lastStepId));
  return new Map(current.map(({ answer }) => [answer.attemptId, answer]));
}

/** How many transcripts a request would send, and about what that costs. It calls no model. */
export async function previewQuestion(db: Db, request: QuestionRequest) {
  const { row, attempts } = await planQuestion(db, request);
  const paid = await paidAnswers(db, row.promptKey, attempts);
  const unread = attempts.filter(({ attemptId }) => !paid.has(attemptId));
  const costs = [];
  for (const attempt of unread.slice(0, SAMPLE_SIZE)) {
    const transcript = writeTranscript(await solverEvents(db, attempt), roomIn(row.model));
    const input = estimateTokens(sumBy(messagesFor(row.text, transcript, null), ({ text }) => text.length));
    costs.push(costOf({ ...USUAL_REPLY, input }, row.model.price) ?? 0);
  }
  return {
    model: row.model.model ?? '',
    maxCost: row.maxCost,
    transcripts: attempts.length,
    unread: unread.length,
    estimatedCost: unread.length > 0 ? mean(costs) * unread.length : 0,
  };
}

/** Returns its id. A question that was asked before gets the request's cap, and its model's present key and price. */
export async function saveQuestion(db: Db, request: QuestionRequest): Promise<number> {
  const { row, runIds } = await planQuestion(db, request);
  return db.transaction(async (tx) => {
    const [{ id }] = (await tx
      .insert(questions)
      .values(row)
      .onConflictDoUpdate({ target: questions.requestKey, set: pick(row, ['model', 'maxCost']) })
      .returning({ id: questions.id })) as [{ id: number }];
    await tx
      .insert(questionRuns)
      .values(runIds.map((runId) => ({ questionId: id, runId })))
      .onConflictDoNothing();
    return id;
  });
}

export async function setQuestionCap(db: Db, id: number, maxCost: number): Promise<void> {
  await db.update(questions).set({ maxCost }).where(eq(questions.id, id));
}

/** Replies that are on their way are still stored. */
export async function stopQuestion(db: Db, id: number): Promise<void> {
  await requireQuestion(db, id);
  await db
    .update(questions)
    .set({ pauseReason: sql`coalesce(${questions.pauseReason}, ${STOPPED})` })
    .where(and(eq(questions.id, id), isHeld));
}

export async function deleteQuestion(db: Db, id: number): Promise<void> {
  await requireQuestion(db, id);
  const deleted = await db
    .delete(questions)
    .where(and(eq(questions.id, id), not(isHeld)))
    .returning({ id: questions.id });
  if (deleted.length === 0)
    throw new PatchcourtError('question_running', `Question ${id} is being asked. Stop it first.`);
}
