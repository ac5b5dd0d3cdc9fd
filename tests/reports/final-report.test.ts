import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync } from 'node:fs';
import path from 'node:path';
import { eq } from 'drizzle-orm';
import { beforeAll, describe, expect, it } from 'vitest';
import { excludeTask } from '@/server/db/judgement/exclusions';
import { overrideVerdict } from '@/server/db/judgement/overrides';
import { requireRun } from '@/server/db/runs';
import { attempts, experimentArms, experiments, experimentTasks, runs } from '@/server/db/schema';
import { type FinalReportOptions, writeFinalReport } from '@/server/reports/final';
import { verifyFolder } from '@/server/reports/verify';
import { sharedInstallation } from '../support/installation';
import { writeTree } from '../support/files';
import { exported, failTechnically, forge, importRun, read, writeRows } from './final-support';

const app = sharedInstallation({ engine: false });
const at = (name: string) => path.join(app().tmp, name);
const report = (a: string, b: string, output: string, options: FinalReportOptions = {}) =>
  writeFinalReport([{ runId: a }, { runId: b }], at(output), { db: app().store.db, ...options });

beforeAll(async () => {
  const rows = writeRows(app(), 'calc', ['t1', 't2', 't3', 't4']);
  await importRun(app(), rows, 'old', { t1: 'PASSED', t2: 'FAILED', t3: 'FAILED', t4: 'PASSED' });
  const outcomes = { t1: 'PASSED', t2: 'PASSED', t3: 'PASSED', t4: 'FAILED' } as const;
  await importRun(app(), rows, 'new', outcomes);
  await failTechnically(app(), (await importRun(app(), rows, 'faulty', outcomes))[1]!);
  await importRun(app(), writeRows(app(), 'other', ['t1', 't9']), 'elsewhere', {
    t1: 'PASSED',
    t9: 'PASSED',
  });
  await report('old', 'new', 'report');
});

it('comes from two evidence folders without a database, with the numbers of the stored runs', async () => {
  const folders = [await exported(app(), 'old', 'evidence'), await exported(app(), 'new', 'evidence')];
  writeTree(app().tmp, { 'notes.txt': 'B won 99% of the tasks.' });
  const env = { DATABASE_URL: undefined, PATCHCOURT_HOME: at('no-home') };
  const flags = [
    '--name-a',
    '100%',
    '--name-b',
    'Ours',
    '--author',
    'Evals',
    '--date',
    'May',
    '--notes',
    'notes.txt',
  ];
  const { code, json } = await app().cli(
    ['final-report', ...folders, '--output-dir', 'named', ...flags, '--json'],
    { env },
  );

  expect(code).toBe(0);
  expect(json.comparison).toMatchObject({ paired: 4, both: 1, only_a: 1, only_b: 2, difference: 0.25 });
  expect(readdirSync(at('named'))).toEqual(expect.arrayContaining(json.files));
  expect(existsSync(at('no-home/postgres'))).toBe(false);
  const [named, plain] = ['named', 'report'].map((name) => JSON.parse(read(at(name), 'report.json')));
  const comparison = { ...named.comparison, sentence: plain.comparison.sentence };
  expect({ ...named, comparison, presentation: plain.presentation }).toEqual(plain);
  expect(read(at('named'), 'report.md')).toContain('B won 99% of the tasks.');
  expect((await app().cli(['verify', 'named'], { env })).code).toBe(0);
});

describe('a refusal', () => {
  it('lists everything to fix, and leaves the earlier report whole', async () => {
    const { db } = app().store;
    await db.update(runs).set({ status: 'paused' }).where(eq(runs.id, 'elsewhere'));
    await db.update(attempts).set({ verdict: 'unresolved' }).where(eq(attempts.runId, 'elsewhere'));
    const before = read(at('report'), 'manifest.json');
    const { code, stderr } = await app().cli([
      'final-report',
      'faulty',
      'elsewhere',
      '--output-dir',
      'report',
    ]);

    expect(code).toBe(2);
    for (const fault of [
      '"faulty" has 1 technical failure (t2)',
      '"elsewhere" is paused',
      '"elsewhere" lacks 3 tasks of "faulty" (t2, t3, t4)',
      '"faulty" lacks 1 task of "elsewhere" (t9)',
      'The datasets differ',
      'The evidence of "elsewhere" does not verify: facts.json: t1#0: verdict is "unresolved"',
    ])
      expect(stderr).toContain(fault);
    expect(read(at('report'), 'manifest.json')).toBe(before);
    expect((await verifyFolder(at('report'))).problems).toEqual([]);
  });

  it('meets one run named twice, and a title that would fill the page', async () => {
    await expect(report('old', 'old', 'none', { title: 'x'.repeat(201) })).rejects.toThrow(
      /Name two runs[^]*--title is longer/,
    );
    expect(existsSync(at('none'))).toBe(false);
  });

  it('keeps a report from replacing its own evidence', async () => {
    const folder = await exported(app(), 'old', 'evidence');
    const writing = writeFinalReport([{ folder }, { runId: 'new' }], folder, { db: app().store.db });
    await expect(writing).rejects.toThrow('overlaps the evidence');
    expect(await verifyFolder(folder)).toMatchObject({ kind: 'evidence', problems: [] });
  });
});

it('states allowed technical failures and labels before the first heading', async () => {
  await report('old', 'faulty', 'allowed', { allowTechnicalFailures: true });
  const openings = [
    read(at('allowed'), 'report.md').split('## ')[0],
    read(at('allowed'), 'report.html').split('<h2>')[0],
  ];
  const pdf = spawnSync('pdftotext', ['-l', '1', at('allowed/report.pdf'), '-'], { encoding: 'utf8' });
  for (const opening of pdf.error ? openings : [...openings, pdf.stdout.replace(/\s+/g, ' ')]) {
    expect(opening).toContain('0 attempts of A and 1 of B could not be graded');
    expect(opening).toContain('from imported logs');
  }
});

