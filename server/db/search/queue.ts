/** Moves queued events and candidates into the search index. */
import { and, count, eq, gt, inArray, sql } from 'drizzle-orm';
import type { Db } from '../client';
import { runs, searchQueue } from '../schema';
import { insertChunks } from './chunks';
import { passagesIn, type Queued } from './sources';

/** Undefined means every run. */
export type Scope = readonly string[] | undefined;

export const BATCH_ROWS = 1000;

const inScope = (runIds: Scope) => runIds && inArray(searchQueue.runId, runIds);

export function queuedIn(db: Db, runIds: Scope): Promise<Queued[]> {
  const { attemptId, source, sourceId } = searchQueue;
  return db.select({ attemptId, source, sourceId }).from(searchQueue).where(inScope(runIds));
}

export async function queueLength(db: Db, runIds?: Scope, most = Number.MAX_SAFE_INTEGER): Promise<number> {
  const some = db.select({ id: searchQueue.sourceId }).from(searchQueue).where(inScope(runIds)).limit(most);
  const [row] = await db.select({ length: count() }).from(some.as('some_rows'));
  return row?.length ?? 0;
}

/** Returns how many rows it took. Rows that another process is indexing are left to it. */
function indexBatch(db: Db, runId: string): Promise<number> {
  return db.transaction(async (tx) => {
    // This keeps the run from being deleted meanwhile, and holds up nothing else.
    await tx.select({ id: runs.id }).from(runs).where(eq(runs.id, runId)).for('key share');
    const { attemptId, source, sourceId } = searchQueue;
    const first = sql`select ctid from search_queue where run_id = ${runId}
      order by attempt_id, source, source_id limit ${BATCH_ROWS} for update skip locked`;
    const taken = await tx
      .delete(searchQueue)
      .where(sql`ctid = any(array(${first}))`)
      .returning({ attemptId, source, sourceId });
    await insertChunks(tx, runId, passagesIn(tx, taken));
    return taken.length;
  });
}

async function nextRun(db: Db, runIds: Scope, after: string): Promise<string | undefined> {
  const { runId } = searchQueue;
  const later = and(inScope(runIds), gt(runId, after));
  return (await db.select({ runId }).from(searchQueue).where(later).orderBy(runId).limit(1))[0]?.runId;
}

export interface Indexing {
  /** Ends it after the batch that is under way. */
  signal?: AbortSignal;
  onProgress?: (rowsDone: number) => void;
}

/** Goes through the runs once, so it ends even while agents keep adding steps. */
export async function indexQueued(db: Db, runIds?: Scope, { signal, onProgress }: Indexing = {}) {
  let runId = await nextRun(db, runIds, '');
  for (let done = 0; runId !== undefined && !signal?.aborted;) {
    const taken = await indexBatch(db, runId);
    done += taken;
    onProgress?.(done);
    if (taken < BATCH_ROWS) runId = await nextRun(db, runIds, runId);
  }
}

/** A search reads a short queue itself. With a longer one, as after an upgrade, it is quicker to index first. */
export const hasBacklog = async (db: Db, runIds: Scope): Promise<boolean> =>
  (await queueLength(db, runIds, BATCH_ROWS + 1)) > BATCH_ROWS;
