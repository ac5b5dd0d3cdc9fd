import { readFileSync } from 'node:fs';
import { afterAll, describe, expect, it } from 'vitest';
import { describeProblem } from '@/server/domain/errors';
import { sha256 } from '@/server/domain/hash';
import { RULES_VERSION } from '@/server/domain/verdict';
import { writeFinalReport } from '@/server/reports/final';
import { documentOf } from '@/server/reports/final/document';
import { EDITION } from '@/server/reports/final/verify';
import { buildReport } from '@/server/reports/final/model';
import { textFormats } from '@/server/reports/final/render';
import { verifyPagesByContent } from '@/server/reports/final/verify-pages';
import { HashedFolder, HashedFolderWriter, readManifest } from '@/server/reports/hashed-folder';
import { verifyFolder } from '@/server/reports/verify';
import { tempFolder } from '../support/files';
import { FIRST_RUNS, firstRelease, tamperable } from './support';

const old = firstRelease();
afterAll(() => old[Symbol.asyncDispose]());

const evidence = (run: string) => `${old.path}/evidence/${run}`;
const report = (name: string) => `${old.path}/reports/${name}`;
const readJson = (file: string) => JSON.parse(readFileSync(file, 'utf8'));
const problemsOf = async (root: string) =>
  (await verifyFolder(root)).problems.map(describeProblem).join('\n');
const noticesOf = async (root: string) => (await verifyFolder(root)).notices?.map(describeProblem).join('\n');

type Copy = ReturnType<typeof tamperable>;

describe('evidence of 0.1.0', () => {
  it.each(FIRST_RUNS)('verifies: %s', async (run) => {
    expect(await problemsOf(evidence(run))).toBe('');
  });

  it.each(['after', 'agent', 'duo', 'terminal'])('keeps the verdicts of honest work: %s', async (run) => {
    expect((await verifyFolder(evidence(run))).changed).toEqual([]);
  });

  it('says that a corrected parser passes an honest fix', async () => {
    const { changed } = await verifyFolder(evidence('cheats'));
    expect(changed).toContainEqual(
      expect.objectContaining({ task_id: 'cargo-should-panic', recorded: 'unresolved', now: 'resolved' }),
    );
    expect(await noticesOf(evidence('cheats'))).toMatch(
      /graded unresolved .* under earlier rules; the current rules give resolved/,
    );
  });

  it.each(['cheats', 'rows'])('advises a rejudge for cheats that its files cannot show: %s', async (run) => {
    expect(await noticesOf(evidence(run))).toMatch(/passes from earlier rules.*rejudge/);
  });

  it('gives no final report while a verdict is outdated', async () => {
    const writing = writeFinalReport(
      [{ folder: evidence('cheats') }, { folder: evidence('after') }],
      report('none'),
    );
    await expect(writing).rejects.toThrow(/Corrected rules give another verdict .*cargo-should-panic/);
  });

  it.each([
    [RULES_VERSION, /says unresolved .* but its log gives resolved/],
    [RULES_VERSION + 1, /newer Patchcourt/],
  ])('does not excuse the same difference under rules version %i', async (version, complaint) => {
    const copy = tamperable(evidence('cheats'));
    copy.forgeJson(
      'attempts/1-0/attempt.json',
      ({ turns }) => (turns[0].evaluations[0].rules_version = version),
    );
    expect(await problemsOf(copy.root)).toMatch(complaint);
  });

  it.each([
    ['alone', () => undefined, /lists .*test_add as failing/],
    [
      'with its tests',
      (tests: any[]) => Object.assign(tests[0], { status: 'passed', bucket: 'fail_to_pass' }),
      /nothing in its log shows/,
    ],
    [
      "with another test's line",
      (tests: any[]) =>
        Object.assign(tests[0], { status: 'passed', bucket: 'fail_to_pass', line: tests[1].line }),
      /nothing in its log shows/,
    ],
    ['without the failing test', (tests: any[]) => tests.shift(), /nothing in its log shows/],
  ])('is refused with a verdict flipped %s', async (_how, change, complaint) => {
    const copy = tamperable(evidence('agent'));
    const pass = { verdict: 'resolved', reason: 'all_tests_passed' };
    copy.forgeJson('attempts/2-0/attempt.json', ({ turns }) =>
      change(Object.assign(turns[1].evaluations[0], pass).tests),
    );
    copy.forgeJson('facts.json', ({ tasks }) =>
      Object.assign(tasks[1].attempts[0], pass, { turns: ['unresolved', 'resolved'] }),
    );
    expect(await problemsOf(copy.root)).toMatch(complaint);
  });
});

