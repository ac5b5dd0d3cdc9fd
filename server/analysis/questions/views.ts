/** Questions and their answers, as the command and the dashboard show them. */
import { desc, eq, inArray } from 'drizzle-orm';
import { pick } from 'es-toolkit';
import type { Db } from '@/server/db/client';
import {
  CALL_TOTALS,
  type CoveredAttempt,
  coveredAttempts,
  isFinal,
  requireQuestion,
  spendingOf,
} from '@/server/db/questions';
import { questionCalls, questionRuns, questions } from '@/server/db/schema';
import { ANSWER_KINDS, type AnswerKind } from '@/server/domain/questions';
import { stateOf } from '@/server/domain/run';
import { plural } from '@/server/domain/words';

type Stored = Awaited<ReturnType<typeof requireQuestion>>;

/** Without replies that the model has yet to correct. */
const answerOf = ({ stored }: CoveredAttempt) =>
  isFinal(stored) || stored?.answer === 'failed' ? stored : null;

function tally(attempts: readonly CoveredAttempt[]) {
  const count = (kind: AnswerKind) => attempts.filter((attempt) => answerOf(attempt)?.answer === kind).length;
  return {
    transcripts: attempts.length,
    answered: attempts.filter(({ stored }) => isFinal(stored)).length,
    counts: Object.fromEntries(ANSWER_KINDS.map((kind) => [kind, count(kind)])) as Record<AnswerKind, number>,
  };
}

function statusOf(question: Stored, { transcripts, answered, counts }: ReturnType<typeof tally>) {
  const { isHeld, lease, pauseReason } = question;
  if (isHeld) return { status: pauseReason ? 'stopping' : 'running', pauseReason: null } as const;
  if (answered === transcripts) return { status: 'finished', pauseReason: null } as const;
  const reason = lease
    ? 'The command or the dashboard that was asking it has ended.'
    : counts.failed > 0
      ? `The request failed for ${plural(counts.failed, 'transcript')}.`
      : `It has not been asked of ${plural(transcripts - answered, 'newer transcript')}.`;
  return { status: 'paused', pauseReason: pauseReason ?? reason } as const;
}

async function summaryOf(db: Db, question: Stored, attempts: readonly CoveredAttempt[]) {
  const totals = tally(attempts);
  const { charged, ...cost } = await spendingOf(db, question.id);
  return {
    ...pick(question, ['id', 'text', 'onlyVerdict', 'maxCost', 'createdAt']),
    model: question.model.model ?? '',
    ...statusOf(question, totals),
    ...totals,
    cost,
    /** What counts against the cap, with the most that calls of unknown cost may cost. */
    charged,
    runs: question.runIds.map((runId) => ({
      runId,
      ...tally(attempts.filter((each) => each.runId === runId)),
    })),
  };
}

export type QuestionSummary = Awaited<ReturnType<typeof summaryOf>>;

/** Newest first. With `runIds`, those that cover any of these runs. */
export async function listQuestions(db: Db, runIds?: string[]) {
  const covering = db
    .select({ id: questionRuns.questionId })
    .from(questionRuns)
    .where(runIds && inArray(questionRuns.runId, runIds));
  const rows = await db
    .select()
    .from(questions)
    .where(inArray(questions.id, covering))
    .orderBy(desc(questions.id));
  return rows.map(({ id, text, model }) => ({ id, text, model: model.model ?? '' }));
}

/** The findings come first. An answer that another question paid for costs nothing here. */
export async function describeQuestion(db: Db, id: number) {
  const question = await requireQuestion(db, id);
  const attempts = await coveredAttempts(db, question);
  const spent = await db
    .select({ attemptId: questionCalls.attemptId, known: CALL_TOTALS.known, complete: CALL_TOTALS.complete })
    .from(questionCalls)
    .where(eq(questionCalls.questionId, id))
    .groupBy(questionCalls.attemptId);
  const costs = new Map(spent.map(({ attemptId, ...cost }) => [attemptId, cost]));
  const answers = attempts.flatMap((attempt) => {
    const answer = answerOf(attempt);
    if (!answer) return [];
    return {
      ...pick(attempt, ['runId', 'attemptId', 'task', 'sample']),
      state: stateOf(attempt),
      ...pick(answer, ['answer', 'explanation', 'steps', 'inventedSteps', 'clipped']),
      cost: costs.get(attempt.attemptId) ?? { known: 0, complete: true },
    };
  });
  answers.sort(
    (a, b) => ANSWER_KINDS.indexOf(a.answer) - ANSWER_KINDS.indexOf(b.answer) || a.attemptId - b.attemptId,
  );
  return { question: await summaryOf(db, question, attempts), answers };
}
