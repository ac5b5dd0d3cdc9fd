import { index, integer, pgTable, primaryKey, text } from 'drizzle-orm/pg-core';
import type { Source, TextKind } from '@/server/domain/search/passages';
import { bigNumber, bytes, displayText, generatedId } from './columns';
import { runs } from './runs';

/**
 * The events and candidates that no chunk holds yet. Triggers add each in the transaction that stores it.
 * It has no foreign key, whose check would slow every step.
 */
export const searchQueue = pgTable(
  'search_queue',
  {
    runId: text().notNull(),
    attemptId: bigNumber().notNull(),
    source: text().$type<Source>().notNull(),
    sourceId: bigNumber().notNull(),
  },
  (table) => [primaryKey({ columns: [table.runId, table.attemptId, table.source, table.sourceId] })],
);

/** Many texts of one run and kind. Indexing them together keeps the index small and quick to read. */
export const searchChunks = pgTable(
  'search_chunks',
  {
    id: generatedId(),
    runId: text()
      .notNull()
      .references(() => runs.id, { onDelete: 'cascade' }),
    kind: text().$type<TextKind>().notNull(),
    oldestAttemptId: bigNumber().notNull(),
    newestAttemptId: bigNumber().notNull(),
    /** All its texts in lower case, and uncompressed, so that SQL can quickly rule out what the index names in vain. */
    folded: displayText().notNull(),
    /** Those of `folded`. */
    keys: integer().array().notNull(),
    /** Gzipped JSON. */
    passages: bytes().notNull(),
  },
  (table) => [index().on(table.runId), index().using('gin', table.keys)],
);