describe('figures that the transcript contradicts', () => {
  const [RECORD, TRANSCRIPT] = ['attempts/1-0/attempt.json', 'attempts/1-0/transcript.jsonl'];
  const allTokens = (text: string) => text.replace(/"tokens": ?\d+/g, '"tokens":1');
  const inFacts = (copy: Copy, fields: object) =>
    copy.forgeJson('facts.json', ({ tasks }) => Object.assign(tasks[0].attempts[0], fields));
  const inTurn = (copy: Copy, change: (turn: any) => unknown) =>
    copy.forgeJson(RECORD, ({ turns }) => change(turns[0]));
  const withCost = (copy: Copy, cost: number) => {
    inFacts(copy, { cost });
    copy.forgeJson(RECORD, (record) => (record.known_cost = cost));
  };

  it.each<[string, (copy: Copy) => unknown, RegExp]>([
    [
      'fewer tokens',
      (copy) => copy.forge('facts.json', allTokens),
      /tokens is 1, but the transcript gives 480/,
    ],
    ['more tokens', (copy) => inFacts(copy, { tokens: 9000 }), /tokens is 9000/],
    [
      'fewer tokens in the replies too',
      (copy) => ['facts.json', TRANSCRIPT].forEach((file) => copy.forge(file, allTokens)),
      /not those of its usage/,
    ],
    [
      'a lower cost',
      (copy) => withCost(copy, 0.0001),
      /known_cost is 0.0001, but the transcript gives 0.0024/,
    ],
    ['a higher cost', (copy) => withCost(copy, 5), /known_cost is 5/],
    [
      'fewer calls',
      (copy) => copy.forgeJson(RECORD, (record) => (record.model_calls = 1)),
      /model_calls is 1/,
    ],
    [
      'more calls',
      (copy) => copy.forgeJson(RECORD, (record) => (record.model_calls = 9)),
      /model_calls is 9/,
    ],
    [
      'a step taken out',
      (copy) => copy.forge(TRANSCRIPT, (text) => text.replace(/.*"type":"reply".*\n/, '')),
      /result of a step that it leaves out/,
    ],
    [
      'a turn taken out',
      (copy) => (
        copy.forgeJson(RECORD, ({ turns }) => turns.shift()),
        inFacts(copy, { turns: ['resolved'] })
      ),
      /a turn that the record leaves out/,
    ],
    [
      'a shorter turn',
      (copy) => inTurn(copy, (turn) => (turn.finished_at = turn.started_at)),
      /less time than its solver/,
    ],
    [
      'a longer turn',
      (copy) => inTurn(copy, (turn) => (turn.finished_at = '2030-01-01T00:00:00.000Z')),
      /ends long after/,
    ],
    [
      'a quicker grading',
      (copy) => inTurn(copy, (turn) => (turn.evaluations[0].duration_ms = 1)),
      /less time than its tests/,
    ],
    [
      'an earlier run',
      (copy) => copy.forgeJson('facts.json', ({ run }) => (run.finished_at = '2020-01-01T00:00:00.000Z')),
      /after the run finished/,
    ],
    ['a broken line', (copy) => copy.forge(TRANSCRIPT, (text) => `${text}{`), /is not an event/],
  ])('are refused: %s', async (_what, change, complaint) => {
    const copy = tamperable(evidence('agent'));
    change(copy);
    expect(await problemsOf(copy.root)).toMatch(complaint);
  });

  it('are named where a paid call may have left no reply', async () => {
    const copy = tamperable(evidence('agent'));
    copy.forgeJson(RECORD, (record) => record.model_calls++);
    inFacts(copy, { tokens: 600 });
    expect(await problemsOf(copy.root)).toBe('');
    expect(await noticesOf(copy.root)).toMatch(/1 model call left no reply, so 120 tokens/);
  });
});

const REPORTS = ['agent-duo', 'before-after', 'cheats-golden', 'repositories'];
const PAGES = ['report.md', 'report.html', 'report.tex'];

