import { eq } from 'drizzle-orm';
import { afterAll, beforeAll, beforeEach, expect, it } from 'vitest';
import { writeOutcomes } from '@/server/attempts/record';
import { requireRun } from '@/server/db/runs';
import { evaluations } from '@/server/db/schema';
import { adjustedRate } from '@/server/domain/judgement';
import { runFacts } from '@/server/reports/run-facts';
import { verifyFolder } from '@/server/reports/verify';
import { appRouter } from '@/server/routers';
import { importEvidence } from '@/server/runs/import-evidence';
import { type DashboardApi, dashboardApi } from '../dashboard/support';
import { tamperable } from '../evidence/support';
import { exported, failTechnically, importRun, read, writeRows } from '../reports/final-support';

let app: DashboardApi;
let stored: Awaited<ReturnType<typeof importRun>>;

beforeAll(async () => {
  app = await dashboardApi();
  const rows = writeRows(app, 'rows', ['t0', 't1', 't2', 't3']);
  stored = await importRun(app, rows, 'new', { t0: 'PASSED', t1: 'FAILED', t2: 'FAILED', t3: 'FAILED' });
  await failTechnically(app, stored[2]);
  await importRun(app, rows, 'old', { t0: 'PASSED', t1: 'PASSED', t2: 'FAILED', t3: 'PASSED' });
});
beforeEach(() => app.store.sql`truncate overrides, exclusions, notes`);
afterAll(() => app[Symbol.asyncDispose]());

const BOTH = 'With 1 overridden verdict and 1 excluded task: 66.7% (2 of 3). As tested: 25.0% (1 of 4).';
const adjustedOf = async (runId: string) => (await app.api.runs.get({ runId })).adjusted;
const override = (task: string, verdict: 'resolved' | 'unresolved' = 'resolved', runId = 'new') =>
  app.api.judgement.override({ runId, task, verdict, reason: '=The test is <wrong>.' });

async function judge() {
  const { judgement } = app.api;
  await override('t1');
  await judgement.exclude({ dataset: 'rows', task: 't3', reason: 'It needs a private name.' });
  await judgement.note({ runId: 'new', task: 't1', note: 'Read it twice.', tags: ['Flaky', 'flaky'] });
  await judgement.note({ dataset: 'rows', task: 't3', tags: ['unfair'] });
}

it('keeps the tested figures, and gives the same adjusted ones on every page', async () => {
  const { api, store } = app;
  await judge();
  const run = await api.runs.get({ runId: 'new' });
  expect(run).toMatchObject({ rate: { value: 0.25 }, counts: { resolved: 1 } });
  expect(run.adjusted).toMatchObject({ overrides: 1, excluded: 1, rate: { resolved: 2, judged: 3 } });
  const board = await api.leaderboard.get({ dataset: 'rows' });
  expect(board.runs.map(({ id, rank }) => `${rank} ${id}`)).toEqual(['1 old', '2 new']);
  for (const same of [
    board.runs[1].adjusted,
    (await api.runs.list({})).rows.find(({ id }) => id === 'new').adjusted,
    (await api.client.show({ runId: 'new' })).run.adjusted,
    adjustedRate(await runFacts(store.db, await requireRun(store.db, 'new'))),
  ])
    expect(same).toEqual(run.adjusted);
  expect(await adjustedOf('old')).toMatchObject({
    overrides: 0,
    excluded: 1,
    rate: { resolved: 2, judged: 3 },
  });
  expect(await api.compare.get({ a: 'old', b: 'new' })).toMatchObject({
    difference: -0.5,
    adjusted: { paired: 3, difference: 0 },
  });
});

