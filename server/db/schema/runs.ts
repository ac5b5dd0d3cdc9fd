import { sql } from 'drizzle-orm';
import {
  boolean,
  doublePrecision,
  index,
  integer,
  jsonb,
  pgTable,
  primaryKey,
  text,
  unique,
  uuid,
} from 'drizzle-orm/pg-core';
import type { Phase, StopReason } from '@/server/domain/events';
import type { Stop } from '@/server/domain/experiment';
import type {
  AttemptStatus,
  LeftOutGroup,
  ProviderChange,
  RunKind,
  RunLabel,
  RunStatus,
  RunWait,
} from '@/server/domain/run';
import type { RunConfig } from '@/server/domain/run-config';
import type { Flag, Reason, Verdict } from '@/server/domain/verdict';
import { blobReference } from './blobs';
import { bigNumber, displayText, exactJson, generatedId, indexWhereSet, jsonList, moment } from './columns';
import { datasets, tasks } from './datasets';
import { experiments } from './experiments';

/** Read with `timeWorked`. */
const workClock = () => ({
  startedAt: moment(),
  finishedAt: moment(),
  stoppedAt: moment(),
  pausedMs: doublePrecision().notNull().default(0),
});

export const runs = pgTable(
  'runs',
  {
    id: text().primaryKey(),
    datasetId: uuid()
      .notNull()
      .references(() => datasets.id),
    kind: text().$type<RunKind>().notNull(),
    status: text().$type<RunStatus>().notNull(),
    /** Why the run is paused or waiting. */
    statusReason: displayText(),
    /** Null where a paused run needs a person. */
    waitsFor: text().$type<RunWait>(),
    config: exactJson<RunConfig>().notNull(),
    /** The solver and its models in a few words, for lists and search. */
    title: displayText().notNull(),
    labels: jsonb().$type<RunLabel[]>().notNull(),
    leftOut: exactJson<LeftOutGroup[]>().notNull(),
    providerChanges: jsonList<ProviderChange>(),
    concurrency: integer().notNull(),
    /** Dollars for the whole run. Unlike the configuration it can be raised. */
    maxCost: doublePrecision(),
    /** The experiment whose cap it spends from, as an arm or as a fork of one. It then has no cap of its own. */
    experimentId: text().references(() => experiments.id),
    /** Which workers may take it: `any`, `engine:<id>` or `run:<id>`. */
    route: text().notNull(),
    createdAt: moment().notNull().defaultNow(),
    ...workClock(),
    archivedAt: moment(),
  },
  (table) => [index().on(table.createdAt), index().on(table.datasetId), indexWhereSet(table.experimentId)],
);

const ofRun = () => text().references(() => runs.id, { onDelete: 'cascade' });

/** The name and the state that a run has in its experiment. */
export const experimentArms = pgTable(
  'experiment_arms',
  {
    runId: ofRun().primaryKey(),
    experimentId: text()
      .notNull()
      .references(() => experiments.id),
    name: displayText().notNull(),
    position: integer().notNull(),
    /** It was added after the launch. */
    late: boolean().notNull(),
    /** Set once, by the stopping rule. */
    stopped: exactJson<Stop>(),
    /** How many tasks of the order it had finished when the stopping rule last looked. */
    lookedAt: integer().notNull().default(0),
    /** It was added later and is still behind, so the other arms do not wait for it. */
    isCatchingUp: boolean().notNull().default(false),
    /** Its jobs ended because it was too far ahead, so it must be woken. */
    isHeld: boolean().notNull().default(false),
  },
  (table) => [unique().on(table.experimentId, table.name)],
);

/** The contents of the files that a run gives its agents. Its configuration has their paths. */
export const runFiles = pgTable(
  'run_files',
  { runId: ofRun().notNull(), hash: blobReference().notNull() },
  (table) => [primaryKey({ columns: [table.runId, table.hash] }), index().on(table.hash)],
);

/** Apart from the run's row, which is shown and exported. */
export const runSecrets = pgTable('run_secrets', {
  runId: ofRun().primaryKey(),
  /** Its MCP servers with their secrets, encrypted. */
  sealedServers: text().notNull(),
});

export const attempts = pgTable(
  'attempts',
  {
    id: generatedId(),
    runId: text()
      .notNull()
      .references(() => runs.id, { onDelete: 'cascade' }),
    taskId: bigNumber()
      .notNull()
      .references(() => tasks.id),
    /** From 0. */
    sample: integer().notNull(),
    /** A recorded candidate that the solver is handed, as `replay` is. */
    inputHash: blobReference(),
    /** The turn that a fork goes on from. */
    forkedFrom: bigNumber(),
    /** Set while a finished attempt is graded again. It names the plan that asked for it. */
    rejudgePlan: text(),
    status: text().$type<AttemptStatus>().notNull().default('queued'),
    phase: text().$type<Phase>(),
    /** The worker and claim that hold the attempt. Only that claim may write its results. */
    workerId: text(),
    lease: uuid(),
    /** How often it broke off although the database and the engine were there. */
    setbacks: integer().notNull().default(0),
    /** The counted evaluation. The columns below repeat its outcome, so that lists need no join. */
    evaluationId: bigNumber(),
    verdict: text().$type<Verdict>(),
    reason: text().$type<Reason>(),
    explanation: displayText(),
    flags: jsonList<Flag>(),
    scores: jsonb().$type<Record<string, number>>(),
    turns: integer().notNull().default(0),
    stopReason: text().$type<StopReason>(),
    /** Sums over its model calls. The cost is a lower bound while any call is unpriced. */
    tokens: bigNumber().notNull().default(0),
    cost: doublePrecision().notNull().default(0),
    modelCalls: integer().notNull().default(0),
    unpricedCalls: integer().notNull().default(0),
    ...workClock(),
  },
  (table) => [
    unique().on(table.runId, table.taskId, table.sample),
    index().on(table.runId, table.status, table.id),
    index().on(table.taskId),
    // Holds all that lists count, so that they need not read the rows.
    index('attempts_tally_index').on(
      table.runId,
      table.status,
      table.verdict,
      table.sample,
      table.unpricedCalls,
      table.cost,
    ),
    index('attempts_flagged_index')
      .on(table.runId)
      .where(sql`${table.flags} <> '[]'`),
    index().on(table.inputHash),
    indexWhereSet(table.forkedFrom),
    index()
      .on(table.workerId)
      .where(sql`${table.status} = 'running'`),
  ],
);
