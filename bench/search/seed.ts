import { eq, sql } from 'drizzle-orm';
import { importDataset } from '@/server/datasets/import';
import { putBlobs } from '@/server/db/blobs';
import { batches, type Db } from '@/server/db/client';
import { attempts, events, runs, tasks, turns } from '@/server/db/schema';
import { indexQueued, queueLength } from '@/server/db/search/queue';
import { sha256 } from '@/server/domain/hash';
import { runConfigSchema } from '@/server/domain/run-config';
import { packagePath } from '@/server/system/paths';
import { timed } from '../harness/measure';
import { type Corpus, EVENTS_PER_ATTEMPT, type Made } from './corpus';

const ATTEMPTS_PER_RUN = 500;
export const OLDEST_RUN = 'run-001';
/** Only the oldest attempt has this, so a search for it cannot stop early. */
export const RARE = 'quokka_ledger(7) in /srv/site-packages/wombat.py: 見つかりません';

/** A run whose attempts each have one turn. */
export async function addRun(db: Db, id: string, samples: number) {
  const { dataset } = await importDataset(db, { path: packagePath('examples', 'tasks', 'invoice-rounding') });
  const [task] = await db.select({ id: tasks.id }).from(tasks).where(eq(tasks.datasetId, dataset.id));
  const config = runConfigSchema.parse({
    solver: { name: 'agent' },
    roles: { executor: { model: 'model' } },
  });
  const settings = { config, title: 'agent', labels: [], leftOut: [], concurrency: 1, route: 'any' };
  await db.insert(runs).values({ id, datasetId: dataset.id, kind: 'run', status: 'finished', ...settings });
  const own = { runId: id, taskId: task?.id ?? 0, status: 'finished' as const };
  const added = await db
    .insert(attempts)
    .values(Array.from({ length: samples }, (_, sample) => ({ ...own, sample })))
    .returning({ attemptId: attempts.id });
  return db
    .insert(turns)
    .values(added.map(({ attemptId }) => ({ attemptId, number: 1 })))
    .returning({ attemptId: turns.attemptId, turnId: turns.id });
}

export async function addEvents(db: Db, made: (Made & { attemptId: number; turnId: number })[]) {
  await putBlobs(
    db,
    made.flatMap(({ attachment }) => attachment ?? []),
  );
  const rows = made.map(({ body, attachment, ...place }) => ({
    ...place,
    type: body.type,
    body: JSON.stringify(body),
    attachment: attachment && sha256(attachment),
  }));
  await db.execute(sql`
    insert into events (attempt_id, turn_id, type, body, attachment, role, at)
    select *, 'executor', now() from json_to_recordset(${JSON.stringify(rows)}::text::json)
      as e("attemptId" bigint, "turnId" bigint, type text, body text, attachment text)`);
}

/** Adds runs until the store has this many events, and indexes them. It goes on where it was interrupted. */
export async function seed(db: Db, corpus: Corpus, wanted: number): Promise<void> {
  for (let stored = await db.$count(events); stored < wanted;) {
    const id = `run-${String((await db.$count(runs)) + 1).padStart(3, '0')}`;
    corpus.reseed(stored);
    const samples = Math.min(ATTEMPTS_PER_RUN, Math.ceil((wanted - stored) / EVENTS_PER_ATTEMPT));
    for (const places of batches(await addRun(db, id, samples), 20)) {
      const made = places.flatMap((place) => corpus.attempt().map((event) => ({ ...event, ...place })));
      if (stored === 0 && made[1]) made[1].body = { type: 'message', author: 'user', text: RARE };
      await addEvents(db, made);
      stored += made.length;
    }
    console.error(`Stored ${stored} events`);
  }
  const queued = await queueLength(db);
  const [index] = await db.execute(sql`select from pg_class where relname = 'search_chunks_keys_index'`);
  if (queued === 0 && index) return;
  // Building GIN's part at the end takes a fraction of the time.
  await db.execute(sql`drop index if exists search_chunks_keys_index`);
  const took = await timed(async () => {
    await Promise.all([indexQueued(db), indexQueued(db)]);
    await db.transaction(async (tx) => {
      await tx.execute(sql`set local maintenance_work_mem = '1GB'`);
      await tx.execute(sql`create index search_chunks_keys_index on search_chunks using gin (keys)`);
    });
  });
  console.error(`Indexed ${queued} events in ${(took / 1000).toFixed(0)} s`);
  // Autovacuum would have done this long before a real store grew so large.
  await db.execute(sql`vacuum analyze`);
}
