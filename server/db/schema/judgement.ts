import { index, pgTable, text } from 'drizzle-orm/pg-core';
import type { Override } from '@/server/domain/run-facts';
import { bigNumber, displayText, generatedId, indexWhereSet, moment, ownerId } from './columns';
import { tasks } from './datasets';
import { attempts, runs } from './runs';
import { evaluations } from './turns';

const signature = () => ({ author: displayText().notNull(), createdAt: moment().notNull().defaultNow() });

/** Null for all runs of the task. Imported evidence speaks only for the run that it brought. */
const onlyInRun = () => text().references(() => runs.id, { onDelete: 'cascade' });

/** A person's verdict. The tested one stays in `attempts`. */
export const overrides = pgTable(
  'overrides',
  {
    attemptId: ownerId(() => attempts.id).primaryKey(),
    /** The grading that the person disagreed with. */
    evaluationId: ownerId(() => evaluations.id),
    verdict: text().$type<Override['verdict']>().notNull(),
    reason: displayText().notNull(),
    ...signature(),
  },
  (table) => [index().on(table.evaluationId)],
);

/** Tasks that a person found unfair. */
export const exclusions = pgTable(
  'exclusions',
  {
    id: generatedId(),
    taskId: ownerId(() => tasks.id),
    runId: onlyInRun(),
    reason: displayText().notNull(),
    ...signature(),
  },
  (table) => [index().on(table.taskId), indexWhereSet(table.runId)],
);

/** Notes and tags, on a task or on one attempt at it. */
export const notes = pgTable(
  'notes',
  {
    id: generatedId(),
    taskId: ownerId(() => tasks.id),
    runId: onlyInRun(),
    attemptId: bigNumber().references(() => attempts.id, { onDelete: 'cascade' }),
    kind: text().$type<'note' | 'tag'>().notNull(),
    text: displayText().notNull(),
    ...signature(),
  },
  (table) => [index().on(table.taskId), indexWhereSet(table.runId), indexWhereSet(table.attemptId)],
);
