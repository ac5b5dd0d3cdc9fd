import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { afterAll, describe, expect, it } from 'vitest';
import { describeProblem } from '@/server/domain/errors';
import type { EventBody, Role } from '@/server/domain/events';
import type { RunFacts } from '@/server/domain/run-facts';
import { writeFinalReport } from '@/server/reports/final';
import { renderWork } from '@/server/reports/final/render/work-html';
import { readWork } from '@/server/reports/final/work/read';
import { HashedFolder, HashedFolderWriter, readManifest } from '@/server/reports/hashed-folder';
import { verifyFolder } from '@/server/reports/verify';
import { factsOf } from '../comparison/facts';
import { firstRelease, tamperable } from '../evidence/support';
import { tempFolder } from '../support/files';

const old = firstRelease();
afterAll(() => old[Symbol.asyncDispose]());
const read = (file: string) => readFileSync(`${old.path}/${file}`, 'utf8');

const patchOf = (file: string, ...added: string[]) =>
  `diff --git a/${file} b/${file}\n--- a/${file}\n+++ b/${file}\n@@ -1,2 +1,${added.length + 1} @@\n def total(cart):\n-    return 0\n${added.map((line) => `+    ${line}\n`).join('')}`;

const FIX = ['prices = [item.secret_price for item in cart]', 'return round(sum(prices), 2)'];
const HIDDEN_TEST = 'assert total(secret_cart("two items")) == 31.5';
const OWN = patchOf('cart.py', 'return math.fsum(one.price for one in cart)');

type Told = [role: Role, event: object, turn?: number];
const reply = (text: string, given?: object): object => ({
  type: 'reply',
  message: { text, toolCalls: given ? [{ name: 'bash', arguments: JSON.stringify(given) }] : [] },
});
const result = (text: string) => ({ type: 'tool_result', text }) as EventBody;

/** What a report shows of one attempt at a task with the reference `FIX` and the test `HIDDEN_TEST`. */
async function shown(
  candidate: string,
  events: Told[],
  run: Partial<RunFacts['run']> = {},
  flags: string[] = [],
) {
  await using root = tempFolder();
  const task = JSON.parse(read('evidence/agent/tasks/1.json'));
  task.sealed.goldPatch = btoa(patchOf('cart.py', ...FIX));
  task.sealed.testPatch = btoa(patchOf('test_cart.py', HIDDEN_TEST));
  const record = JSON.parse(read('evidence/agent/attempts/1-0/attempt.json'));
  record.flags = flags.map((code) => ({ code, message: '' }));
  const out = new HashedFolderWriter(root.path);
  await out.writeJson('tasks/1.json', task);
  await out.writeJson('attempts/1-0/attempt.json', record);
  await out.write(`attempts/1-0/${record.turns.at(-1).candidates[0].file.path}`, candidate);
  const lines = events.map(([role, event, turn = 1]) => JSON.stringify({ role, event, turn }));
  await out.write('attempts/1-0/transcript.jsonl', lines.join('\n'));
  await out.seal('evidence');
  const folder = await HashedFolder.open(root.path, (await readManifest(root.path))!);
  const attempt = { task_id: 'task-1', title: '', run: 0, sample: 0, outcome: 'resolved' };
  const facts = factsOf('run', ['+'], { run });
  const [work] = await readWork([{ facts, folder }], [attempt], { diffs: true, transcripts: true });
  return { ...work!, all: JSON.stringify(work) };
}

