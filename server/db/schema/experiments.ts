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
import { bigNumber, displayText, moment } from './columns';
import { datasets, tasks } from './datasets';

/** Several runs on the same tasks, under one spending cap. Its arms are in `experimentArms`. */
export const experiments = pgTable(
  'experiments',
  {
    id: text().primaryKey(),
    datasetId: uuid()
      .notNull()
      .references(() => datasets.id),
    /** The name of the arm that the others are compared with. */
    baseline: displayText().notNull(),
    /** Decides the order of the tasks. */
    seed: bigNumber().notNull(),
    /** Dollars for all its runs together. */
    maxCost: doublePrecision(),
    /** Money stays spent when an arm or a fork is deleted. */
    spentByDeletedRuns: doublePrecision().notNull().default(0),
    stopEarly: boolean().notNull(),
    createdAt: moment().notNull().defaultNow(),
  },
  (table) => [index().on(table.datasetId)],
);

/** The order in which every arm takes the tasks. */
export const experimentTasks = pgTable(
  'experiment_tasks',
  {
    experimentId: text()
      .notNull()
      .references(() => experiments.id, { onDelete: 'cascade' }),
    taskId: bigNumber()
      .notNull()
      .references(() => tasks.id),
    /** From 0. */
    place: integer().notNull(),
  },
  (table) => [primaryKey({ columns: [table.experimentId, table.taskId] }), index().on(table.taskId)],
);
