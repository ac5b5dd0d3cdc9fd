import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { eq, sql } from 'drizzle-orm';
import type { Attempt } from '@/server/attempts/claim';
import { Transcript } from '@/server/attempts/transcript';
import type { Store } from '@/server/db/client';
import { requireRun } from '@/server/db/runs';
import { attempts } from '@/server/db/schema';
import { SearchIndexer } from '@/server/workers/search-indexer';
import { alternate, timed } from '../harness/measure';
import type { Corpus } from './corpus';
import { addRun } from './seed';

/** About as many steps a second as 200 agents take. */
const PAUSE_MS = 15;
const STEPS_PER_ROUND = 200;
const WORKER_TICK_MS = 2000;

/** Milliseconds from emitting a step's events until they are stored, as in a worker: with search, and without it. */
export async function measureStoring({ db, url }: Store, corpus: Corpus, runId: string, rounds: number) {
  const [{ attemptId, turnId }] = (await addRun(db, runId, 1)) as [{ attemptId: number; turnId: number }];
  const lease = randomUUID();
  const [attempt] = await db.update(attempts).set({ lease }).where(eq(attempts.id, attemptId)).returning();
  const claim = { run: await requireRun(db, runId), attempt: attempt as Attempt, lease };
  const transcript = new Transcript(db, claim, [], (write) => write());

  async function storeSteps(): Promise<number[]> {
    const times = [];
    for (let step = 0; step < STEPS_PER_ROUND; step++) {
      const made = corpus.step(undefined, step % 10 === 9);
      await sleep(PAUSE_MS);
      const store = () => {
        for (const { body, attachment } of made) transcript.emit(turnId, 'executor', body, attachment);
        return transcript.flush();
      };
      times.push(await timed(store));
    }
    return times;
  }

  const indexer = new SearchIndexer(url, 'bench', console.error);
  const setTrigger = (verb: 'enable' | 'disable') =>
    db.execute(sql`alter table events ${sql.raw(verb)} trigger queue_for_search`);
  // An earlier measurement may have been killed with the trigger off.
  await setTrigger('enable');
  await storeSteps();
  const times = await alternate(rounds, {
    async withSearch() {
      const ticking = setInterval(() => void indexer.tick(), WORKER_TICK_MS);
      const own = await storeSteps().finally(() => clearInterval(ticking));
      // Its work must not spill into the baseline's round.
      await indexer.tick();
      return own;
    },
    async without() {
      await setTrigger('disable');
      return storeSteps().finally(() => setTrigger('enable'));
    },
  });
  await indexer.close();
  return { withSearch: times.withSearch.flat(), without: times.without.flat() };
}