describe('a final report of 0.1.0', () => {
  it.each(REPORTS)('verifies, and says what was not checked: %s', async (name) => {
    expect(await problemsOf(report(name))).toBe('');
    expect(await noticesOf(report(name))).toContain('an earlier Patchcourt worded the pages');
  });

  it.each([
    ['repositories', /corrected ones change .*comparison\.interval[^]*now reads/],
    ['agent-duo', /corrected ones change .*comparison\.[^]*now reads.*66\.7/],
  ])('states the corrected result: %s', async (name, notice) => {
    expect(await noticesOf(report(name))).toMatch(notice);
  });

  it.each([
    [
      'a rate that the page has elsewhere',
      (text: string) => text.replace(/50\.0(?=\\?%)/, '100.0'),
      /rate of A/,
    ],
    [
      'a count',
      (text: string) => text.replace(/(Agent 1\.5\W+(?:td\W+)*(?:class="number">)?)1 of 2/, '$12 of 2'),
      /rate of A/,
    ],
    ['a cost', (text: string) => text.replace('0.0060', '0.0030'), /does not show what report.json gives/],
    ['tokens', (text: string) => text.replace(/\b960\b/, '690'), /tokens/],
    ['a figure in a sentence', (text: string) => text.replace('+66.7', '+77.7'), /has the figure 77.7/],
    [
      'the conclusion',
      (text: string) => text.replace('inconclusive', 'certain'),
      /does not state the result/,
    ],
    ['the census', (text: string) => text.replace(/(?<=[ >{])no(?=[<}]| \|)/, 'yes'), /census/],
  ])('is refused with %s changed in every format', async (_what, change, complaint) => {
    const copy = tamperable(report('agent-duo'));
    for (const page of PAGES) copy.forge(page, change);
    const { problems } = await verifyFolder(copy.root);
    for (const page of PAGES)
      expect(
        problems
          .filter(({ file }) => file === page)
          .map(describeProblem)
          .join('\n'),
      ).toMatch(complaint);
  });

  it.each(PAGES)('is refused with a word changed in %s alone', async (page) => {
    const copy = tamperable(report('agent-duo'));
    copy.forge(page, (text) => text.replace('different conditions', 'the same conditions'));
    expect(await problemsOf(copy.root)).toBe(`${page}: does not have the same text as the other formats`);
  });

  it.each<[string, string, (comparison: any) => unknown]>([
    ['agent-duo', 'comparison.difference', (comparison) => (comparison.difference = 0.9)],
    ['before-after', 'comparison.interval.0', (comparison) => (comparison.interval[0] = 0.1)],
    ['repositories', 'comparison.b.resolved', (comparison) => comparison.b.resolved++],
    [
      'before-after',
      'comparison.sentence',
      (comparison) => (comparison.sentence = 'after is better than before.'),
    ],
  ])('%s is refused with %s changed', async (name, field, change) => {
    const copy = tamperable(report(name));
    copy.forgeJson('report.json', ({ comparison }) => change(comparison));
    expect((await verifyFolder(copy.root)).problems).toMatchObject([{ file: 'report.json', field }]);
  });
});

describe('a final report of this version', () => {
  function drawn(name: string, presentation: object = {}) {
    const [a, b, stored] = ['facts-a', 'facts-b', 'report'].map((file) =>
      readJson(`${report(name)}/${file}.json`),
    );
    const given = { ...stored, presentation: { ...stored.presentation, ...presentation } };
    const built = buildReport({ a, b }, stored.dataset.task_count, given).report;
    return { built, pages: textFormats(documentOf(built)) };
  }

  it('is drawn as its edition always was', () => {
    const hash = sha256(JSON.stringify(REPORTS.map((name) => drawn(name).pages))).slice(0, 12);
    const advice =
      'Reports have changed. If this edition has been released, raise EDITION. Then update this hash.';
    expect([EDITION, hash], advice).toEqual([3, '373ff8d0f83c']);
  });

  it.each(REPORTS)(
    'passes the checks that later versions will make, whatever its names: %s',
    async (name) => {
      const { built, pages } = drawn(name, {
        name_a: 'a|b \\& <i>1.25</i> {x} 50% Привет −3',
        name_b: `gpt-4.1_${'x9.'.repeat(28)}`,
        notes: `See http://example.test/1.5 & \\end{minipage} <figure> <!-- 7.75\n\n1. ${'word 0.125 '.repeat(60)}`,
      });
      await using folder = tempFolder();
      const out = new HashedFolderWriter(folder.path);
      for (const [file, text] of Object.entries(pages)) await out.write(file, text);
      await out.seal('pages');
      const opened = await HashedFolder.open(folder.path, (await readManifest(folder.path))!);
      await verifyPagesByContent(opened, built);
      expect(opened.problems).toEqual([]);
    },
  );

  it('cannot hide an edited figure by claiming to be old, or to be new', async () => {
    await writeFinalReport([{ folder: evidence('before') }, { folder: evidence('after') }], report('new'));
    expect(await verifyFolder(report('new'))).toMatchObject({ problems: [], notices: [] });
    const copy = tamperable(report('new'));
    for (const page of PAGES) copy.forge(page, (text) => text.replace(/25\.0(?=\\?%)/, '75.0'));
    copy.editJson('manifest.json', (manifest) => delete manifest.edition);
    expect(await problemsOf(copy.root)).toMatch(/rate of A/);
    copy.editJson('manifest.json', (manifest) => (manifest.edition = EDITION + 1));
    expect(await problemsOf(copy.root)).toMatch(/newer Patchcourt/);
  });
});
