import { z } from 'zod';
import { search } from '@/server/db/search';
import { hasBacklog, indexQueued, queueLength } from '@/server/db/search/queue';
import { queryOf } from '@/server/domain/search/hits';
import { SOURCES, TEXT_KINDS } from '@/server/domain/search/passages';
import { procedure, router, rowId, text } from './trpc';

const PAGE_MATCHES = 50;
/** How long one request works on a backlog before it reports what is left. */
const INDEXING_MS = 2000;

const kind = z.enum(TEXT_KINDS);
const wanted = z.object({
  text,
  runIds: z.array(text).max(1000).optional(),
  kind: kind.optional(),
  cursor: z.object({ attemptId: rowId, source: z.enum(SOURCES), sourceId: rowId, kind }).nullish(),
});

export const searchRouter = router({
  /** While `unindexed` is above 0 it has not searched yet, and is to be asked again. */
  find: procedure.input(wanted).query(async ({ ctx: { db }, input: { cursor, ...input } }) => {
    const query = queryOf(input.text);
    if (await hasBacklog(db, input.runIds)) {
      const signal = AbortSignal.timeout(INDEXING_MS);
      await indexQueued(db, input.runIds, { signal });
      if (signal.aborted && (await hasBacklog(db, input.runIds)))
        return { matches: [], next: null, unindexed: await queueLength(db, input.runIds) };
    }
    const found = await search(db, {
      ...input,
      text: query,
      limit: PAGE_MATCHES,
      after: cursor ?? undefined,
    });
    return { ...found, unindexed: 0 };
  }),
});