describe('the work on a flipped task', () => {
  it('has a solver’s own patch and steps, and nothing of the grader’s', async () => {
    const work = await shown(OWN, [
      ['executor', reply('I will look.', { command: 'cat cart.py' })],
      ['executor', result('def total(cart):\n    return 0')],
      ['evaluator', reply('secret')],
      ['judge', reply('secret')],
      ['user', { type: 'message', author: 'user', text: 'secret' }],
      ['executor', { type: 'note', text: 'secret' }],
    ]);
    expect(work).toMatchObject({ diff: OWN, notes: [] });
    expect(work.transcript?.map(({ text }) => text)).toEqual([
      'I will look.',
      'cat cart.py',
      'def total(cart):\n    return 0',
    ]);
  });

  it('keeps a line that the solver wrote itself and that the reference also has', async () => {
    const own = patchOf('cart.py', 'prices = map(price_of, cart)', FIX[1]!);
    const work = await shown(own, [
      ['executor', reply('', { command: `echo '${FIX[1]}' >>cart.py` })],
      ['executor', result(FIX[1]!)],
    ]);
    expect(work).toMatchObject({ diff: own, notes: [] });
  });

  it('leaves out a change that matches the reference, and the steps from there on', async () => {
    const work = await shown(patchOf('cart.py', '# Sum them.', ...FIX) + patchOf('other.py', 'return 1'), [
      ['executor', reply('First a look.')],
      ['executor', reply('', { command: 'sed -i s/0/secret/ cart.py' })],
      ['executor', { type: 'diff', paths: ['cart.py'] }],
      ['executor', reply('Done with the secret.')],
    ]);
    expect(work.diff).toBe(patchOf('other.py', 'return 1'));
    expect(work.notes).toEqual(['The change to cart.py is left out: it matches the reference fix.']);
    expect(work.all).toContain('First a look.');
    expect(work.all).not.toContain('secret');
  });

  it('leaves out the reference where only a Duo’s other coder wrote it', async () => {
    const work = await shown(OWN, [
      ['coder_a', reply('My own way.')],
      ['coder_b', reply('', { path: 'cart.py', content: FIX.join('\n') })],
      ['adjudicator', { type: 'message', author: 'user', text: patchOf('cart.py', ...FIX) }],
      ['adjudicator', reply('The one with secret_price is worse.')],
    ]);
    expect(work.diff).toBe(OWN);
    expect(work.all).toContain('My own way.');
    expect(work.all).not.toContain('secret');
  });

  it('leaves out lines of the reference and the tests that a solver found, however they are printed', async () => {
    const around = fc.constantFrom('', '  12\t', '+', 'lib/cart.py:3:   ', '> ');
    const form = fc.constantFrom(
      (line: string) => line,
      JSON.stringify,
      (line: string) => line.replaceAll('"', "'"),
    );
    const property = fc.asyncProperty(
      around,
      form,
      fc.constantFrom(FIX[0]!, HIDDEN_TEST),
      async (before, print, line) => {
        const work = await shown(patchOf('cart.py', line, 'return prices'), [
          ['executor', reply('', { command: 'grep -r total /' })],
          ['executor', result(`found:\r\n${before}${print(line)}\r\n`)],
          ['executor', reply(`So I write ${line}`)],
        ]);
        expect(work.all).not.toContain('secret');
        expect(work.all).toMatch(/return prices.*found:/);
      },
    );
    await fc.assert(property, { seed: 17, numRuns: 15 });
  });

  const toldOfFailures: Told[] = [
    ['executor', reply('First try.')],
    ['evaluator', { type: 'feedback', mode: 'full', text: 'test_secret failed' }],
    ['executor', reply('So test_secret wants 31.5.'), 2],
  ];

  it('ends where the hidden tests gave feedback', async () => {
    const work = await shown(OWN, toldOfFailures);
    expect(work).toMatchObject({
      diff: OWN,
      transcript: [{ text: 'First try.' }],
      notes: [expect.stringContaining('from turn 2')],
    });
  });

  it('has no transcript of a fork that began with such feedback', async () => {
    const work = await shown(OWN, [['executor', reply('secret'), 2]], {
      kind: 'fork',
      labels: ['hidden_test_feedback'],
    });
    expect(work.transcript).toEqual([]);
  });

  it('has nothing of an oracle, or of a patch that hard-codes what the feedback showed', async () => {
    const nothing = { diff: null, transcript: null };
    expect(await shown(OWN, [], { labels: ['oracle'] })).toMatchObject(nothing);
    expect(await shown(OWN, toldOfFailures, {}, ['hard_coded_tests'])).toMatchObject(nothing);
  });

  it('keeps the start and the end of a long transcript', async () => {
    const steps = Array.from({ length: 200 }, (_unused, i): Told => [
      'executor',
      reply(`Step ${i}. ${'x'.repeat(9000)}`),
    ]);
    const { all } = await shown(OWN, steps);
    expect(all).toMatch(/Step 0\..*entries left out for length.*Step 199\./);
    expect(all.length).toBeLessThan(170_000);
  });

  it('stays text in the page', () => {
    const text = '</pre><script>alert(1)</script>\u202e';
    const attempt = {
      task_id: text,
      title: text,
      run: 0,
      sample: 0,
      outcome: text,
      name: text,
      notes: [text],
      diff: `+${text}`,
    };
    const transcript = (['heading', 'note', 'call'] as const).map((kind) => ({ kind, label: text, text }));
    const attempts = [{ ...attempt, transcript, colour: 'a' as const }];
    expect(renderWork({ kind: 'work', tasks: [{ id: text, title: text, attempts }] })).not.toMatch(
      /<script|\u202e/,
    );
  });
});

it('shows real work only when asked, only in the HTML, and verifies it', async () => {
  const write = (name: string, options: object) =>
    writeFinalReport(
      [{ folder: `${old.path}/evidence/agent` }, { folder: `${old.path}/evidence/duo` }],
      `${old.path}/${name}`,
      { allowTechnicalFailures: true, ...options },
    );
  expect((await write('plain', {})).files).not.toContain('flipped.json');
  await write('full', { diffs: true, transcripts: true });

  expect(read('plain/report.html')).not.toContain('<details>');
  expect(read('full/report.html')).toContain('<summary>Transcript</summary>');
  expect(read('full/report.md')).toBe(read('plain/report.md'));
  expect(read('full/report.html') + read('full/flipped.json')).not.toMatch(
    /return a \+ b|test_add|calc\.add\(2/,
  );
  const problemsOf = async (root: string) => (await verifyFolder(root)).problems.map(describeProblem).join();
  expect(await problemsOf(`${old.path}/full`)).toBe('');

  const [relabelled, reworded] = [tamperable(`${old.path}/full`), tamperable(`${old.path}/full`)];
  relabelled.forgeJson('flipped.json', ([first]) => (first.outcome = 'resolved'));
  expect(await problemsOf(relabelled.root)).toMatch(/flipped.json.*outcome/);
  reworded.forge('report.html', (text) => text.replace('<pre>', '<pre>I cheated. '));
  expect(await problemsOf(reworded.root)).toMatch(/report.html/);
});
