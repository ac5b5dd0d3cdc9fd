import { pick } from 'es-toolkit';
import { excerptOf, FirstHits, type Hit, queryOf } from '@/server/domain/search/hits';
import type { Origin, Passage, TextKind } from '@/server/domain/search/passages';
import { batches, type Db } from '../client';
import { chunksFor, readChunks } from './chunks';
import { type Place, placesOf } from './places';
import { BATCH_ROWS, queuedIn, type Scope } from './queue';
import { passagesIn } from './sources';

const FEWEST_PER_READ = 8;
const MOST_PER_READ = 256;

export interface Search {
  text: string;
  runIds?: Scope;
  kind?: TextKind;
  limit: number;
  /** The `next` of the page before. */
  after?: Origin;
}

/** One more than the limit, if there are more. */
async function findHits(tx: Db, query: string, { runIds, kind, limit, after }: Search) {
  const first = new FirstHits(query, limit + 1, after);
  for (const queued of batches(await queuedIn(tx, runIds), BATCH_ROWS))
    for await (const passage of passagesIn(tx, queued))
      if (!kind || passage.kind === kind) first.offer([passage]);
  const chunks = await chunksFor(tx, query, { runIds, kind, upToAttemptId: after?.attemptId });
  for (let start = 0, size = FEWEST_PER_READ; ;) {
    const some = chunks.slice(start, (start += size));
    const ids = some.filter(({ newestAttemptId }) => first.mayTake(newestAttemptId)).map(({ id }) => id);
    if (ids.length === 0) return first.all;
    const read = await readChunks(tx, ids, query);
    first.offer(read.flat());
    // Ruling a chunk out costs far less than reading it.
    if (read.length < FEWEST_PER_READ) size = Math.min(2 * size, MOST_PER_READ);
  }
}

/** The query of the attempt's page that shows a hit. */
function viewOf({ outputHash }: Passage, place: Place, line: number) {
  const { turnId: turn, role, entryId } = place;
  if (entryId === null) return { turn, role, tab: 'diff' };
  return { turn, role, tab: 'transcript', step: entryId, ...(outputHash && { output: outputHash, line }) };
}

function describeMatch(hit: Hit, place: Place, length: number) {
  const { line, ...excerpt } = excerptOf(hit, length);
  const view = Object.entries(viewOf(hit, place, line)).map(([key, value]) => [key, String(value)]);
  return {
    run_id: place.runId,
    task_id: place.task,
    sample: place.sample,
    attempt_id: hit.attemptId,
    verdict: place.verdict,
    turn: place.turn,
    role: place.role,
    step: place.step,
    event_id: hit.source === 'event' ? hit.sourceId : null,
    kind: hit.kind,
    excerpt,
    path: `/runs/${encodeURIComponent(place.runId)}/attempts/${hit.attemptId}?${new URLSearchParams(view).toString()}`,
  };
}

export type Match = ReturnType<typeof describeMatch>;

/** The texts that contain `text`, in any case. Whatever was stored before the call is searched, indexed or not. */
export function search(db: Db, wanted: Search): Promise<{ matches: Match[]; next: Origin | null }> {
  const query = queryOf(wanted.text);
  // In one snapshot, a text that is being indexed is either in the queue or in a chunk.
  return db.transaction(
    async (tx) => {
      const hits = await findHits(tx, query, wanted);
      const shown = hits.slice(0, wanted.limit);
      const matches: Match[] = [];
      for (const some of batches(shown)) {
        const placeOf = await placesOf(tx, some);
        for (const hit of some) {
          const place = placeOf(hit);
          if (place) matches.push(describeMatch(hit, place, query.length));
        }
      }
      const last = hits.length > shown.length ? shown.at(-1) : undefined;
      return { matches, next: last ? pick(last, ['attemptId', 'source', 'sourceId', 'kind']) : null };
    },
    { isolationLevel: 'repeatable read', accessMode: 'read only' },
  );
}
