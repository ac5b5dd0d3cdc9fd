import { existsSync } from 'node:fs';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { requireRun } from '@/server/db/runs';
import { summaryOf } from '@/server/db/run-summary';
import { exported, failTechnically, forge, importRun, read, writeRows } from '../reports/final-support';
import { type Installation, installation } from '../support/installation';

const IDS = Array.from({ length: 20 }, (_unused, i) => `t${i}`);
/** Each run solves the tasks from the first number up to the second. */
const SOLVED = {
  base: [0, 15],
  better: [0, 20],
  equal: [0, 15],
  slightly: [1, 15],
  much: [10, 15],
  unfinished: [0, 20],
  broken: [0, 20],
};

let app: Installation;
beforeAll(async () => {
  app = await installation({ engine: false });
  const rows = writeRows(app, 'rows', IDS);
  for (const [id, [from, to]] of Object.entries(SOLVED)) {
    const outcomes = IDS.map((task, i) => [task, from <= i && i < to ? 'PASSED' : 'FAILED']);
    const attempts = await importRun(app, rows, id, Object.fromEntries(outcomes));
    if (id === 'broken') await failTechnically(app, attempts[19]);
  }
  await app.store.sql`update runs set status = 'cancelled' where id = 'unfinished'`;
  await app.store.sql`update attempts set status = 'cancelled', verdict = null
    where id = (select max(id) from attempts where run_id = 'unfinished')`;
});
afterAll(() => app[Symbol.asyncDispose]());

it.each([
  ['better', '--fail-if worse,regression', 0, 'The gate passed.'],
  ['equal', '--fail-if worse --margin 0', 0, 'The rate did not fall.'],
  ['slightly', '--fail-if worse', 0, 'fell by 5 points, which is within the margin of 5'],
  ['slightly', '--fail-if worse --margin 2', 1, 'more than the margin of 2'],
  ['slightly', '--fail-if regression --fail-if worse', 1, 'always solved is lost (t0)'],
  ['much', '--fail-if worse', 1, 'The rate fell by 50 points'],
  ['much', '--markdown new/folder/summary.md', 0, 'much is worse than base'],
  ['unfinished', '--fail-if worse', 2, '"unfinished" is cancelled, with 1 task unfinished'],
  ['broken', '--fail-if regression', 2, '"broken" has technical failures in 1 task'],
  ['much', '--margin 3', 2, '--margin needs --fail-if'],
  ['much', '--fail-if wrose', 2, 'Give worse or regression'],
])('compare base %s %s exits %i', async (run, flags, code, words) => {
  const result = await app.cli(['compare', 'base', run, ...flags.split(' ')]);
  expect(result.stdout + result.stderr).toContain(words);
  expect(result.code).toBe(code);
});

it('takes evidence as the baseline, needs no database for two folders, and never leaves an old summary', async () => {
  const [base, much] = [await exported(app, 'base', 'evidence'), await exported(app, 'much', 'evidence')];
  const gate = (a: string, b: string, env = {}) =>
    app.cli(['compare', a, b, '--fail-if', 'worse', '--markdown', 'summary.md', '--json'], { env });

  expect(await gate(base, 'equal')).toMatchObject({ code: 0 });
  expect(read(app.tmp, 'summary.md')).toMatch(/^# The gate passed/);
  expect(await gate(base, 'misspelt')).toMatchObject({ code: 2 });
  expect(read(app.tmp, 'summary.md')).toBe('# The runs cannot be compared\n\nThere is no run "misspelt".\n');

  const offline = await gate(base, much, { DATABASE_URL: undefined });
  expect([offline.code, offline.json.gate.broken]).toEqual([1, ['worse']]);
  expect(read(app.tmp, 'summary.md')).toMatch(
    /^# The gate failed[^]*\| B: much \| 5 of 20 \|[^]*Lost \(10\): t0, /,
  );
  expect(existsSync(`${app.home}/postgres`)).toBe(false);

  forge(base, 'facts.json', (text) => text.replaceAll('"resolved"', '"unresolved"'));
  expect(await gate(base, 'much')).toMatchObject({ code: 2 });
});

it('gives a run that was stopped early the same wider interval on its own, in Compare and on the leaderboard', async () => {
  const { db, sql } = app.store;
  const rateOf = async (id: string) => (await summaryOf(db, await requireRun(db, id))).rate;
  const fixed = await rateOf('much');
  await sql`update runs set labels = labels || '["stopped_early"]' where id = 'much'`;
  const { low, high } = await rateOf('much');
  expect([low < fixed.low, high > fixed.high]).toEqual([true, true]);

  const compared = (await app.cli(['compare', 'base', 'much', '--json'])).json;
  expect(compared).toMatchObject({
    test: 'sequential',
    b: { interval: [expect.closeTo(low, 9), expect.closeTo(high, 9)] },
  });
  const { runs } = (await app.cli(['leaderboard', 'rows', '--json'])).json;
  expect(runs.find(({ id }) => id === 'much')).toMatchObject({
    rate: { low, high },
    against_leader: { test: 'sequential' },
  });
});
