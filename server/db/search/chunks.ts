/** Writes and reads the rows of the search index. */
import { promisify } from 'node:util';
import zlib from 'node:zlib';
import { and, inArray, sql } from 'drizzle-orm';
import { fold, keysOf, keysToFind } from '@/server/domain/search/keys';
import type { Passage, TextKind } from '@/server/domain/search/passages';
import type { Db } from '../client';
import { searchChunks } from '../schema';

const gzip = promisify(zlib.gzip);

/** Larger chunks make a smaller index, and cost more to read when the index names one in vain. */
const CHUNK_LENGTH = 48_000;

async function insertChunk(tx: Db, runId: string, kind: TextKind, passages: Passage[]): Promise<void> {
  const attemptIds = passages.map(({ attemptId }) => attemptId);
  const folded = passages.map(({ text }) => fold(text)).join('\n');
  await tx.insert(searchChunks).values({
    runId,
    kind,
    oldestAttemptId: Math.min(...attemptIds),
    newestAttemptId: Math.max(...attemptIds),
    folded,
    keys: sql`${`{${keysOf(folded).join()}}`}::int[]`,
    passages: await gzip(JSON.stringify(passages), { level: 3 }),
  });
}

export async function insertChunks(tx: Db, runId: string, passages: AsyncIterable<Passage>): Promise<void> {
  // GIN gathers new keys in a list, and each merge of that list rewrites much of the index.
  await tx.execute(
    sql`select set_config('gin_pending_list_limit', '32MB', true), set_config('work_mem', '128MB', true)`,
  );
  const open = new Map<TextKind, { held: Passage[]; length: number }>();
  for await (const passage of passages) {
    const chunk = open.get(passage.kind) ?? { held: [], length: 0 };
    open.set(passage.kind, chunk);
    chunk.held.push(passage);
    chunk.length += passage.text.length;
    if (chunk.length < CHUNK_LENGTH) continue;
    open.delete(passage.kind);
    await insertChunk(tx, runId, passage.kind, chunk.held);
  }
  for (const [kind, { held }] of open) await insertChunk(tx, runId, kind, held);
}

export interface ChunkFilter {
  runIds?: readonly string[];
  kind?: TextKind;
  /** Leaves out the chunks that hold only newer attempts. */
  upToAttemptId?: number;
}

/** The chunks that may hold the query, each with its newest attempt, newest first. */
export async function chunksFor(tx: Db, query: string, { runIds, kind, upToAttemptId }: ChunkFilter) {
  const { needs, keys } = keysToFind(fold(query));
  // The planner takes the narrow rows for cheap, but testing one without the index reads all its keys.
  await tx.execute(sql`
    select set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
      set_config('work_mem', '64MB', true)`);
  const [row] = await tx.execute<{ chunks: string | null }>(sql`
    with named as materialized (
      select id, run_id, kind, oldest_attempt_id, newest_attempt_id from search_chunks
      where keys ${sql.raw(needs === 'all' ? '@>' : '&&')} ${`{${keys.join()}}`}::int[])
    select json_agg(array[id, newest_attempt_id] order by newest_attempt_id desc, id)::text as chunks
    from named
    where ${runIds ? inArray(sql`run_id`, runIds) : sql`true`}
      ${kind ? sql`and kind = ${kind}` : sql``}
      ${upToAttemptId ? sql`and oldest_attempt_id <= ${upToAttemptId}` : sql``}`);
  const chunks = JSON.parse(row?.chunks ?? '[]') as [number, number][];
  return chunks.map(([id, newestAttemptId]) => ({ id, newestAttemptId }));
}

/** The passages of each of these chunks that does hold the query. */
export async function readChunks(db: Db, ids: number[], query: string): Promise<Passage[][]> {
  const { id, folded, passages } = searchChunks;
  const rows = await db
    .select({ passages })
    .from(searchChunks)
    .where(and(inArray(id, ids), sql`strpos(${folded}, ${fold(query)}) > 0`));
  return rows.map((row) => JSON.parse(zlib.gunzipSync(row.passages).toString()) as Passage[]);
}
