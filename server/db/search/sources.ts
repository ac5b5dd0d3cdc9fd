import { and, eq, inArray, sql } from 'drizzle-orm';
import { traitsOf } from '@/server/domain/answers';
import {
  type Origin,
  type Passage,
  passagesOf,
  type Source,
  TEXT_KINDS,
  textOfPatch,
  textsOfEvent,
} from '@/server/domain/search/passages';
import { getBlob, getBlobs } from '../blobs';
import type { Db } from '../client';
import { attempts, blobs, candidates, events, tasks, turns } from '../schema';

export type Queued = Omit<Origin, 'kind'>;

/** A blob of up to this size is fetched with the others, and a larger one only when its turn comes. */
const SMALL_BYTES = 64 * 1024;

export const idsOf = (queued: readonly Queued[], source: Source): number[] =>
  queued.filter((each) => each.source === source).map(({ sourceId }) => sourceId);

function eventsIn(db: Db, ids: number[]) {
  const { id, attemptId, type, body, attachment } = events;
  return db
    .select({ sourceId: id, attemptId, type, body, hash: attachment })
    .from(events)
    .where(sql`${id} = any(${`{${ids.join()}}`}::bigint[])`)
    .orderBy(attemptId, id);
}

/** A conversation's candidate only repeats its transcript, and is left out. */
async function candidatesIn(db: Db, ids: number[]) {
  if (ids.length === 0) return [];
  const rows = await db
    .select({
      sourceId: candidates.id,
      attemptId: turns.attemptId,
      hash: candidates.hash,
      task: tasks.public,
    })
    .from(candidates)
    .innerJoin(turns, eq(turns.id, candidates.turnId))
    .innerJoin(attempts, eq(attempts.id, turns.attemptId))
    .innerJoin(tasks, eq(tasks.id, attempts.taskId))
    .where(inArray(candidates.id, ids))
    .orderBy(turns.attemptId);
  return rows.filter(({ task }) => traitsOf(task).hasFiles);
}

async function blobReader(db: Db, hashes: string[]) {
  const small = await db
    .select({ hash: blobs.hash })
    .from(blobs)
    .where(and(inArray(blobs.hash, hashes), sql`${blobs.size} <= ${SMALL_BYTES}`));
  const fetched = await getBlobs(
    db,
    small.map(({ hash }) => hash),
  );
  return async (hash: string) => fetched.get(hash) ?? getBlob(db, hash);
}

/** All that can be searched in these events and candidates. */
export async function* passagesIn(db: Db, queued: readonly Queued[]): AsyncGenerator<Passage> {
  const said = await eventsIn(db, idsOf(queued, 'event'));
  const submitted = await candidatesIn(db, idsOf(queued, 'candidate'));
  const read = await blobReader(
    db,
    [...said, ...submitted].flatMap(({ hash }) => hash ?? []),
  );
  for (const { attemptId, sourceId, type, body, hash } of said) {
    const about = { attemptId, source: 'event', sourceId } as const;
    const texts = textsOfEvent(body);
    for (const kind of TEXT_KINDS) yield* passagesOf({ ...about, kind }, texts[kind] ?? '');
    if (hash && type === 'diff')
      yield* passagesOf({ ...about, kind: 'patch' }, textOfPatch(await read(hash)));
    if (hash && type === 'tool_result')
      yield* passagesOf({ ...about, kind: 'output', outputHash: hash }, (await read(hash)).toString());
  }
  for (const { attemptId, sourceId, hash } of submitted)
    yield* passagesOf(
      { attemptId, source: 'candidate', sourceId, kind: 'patch' },
      textOfPatch(await read(hash)),
    );
}
