import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { events, searchChunks, searchQueue } from '@/server/db/schema';
import { type Match, search } from '@/server/db/search';
import { indexQueued } from '@/server/db/search/queue';
import { applyMigrations, knownMigrations, migrateStore } from '@/server/db/migrations';
import { connect } from '@/server/db/client';
import { backUp, restore } from '@/server/install/backup';
import { appRouter } from '@/server/routers';
import { deleteRun } from '@/server/runs/control';
import { stopOwnProcesses } from '@/server/system/pid-file';
import { SearchIndexer } from '@/server/workers/search-indexer';
import { bash, DONE, HIDDEN_CLUE, inTurn, play } from '../agents/support';
import { type Installation, installation } from '../support/installation';
import { testDatabase } from '../support/services';

let app: Installation;
let api: ReturnType<typeof appRouter.createCaller>;
let prompt: typeof events.$inferSelect;

const find = async (text: string, filter = {}) => (await api.search.find({ text, ...filter })).matches;
const placesOf = async (text: string, filter = {}) =>
  (await find(text, filter)).map(({ step, kind }) => `${kind} ${step}`);
const viewOf = ({ path }: Match) => Object.fromEntries(new URLSearchParams(path.split('?')[1]));

function noteRows(...texts: string[]) {
  const { attemptId, turnId, role, at } = prompt;
  return texts.map((text) => ({
    attemptId,
    turnId,
    role,
    at,
    type: 'note' as const,
    body: { type: 'note' as const, text },
  }));
}

beforeAll(async () => {
  app = await installation();
  api = appRouter.createCaller({ store: app.store, db: app.store.db });
  const script = inTurn(
    { reasoning: 'Свет погас', ...bash('seq -f "row-%g-end" 20000') },
    bash(`echo 'x = "100%_sure"' >>code`),
    DONE,
  );
  await using played = await play(app, 'first', { only: script });
  prompt = played.of.only.rows.find(({ type }) => type === 'message') as typeof prompt;
  await stopOwnProcesses(app.home, 'workers');
});
afterAll(() => app[Symbol.asyncDispose]());

describe.each(['queued', 'indexed'])('while the transcript is %s', (state) => {
  beforeAll(async () => {
    if (state === 'indexed') await indexQueued(app.store.db);
  });

  it('finds any part of a prompt, a thought, a command and a patch, in any case', async () => {
    expect((await app.store.db.$count(searchQueue)) > 0).toBe(state === 'queued');
    expect(await placesOf('case only')).toEqual(['prompt null']);
    expect(await placesOf('СВЕТ')).toEqual(['reply 1']);
    for (const text of ['= "100%_SU', '%_s', '%_'])
      expect(await placesOf(text)).toEqual(['command 2', 'patch 2', 'patch null']);
    expect(await placesOf('%', { kind: 'command' })).toEqual(['command 1', 'command 2']);
    expect(await placesOf('1%sure')).toEqual([]);
    expect(await placesOf('sure', { runIds: ['other'] })).toEqual([]);
  });

  it("a match opens its step, and one in a clipped output opens that output's line", async () => {
    const [, change, submitted] = (await find('100%')) as [Match, Match, Match];
    const entries = await api.turns.entries({
      turnId: prompt.turnId,
      role: 'executor',
      offset: 0,
      limit: 20,
    });
    const opened = entries.find(({ id }) => id === Number(viewOf(change).step));
    expect(opened).toMatchObject({ number: 2, changes: [{ id: change.event_id }] });
    expect(viewOf(submitted)).toMatchObject({ tab: 'diff' });

    const [clipped] = (await find('row-12345-')) as [Match];
    const { output = '', line } = viewOf(clipped);
    expect(await api.text.lines({ hash: output, offset: Number(line) - 1, limit: 1 })).toEqual([
      'row-12345-end',
    ]);
    expect((await find('row-1-end')).map((match) => viewOf(match).output)).toEqual([undefined]);
  });

  it('finds neither hidden tests nor a reference fix that the agent never saw', async () => {
    expect([...(await find(HIDDEN_CLUE)), ...(await find('fixed by the reference'))]).toEqual([]);
  });
});