it('judges from the command line, and takes it all back', async () => {
  const say = async (...words: string[]) => {
    const { code, stdout, stderr } = await app.cli(words);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  await say('exclude', 'rows', 't3', '--reason', 'Unfair.');
  expect(await say('override', 'new', 't1', 'resolved', '--reason', 'Correct.')).toContain(BOTH);
  await say('tag', 'new', 't1', 'Flaky,slow');
  const { note } = JSON.parse(await say('note', 'rows', 't0', 'Easy.', '--json'));
  const listed = await say('notes', 'new', '--tag', 'flaky');
  expect(listed).toMatch(/t1#0 +override .* unresolved to resolved: Correct\./);
  expect(listed).not.toMatch(/Easy|Unfair/);
  const shown = await say('show', 'new');
  for (const part of [BOTH, 'Correct.', 'Unfair.', 'flaky, slow', 'Easy.']) expect(shown).toContain(part);

  await say('override', 'new', 't1', '--undo');
  await say('exclude', 'new', 't3', '--undo');
  await say('tag', 'new', 't1', 'flaky', 'slow', '--undo');
  const left = JSON.parse(await say('notes', 'new', '--remove', String(note.id), '--json'));
  expect(left).toEqual({ overrides: [], excluded: [], notes: [], adjusted: null });
});

it('refuses what makes no sense, and stores none of it', async () => {
  const { judgement } = app.api;
  const t1 = { runId: 'new', task: 't1', verdict: 'resolved', reason: 'Why.' } as const;
  await expect(override('t0')).rejects.toThrow('resolved already');
  await expect(override('t9')).rejects.toThrow('has no task "t9"');
  await expect(judgement.override({ ...t1, sample: 1 })).rejects.toThrow('no sample 1 of "t1"');
  await expect(judgement.override({ ...t1, reason: ' \n' })).rejects.toThrow('must not be empty');
  await expect(judgement.override({ ...t1, evaluationId: 0 })).rejects.toThrow('graded again');
  await expect(judgement.removeOverride(t1)).rejects.toThrow('has no override');
  await expect(judgement.include(t1)).rejects.toThrow('is not excluded');
  await expect(judgement.note(t1)).rejects.toThrow('Give a note or a tag');
  await expect(judgement.note({ ...t1, note: 'Fine.', tags: ['=x'] })).rejects.toThrow('A tag is up to');
  expect(await judgement.ofRuns({ runIds: ['new'] })).toEqual({ overrides: [], excluded: [], notes: [] });
});

it('signs with the token, audits, and lets a read-only token only read', async () => {
  const { store } = app;
  const as = (access: 'full' | 'read_only') =>
    appRouter.createCaller({ store, db: store.db, caller: { token: access, access } }).judgement;
  const exclusion = { runId: 'new', task: 't0', reason: 'Unfair.' };
  await expect(as('read_only').exclude(exclusion)).rejects.toThrow('read-only');
  await Promise.all([as('full').exclude(exclusion), as('full').exclude(exclusion)]);
  expect((await as('read_only').ofTasks({ dataset: 'rows' })).excluded).toMatchObject([{ by: 'token full' }]);
  const [audit] = await store.sql`select action, actor, run_id, ok from audit_rows order by id desc limit 1`;
  expect(audit).toEqual({ action: 'judgement.exclude', actor: 'token full', run_id: 'new', ok: true });
});

it('exports both verdicts, with reasons as plain text', async () => {
  expect(read(await exported(app, 'new', 'csv'))).not.toContain('override');
  await judge();
  const [heading, , t1, , t3] = read(await exported(app, 'new', 'csv')).split('\n');
  expect(heading).toMatch(/,override,override_reason,excluded_reason,tags,notes$/);
  expect(t1).toMatch(/,finished,unresolved,.*,resolved,'=The test is <wrong>\.,,flaky,Read it twice\.$/);
  expect(t3).toMatch(/,,,It needs a private name\.,unfair,$/);
  const junit = read(await exported(app, 'new', 'junit'));
  for (const part of [BOTH, 'failures="2"', 'overridden as resolved: =The test is &#60;wrong&#62;.'])
    expect(junit).toContain(part);
});

it('verifies evidence with both rates, and catches a changed or hidden judgement', async () => {
  await judge();
  const folder = await exported(app, 'new', 'evidence');
  expect(await verifyFolder(folder)).toMatchObject({
    problems: [],
    notices: [{ message: expect.stringContaining(BOTH) }],
  });
  const faultsAfter = async (file: string, change: (value: any) => unknown) => {
    const copy = tamperable(folder);
    copy.forgeJson(file, change);
    return (await verifyFolder(copy.root)).problems.map((one) => `${one.file} ${one.field}`);
  };
  expect(await faultsAfter('judgement.json', (one) => (one.tested = one.adjusted))).toEqual([
    'judgement.json tested',
  ]);
  expect(await faultsAfter('facts.json', ({ tasks }) => delete tasks[3].excluded)).toContain(
    'judgement.json adjusted',
  );
  expect(await faultsAfter('notes.json', ([note]) => (note.sample = 7))).toEqual(['notes.json t1']);
  const passedOff = await faultsAfter('facts.json', ({ tasks }) => {
    tasks[1].attempts[0] = { ...tasks[1].attempts[0], verdict: 'resolved', override: undefined };
  });
  expect(passedOff).toContain('facts.json t1#0');
});

it('imports the judgement for the imported run alone, and deletes it with that run', async () => {
  const { api, store } = app;
  await judge();
  const [folder, before] = [await exported(app, 'new', 'evidence'), await adjustedOf('new')];
  await api.judgement.include({ dataset: 'rows', task: 't3' });
  await importEvidence(store.db, folder, 'copy');
  expect(await adjustedOf('copy')).toEqual(before);
  expect(await adjustedOf('old')).toBeNull();
  const again = await exported(app, 'copy', 'evidence');
  expect(read(again, 'notes.json')).toBe(read(folder, 'notes.json'));
  expect((await verifyFolder(again)).problems).toEqual([]);

  await api.runs.delete({ runId: 'copy' });
  const [left] = await store.sql`select (select count(*) from overrides)::int as overrides,
    (select count(*) from exclusions)::int as exclusions, (select count(*) from notes)::int as notes`;
  expect(left).toEqual({ overrides: 1, exclusions: 0, notes: 3 });
});

it('weighs samples within their task, and asks which one is meant', async () => {
  const { api, store } = app;
  await importEvidence(store.db, await exported(app, 'old', 'evidence'), 'sampled');
  await store.sql`insert into attempts (run_id, task_id, sample, status, verdict)
    select run_id, task_id, n, (array['finished', 'cancelled'])[n], (array['unresolved', null])[n]
    from attempts, generate_series(1, 2) n where run_id = 'sampled' and verdict = 'unresolved'`;
  const t2 = { runId: 'sampled', task: 't2', verdict: 'resolved', reason: 'Why.' } as const;
  await expect(api.judgement.override(t2)).rejects.toThrow('samples 0 to 2');
  await expect(api.judgement.override({ ...t2, sample: 2 })).rejects.toThrow('is cancelled');
  await api.judgement.override({ ...t2, sample: 0 });
  const adjusted = await adjustedOf('sampled');
  expect(adjusted).toMatchObject({ tested: { value: 0.75 }, rate: { value: 0.875 } });
  expect(adjustedRate(await runFacts(store.db, await requireRun(store.db, 'sampled')))).toEqual(adjusted);
});

it("counts a person's verdict on an attempt that had none", async () => {
  const { store } = app;
  await importEvidence(store.db, await exported(app, 'old', 'evidence'), 'unscored');
  await store.sql`update attempts set verdict = null where run_id = 'unscored'`;
  await override('t0', 'resolved', 'unscored');
  const adjusted = await adjustedOf('unscored');
  expect(adjusted).toMatchObject({ tested: null, rate: { resolved: 1, judged: 1 } });
  expect(adjustedRate(await runFacts(store.db, await requireRun(store.db, 'unscored')))).toEqual(adjusted);
});

it('keeps an override over a grading that changes nothing, and lets it lapse with another result', async () => {
  const { db } = app.store;
  const gradeAgain = async (task: number, change: Partial<typeof evaluations.$inferInsert>) => {
    const [{ id: _id, ...earlier }] = await db
      .select()
      .from(evaluations)
      .where(eq(evaluations.id, stored[task].evaluation_id));
    const [{ id }] = await db
      .insert(evaluations)
      .values({ ...earlier, ...change })
      .returning();
    await writeOutcomes(db, [{ evaluationId: id, flags: [], finishedAt: new Date() }]);
  };
  for (const task of ['t1', 't2', 't3']) await override(task);
  await gradeAgain(1, {});
  await gradeAgain(2, { verdict: 'unresolved' });
  await gradeAgain(3, { candidateId: null });
  const { overrides } = await app.api.judgement.ofRuns({ runIds: ['new'] });
  expect(overrides.map(({ tested, stands }) => [tested, stands])).toEqual([
    ['unresolved', true],
    ['technical_failure', false],
    ['unresolved', false],
  ]);
  expect(await adjustedOf('new')).toMatchObject({ overrides: 1, rate: { resolved: 2, judged: 4 } });
});
