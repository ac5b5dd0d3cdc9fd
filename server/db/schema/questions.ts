import {
  boolean,
  doublePrecision,
  index,
  integer,
  pgTable,
  primaryKey,
  text,
  uuid,
} from 'drizzle-orm/pg-core';
import type { ModelSettings } from '@/server/domain/model-settings';
import type { AnswerKind, CitedStep, QuestionFilter } from '@/server/domain/questions';
import { bigNumber, displayText, exactJson, generatedId, jsonList, moment, ownerId } from './columns';
import { attempts, runs } from './runs';

/** A question that a model answers for each transcript of some runs. */
export const questions = pgTable('questions', {
  id: generatedId(),
  text: displayText().notNull(),
  model: exactJson<ModelSettings>().notNull(),
  onlyVerdict: text().$type<QuestionFilter>(),
  /** A hash of the text and the model. Questions that have the same one share their answers. */
  promptKey: text().notNull(),
  /** A hash of `promptKey`, the runs and `onlyVerdict`, so that asking again resumes it. */
  requestKey: text().notNull().unique(),
  maxCost: doublePrecision().notNull(),
  /** Once it is set, no further model call starts. */
  pauseReason: displayText(),
  /** Of the process that asks. It keeps extending the time, so a dead one's lease expires. */
  lease: uuid(),
  leaseExpiresAt: moment(),
  createdAt: moment().notNull().defaultNow(),
});

export const questionRuns = pgTable(
  'question_runs',
  {
    questionId: ownerId(() => questions.id),
    runId: text()
      .notNull()
      .references(() => runs.id, { onDelete: 'cascade' }),
  },
  (table) => [primaryKey({ columns: [table.questionId, table.runId] }), index().on(table.runId)],
);

export const questionAnswers = pgTable(
  'question_answers',
  {
    questionId: ownerId(() => questions.id),
    attemptId: ownerId(() => attempts.id),
    /** The last step that the attempt had. If a retry adds steps, the answer no longer counts. */
    lastStepId: bigNumber().notNull(),
    answer: text().$type<AnswerKind>().notNull(),
    explanation: displayText().notNull(),
    steps: jsonList<CitedStep>(),
    /** How many of the steps that the model cited do not exist. */
    inventedSteps: integer().notNull(),
    /** The model saw only part of the transcript. */
    clipped: boolean().notNull(),
    /** A first reply that the model has yet to correct. While it is set, the answer is not final. */
    faultyReply: displayText(),
  },
  (table) => [primaryKey({ columns: [table.questionId, table.attemptId] }), index().on(table.attemptId)],
);

/** Apart from `model_calls`, so that no run is charged. The row is written before the request is sent. */
export const questionCalls = pgTable(
  'question_calls',
  {
    id: uuid().primaryKey(),
    questionId: ownerId(() => questions.id),
    /** No foreign key: money stays spent when a run is deleted. */
    attemptId: bigNumber().notNull(),
    /** What counts against the cap: the cost, or the most that it can be while that is unknown. */
    charge: doublePrecision().notNull(),
    cost: doublePrecision(),
  },
  (table) => [index().on(table.questionId, table.attemptId)],
);