describe('an experiment', () => {
  const cli = (...words: string[]) => app().cli(['final-report', ...words, '--output-dir', 'arms', '--json']);

  beforeAll(async () => {
    const { db } = app().store;
    const rows = writeRows(app(), 'shop', ['s1', 's2', 's3']);
    await importRun(app(), rows, 'arm-base', { s1: 'PASSED', s2: 'FAILED', s3: 'FAILED' });
    await importRun(app(), rows, 'arm-strong', { s1: 'PASSED', s2: 'PASSED', s3: 'PASSED' });
    await importRun(app(), rows, 'arm-weak', { s1: 'FAILED', s2: 'FAILED', s3: 'FAILED' });
    const { datasetId } = await requireRun(db, 'arm-base');
    const order = await db
      .select()
      .from(attempts)
      .where(eq(attempts.runId, 'arm-weak'))
      .orderBy(attempts.taskId);
    await db
      .insert(experiments)
      .values({ id: 'which', datasetId, baseline: 'base', seed: 1, stopEarly: true });
    await db
      .insert(experimentTasks)
      .values(order.map(({ taskId }, place) => ({ experimentId: 'which', taskId, place })));
    for (const [position, name] of ['base', 'strong', 'weak'].entries()) {
      const stopped = name === 'weak' ? { reason: 'no_rival' as const, by: null, tasks: 2 } : null;
      await db
        .insert(experimentArms)
        .values({ runId: `arm-${name}`, experimentId: 'which', name, position, late: false, stopped });
    }
    const { id, runId, taskId, sample } = order[2]!;
    await db.delete(attempts).where(eq(attempts.id, id));
    await db.insert(attempts).values({ runId, taskId, sample, status: 'cancelled' });
    await db
      .update(runs)
      .set({ labels: ['imported_logs', 'stopped_early'] })
      .where(eq(runs.id, runId));
    await overrideVerdict(
      db,
      { runId: 'arm-base', task: 's2' },
      { verdict: 'resolved', reason: 'Only the wording differs.' },
      'Evals',
    );
    await excludeTask(db, { runId: 'arm-base', task: 's3' }, 'It needs a network.', 'Evals');
  });

  it('has one report of all its arms, with the diffs, which verifies', async () => {
    const { code, json } = await cli('which', '--diffs');
    expect([code, json.error]).toEqual([0, undefined]);
    expect(json.arms).toMatchObject([
      { name: 'base', resolved: 1 },
      { resolved: 3 },
      { tasks: 2, unfinished: 1 },
    ]);
    const html = read(at('arms'), 'report.html');
    expect(html.split('<h2>')[0]).toMatch(
      /1 overridden verdict and 1 excluded task[^]*weak: Stopped after 2 tasks/,
    );
    expect(html).toContain('<span class="added">+a + b</span>');
    expect(await verifyFolder(at('arms'))).toMatchObject({ kind: 'final_report', problems: [], notices: [] });
  });

  it('has arms that can be reported as two runs, with the same cautions', async () => {
    await report('arm-base', 'arm-weak', 'two-arms');
    const [opening] = read(at('two-arms'), 'report.md').split('## ');
    expect(opening).toMatch(
      /Adjusted.*arm-base 100\.0% \(50\.0%\)[^]*Stopped early[^]*1 task that a run has no verdict for/,
    );
    expect((await verifyFolder(at('two-arms'))).problems).toEqual([]);
  });

  it('is refused while an arm is paused, and one run is not taken for an experiment', async () => {
    await app().store.db.update(runs).set({ status: 'paused' }).where(eq(runs.id, 'arm-strong'));
    expect((await cli('which')).json.error.message).toContain('"arm-strong" is paused');
    expect((await cli('old')).json.error.message).toContain('Name a second run');
  });
});

describe('verify', () => {
  async function problemsAfter(change: (root: string) => unknown) {
    const copy = at(`copy-${crypto.randomUUID()}`);
    cpSync(at('report'), copy, { recursive: true });
    change(copy);
    return (await verifyFolder(copy)).problems;
  }

  it('names a number that was changed together with its hash', async () => {
    const change = (root: string) =>
      forge(root, 'report.json', (text) => text.replace('"only_b": 2', '"only_b": 3'));
    expect(await problemsAfter(change)).toEqual([
      { file: 'report.json', field: 'comparison.only_b', message: 'says 3, but the fact reports give 2' },
    ]);
  });

  it('names a verdict that was changed in a fact report', async () => {
    const change = (root: string) =>
      forge(root, 'facts-b.json', (text) => text.replace('"unresolved"', '"resolved"'));
    expect(await problemsAfter(change)).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ file: 'facts-b.json' }),
        expect.objectContaining({ field: 'comparison.difference' }),
      ]),
    );
  });

  it.each(['report.html', 'report.md', 'report.tex'])(
    'names the line of %s that was rewritten',
    async (file) => {
      const line =
        read(at('report'), file)
          .split('\n')
          .findIndex((text) => text.includes('inconclusive')) + 1;
      const change = (root: string) => forge(root, file, (text) => text.replace('inconclusive', 'certain'));
      expect(await problemsAfter(change)).toMatchObject([{ file, line }]);
    },
  );

  it('names a PDF that was replaced', async () => {
    expect(await problemsAfter((root) => writeTree(root, { 'report.pdf': '%PDF' }))).toMatchObject([
      { file: 'report.pdf' },
    ]);
  });
});