it('the command gives each match its run, task and sample, and refuses an unknown scope', async () => {
  const [found, text, run, experiment] = await Promise.all([
    app.cli(['search', '100%', '--run', 'first', '--limit', '1', '--json']),
    app.cli(['search', '--in', 'command', '--', '-f "row']),
    app.cli(['search', 'x', '--run', 'absent', '--json']),
    app.cli(['search', 'x', '--experiment', 'absent', '--json']),
  ]);
  const excerpt = { before: `echo 'x = "`, match: '100%', after: `_sure"' >>code` };
  expect(found.json).toMatchObject({
    matches: [{ run_id: 'first', task_id: expect.stringContaining('only'), sample: 0, excerpt }],
    more: true,
  });
  expect(text.stdout).toMatch(/first +\S*only#0 +step 1, command +seq -f "row-%g-end" 20000/);
  expect([run.json.error.code, experiment.json.error.code]).toEqual(['unknown_run', 'unknown_experiment']);
});

it('an event is found although a later one was indexed before it was committed', async () => {
  const { db } = app.store;
  await db.transaction(async (tx) => {
    await tx.insert(events).values(noteRows('racer \0 one'));
    await db.insert(events).values(noteRows('racer two'));
    await indexQueued(db);
  });
  await indexQueued(db);
  expect((await find('racer')).map(({ excerpt }) => excerpt.after)).toEqual([' ␀ one', ' two']);
});

it('pages give each match once and in order, while workers index', async () => {
  const { db, url } = app.store;
  const texts = Array.from({ length: 320 }, (_, i) => `paged ${i} ${'.'.repeat(2000)}`);
  await db.insert(events).values(noteRows(...texts));
  const indexers = [1, 2].map(
    (n) => new SearchIndexer(url, `worker-${n}`, (error) => expect.fail(String(error))),
  );
  const indexing = Promise.all(indexers.map((indexer) => indexer.tick()));
  const numbers: number[] = [];
  let page = await api.search.find({ text: 'paged' });
  for (; ; page = await api.search.find({ text: 'paged', cursor: page.next })) {
    numbers.push(...page.matches.map(({ excerpt }) => parseInt(excerpt.after)));
    if (!page.next) break;
  }
  await indexing;
  await Promise.all(indexers.map((indexer) => indexer.close()));
  expect(numbers).toEqual(texts.map((_, i) => i));
  expect(await db.$count(searchQueue)).toBe(0);
});

it('a backlog is indexed by the search that meets it', async () => {
  const { db } = app.store;
  await db.insert(events).values(noteRows(...Array.from({ length: 1100 }, (_, i) => `backlog ${i}.`)));
  expect(await placesOf('backlog 1099.')).toEqual(['note null']);
  expect(await db.$count(searchQueue)).toBeLessThan(1000);
});

it('what was stored before there was search is found after the upgrade', async () => {
  await using database = await testDatabase({ migrated: false });
  const old = connect(database.url);
  const before = knownMigrations().findIndex(({ tag }) => tag.endsWith('_search'));
  await old.sql.begin(async (tx) => {
    await applyMigrations(tx, knownMigrations().slice(0, before));
    for (const table of ['blobs', 'datasets', 'tasks', 'runs', 'attempts', 'turns', 'candidates', 'events']) {
      const [{ rows }] = await app.store.sql`select json_agg(r)::text as rows from ${tx(table)} r`;
      await tx`insert into ${tx(table)} overriding system value
        select * from json_populate_recordset(null::${tx(table)}, ${rows}::text::json)`;
    }
  });
  await migrateStore(old);
  const { matches } = await search(old.db, { text: '100%', limit: 10 }).finally(() => old.close());
  expect(matches).toEqual(await find('100%'));
});

it('a restored backup is searched too, and a deleted run leaves nothing in the index', async () => {
  const { db } = app.store;
  const before = await find('100%');
  await backUp(app.store, `${app.tmp}/backup.tar.gz`);
  await restore(db, `${app.tmp}/backup.tar.gz`, { replace: true });
  expect(await db.$count(searchChunks)).toBe(0);
  expect(await find('100%')).toEqual(before);

  await db.insert(events).values(noteRows('100%'));
  await deleteRun(db, 'first');
  expect([await db.$count(searchChunks), await db.$count(searchQueue)]).toEqual([0, 0]);
});
