import type { Command } from 'commander';
import { and, desc, eq, inArray, sql } from 'drizzle-orm';
import { mean } from 'es-toolkit';
import { wholeNumber } from '@/server/cli/command';
import type { Db } from '@/server/db/client';
import { attempts, events, runs, searchQueue } from '@/server/db/schema';
import type { Match } from '@/server/db/search';
import { contains } from '@/server/db/views/paging';
import { describeBytes, plural } from '@/server/domain/words';
import { appRouter } from '@/server/routers';
import { benchEngine } from '../harness/engine';
import { temporaryInstallation } from '../harness/installation';
import { median, quantile, timed } from '../harness/measure';
import { printReport } from '../harness/report';
import { Corpus } from './corpus';
import { addEvents, addRun, OLDEST_RUN, seed } from './seed';
import { measureStoring } from './storing';

const TARGET_MS = 300;
const RANDOM_QUERIES = 100;
/** Runs that each measurement adds, and removes again. */
const [STORING_RUN, LIVE_RUN] = ['storing', 'live'];

interface Query {
  text: string;
  runIds?: string[];
}

const QUERIES: Record<string, Query> = {
  'a common word': { text: 'FAILED' },
  'a rare name': { text: 'quokka_ledger(' },
  'the middle of a rare path': { text: 'ackages/womb' },
  'Japanese text': { text: 'つかりません' },
  'no match': { text: 'zebra_crossing' },
  'no match, in common words': { text: 'return import const' },
  'three letters': { text: 'qzj' },
  'a common word, in one run': { text: 'function', runIds: [OLDEST_RUN] },
  'a rare name, in one run': { text: 'quokka_ledger(', runIds: [OLDEST_RUN] },
};

/** The same page without the index. It reads no patch and no long output, which are compressed. */
async function scan(db: Db, { text, runIds }: Query) {
  const own = db
    .select({ id: attempts.id })
    .from(attempts)
    .where(inArray(attempts.runId, runIds ?? []));
  const found = db
    .select({ id: events.id, attemptId: events.attemptId })
    .from(events)
    .where(and(contains(text, events.body), runIds && inArray(events.attemptId, own)));
  return found.orderBy(desc(events.attemptId), events.id).limit(50);
}

function checkAgreement(name: string, scanned: { id: number; attemptId: number }[], matches: Match[]): void {
  const lastAttempt = matches.length < 50 ? 0 : (matches.at(-1)?.attempt_id ?? 0);
  const missed = scanned.find(
    ({ id, attemptId }) => attemptId > lastAttempt && !matches.some(({ event_id }) => event_id === id),
  );
  if (missed) throw new Error(`The search for ${name} missed event ${missed.id}.`);
}

/** Half are phrases from the manuals. The others join two words that were not neighbours, which an index finds hardest. */
function randomQuery(corpus: Corpus, i: number): string {
  const words = corpus.words(400).match(/[a-z]{2,}/gi) ?? [];
  if (words.length < 3) return randomQuery(corpus, i);
  return (i % 2 === 0 ? words.slice(1, 3) : [corpus.pick(words), corpus.pick(words)]).join(' ');
}

async function removeOwnRuns(db: Db): Promise<void> {
  for (const id of [STORING_RUN, LIVE_RUN]) {
    await db.delete(runs).where(eq(runs.id, id));
    await db.delete(searchQueue).where(eq(searchQueue.runId, id));
  }
}

async function describeSizes(db: Db): Promise<string> {
  const [sizes] = await db.execute<{ stored: string; indexed: string }>(sql`
    select pg_total_relation_size('events') + pg_total_relation_size('blobs') as stored,
      pg_total_relation_size('search_chunks') as indexed`);
  return `They take ${describeBytes(Number(sizes?.stored))}, and the index ${describeBytes(Number(sizes?.indexed))}.`;
}

interface Options {
  events: number;
  rounds: number;
  keep?: string;
  loadOnly?: boolean;
}

async function measure({ events: wanted, rounds, keep, loadOnly }: Options): Promise<void> {
  const engine = await benchEngine();
  await using app = await temporaryInstallation(keep);
  const { db, store } = app;
  const corpus = new Corpus();
  await removeOwnRuns(db);
  await seed(db, corpus, wanted);
  if (loadOnly) return;
  const total = await db.$count(events);

  console.error('Searching');
  corpus.reseed(total);
  // As in a busy installation, the newest events are not indexed yet.
  const live = await addRun(db, LIVE_RUN, 3);
  await addEvents(
    db,
    live.flatMap((place) => corpus.attempt().map((event) => ({ ...event, ...place }))),
  );
  const { find } = appRouter.createCaller({ store, db }).search;
  const named = [];
  for (const [name, query] of Object.entries(QUERIES)) {
    const times = [];
    for (let round = 0; round < rounds; round++) times.push(await timed(() => find(query)));
    const { matches } = await find(query);
    const baseline = await timed(async () => checkAgreement(name, await scan(db, query), matches));
    named.push({ name, times, baseline, matches: matches.length });
  }
  const random = [];
  for (let i = 0; i < RANDOM_QUERIES; i++) {
    const text = randomQuery(corpus, i);
    random.push({ text, ms: await timed(() => find({ text })) });
  }
  const [slowest] = random.toSorted((a, b) => b.ms - a.ms);
  const randomTimes = random.map(({ ms }) => ms);

  console.error('Storing steps');
  const { withSearch, without } = await measureStoring(store, corpus, STORING_RUN, rounds);
  const slowdown = (of: (times: number[]) => number) => of(withSearch) / of(without);
  await removeOwnRuns(db);

  const figures = (times: number[], digits = 0) =>
    [median(times), mean(times), quantile(times, 0.95), Math.max(...times)].map((ms) => ms.toFixed(digits));
  printReport(engine, {
    title: `A search for the first 50 matches in ${plural(total, 'event')}. ${await describeSizes(db)} Milliseconds.`,
    rows: [
      ['', 'MEDIAN', 'MEAN', 'P95', 'SLOWEST', 'MATCHES', 'UNINDEXED'],
      ...named.map(({ name, times, matches, baseline }) => [
        name,
        ...figures(times),
        matches,
        baseline.toFixed(0),
      ]),
      [`${RANDOM_QUERIES} pairs of words (slowest: ${slowest?.text})`, ...figures(randomTimes)],
      ['storing a step', ...figures(withSearch, 2)],
      ['baseline: without search', ...figures(without, 2)],
    ],
    targets: {
      [`each named search takes at most ${TARGET_MS} ms in the median`]: named.every(
        ({ times }) => median(times) <= TARGET_MS,
      ),
      [`pairs of words take at most ${TARGET_MS} ms at p95`]: quantile(randomTimes, 0.95) <= TARGET_MS,
      [`storing a step takes at most 1.1 times as long in the median (${slowdown(median).toFixed(2)})`]:
        slowdown(median) <= 1.1,
      [`and in the mean, which shows the indexer's bursts (${slowdown(mean).toFixed(2)})`]:
        slowdown(mean) <= 1.1,
    },
  });
}

export function searchBench(program: Command): void {
  program
    .command('search')
    .description('time searches beside a scan, and storing a step with search beside without')
    .option('--events <n>', 'events to search through', wholeNumber(100), 1_000_000)
    .option('--rounds <n>', 'times that each search is made, and 200 steps are stored', wholeNumber(1), 7)
    .option('--keep <folder>', 'keep the loaded database there, and use it if it is there')
    .option('--load-only', 'with --keep: load the database, and measure nothing')
    .action(measure);
}
