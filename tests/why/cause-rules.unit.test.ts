import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { claimIn } from '@/server/analysis/causes/claims';
import { runsTests } from '@/server/analysis/causes/commands';
import type { TranscriptRow } from '@/server/analysis/causes/conduct';
import { type AttemptRecords, diagnose } from '@/server/analysis/causes/rules';
import { CAUSES } from '@/server/domain/causes';
import type { EventBody, Role } from '@/server/domain/events';
import { AGENT_NAMES, call, realAgent } from '../external/real-agents';
import type { ScriptedReply } from '../support/model-server';

const patchOf = (...files: string[]) =>
  Buffer.from(
    files.map((f) => `diff --git a/${f} b/${f}\n--- a/${f}\n+++ b/${f}\n@@ -1 +1 @@\n--- a\n+b\n`).join(''),
  );
const bash = (command: string) => call('bash', { command });

type Said = ScriptedReply & { result?: string; role?: Role };

/** Each reply, followed by its calls' results, or by the agent's answer where it has no calls. */
function transcriptOf(...replies: Said[]): TranscriptRow[] {
  const rows = replies.flatMap(({ text = '', calls = [], result = 'ok', role = 'executor' }, step) => {
    const toolCalls = calls.map(({ name, arguments: given }, i) => ({
      id: `${step}.${i}`,
      name,
      arguments: typeof given === 'string' ? given : JSON.stringify(given),
    }));
    const results = toolCalls.map(({ id, name }) => ({
      type: 'tool_result',
      callId: id,
      name,
      text: result,
    }));
    const answers = results.length > 0 ? results : [{ type: 'message', author: 'user', text: result }];
    return [{ type: 'reply', message: { text, toolCalls } }, ...answers].map((body) => ({
      role,
      body: body as EventBody,
    }));
  });
  return rows.map((row, i) => ({ ...row, id: i + 1, turnId: 1 }));
}

const TESTED = bash('pytest -q');
const buckets = (given = {}) => ({
  fail_to_pass: 0,
  fail_to_fail: 1,
  pass_to_pass: 3,
  pass_to_fail: 0,
  ...given,
});
const attempt = (given: Partial<AttemptRecords> = {}): AttemptRecords => ({
  failed: true,
  reason: 'tests_failed',
  explanation: 'The patch fails.',
  stopReason: 'finished',
  task: { workdir: '/repo' },
  candidate: patchOf('shop/cart.py'),
  reference: patchOf('shop/cart.py', 'CHANGELOG.md', 'tests/test_cart.py'),
  buckets: buckets(),
  reportedBroken: 0,
  transcript: transcriptOf(TESTED),
  authors: new Map([[1, 'executor']]),
  ...given,
});
const causesOf = (given: Partial<AttemptRecords>) =>
  diagnose(attempt(given)).findings.map(({ cause }) => cause);
const ELSEWHERE = { candidate: patchOf('shop/tax.py') };
const times = <T>(count: number, one: T) => Array.from({ length: count }, () => one);

it.each<[string, Partial<AttemptRecords>, string[]]>([
  ['a resolved attempt', { failed: false }, []],
  ['a wrong change to the right file', {}, ['right_place']],
  ['the same without a test', { transcript: transcriptOf(bash('ls')) }, ['never_tested', 'right_place']],
  ['an empty patch', { candidate: Buffer.from(''), reason: 'empty_patch' }, ['no_change', 'never_opened']],
  [
    'an empty patch, whose tests never ran',
    {
      candidate: Buffer.from(''),
      reason: 'empty_patch',
      transcript: [],
      buckets: buckets({ pass_to_fail: 3 }),
      reportedBroken: 3,
    },
    ['no_change'],
  ],
  ['a change to another file', ELSEWHERE, ['never_opened']],
  [
    'a change to only the release notes and tests',
    { candidate: patchOf('CHANGELOG.md', 'tests/test_cart.py') },
    ['never_opened'],
  ],
  [
    'another file, after reading the right one',
    { ...ELSEWHERE, transcript: transcriptOf(bash('cat shop/cart.py'), TESTED) },
    ['changed_elsewhere'],
  ],
  ['another file, without a transcript', { ...ELSEWHERE, transcript: [] }, ['changed_elsewhere']],
  [
    'a reference that only adds a file',
    { ...ELSEWHERE, reference: Buffer.from('--- /dev/null\n+++ b/shop/new.py\n@@ -0,0 +1 @@\n+b\n') },
    ['changed_elsewhere'],
  ],
  [
    'a fix in another file that breaks a test',
    { ...ELSEWHERE, buckets: buckets({ fail_to_pass: 1, fail_to_fail: 0, pass_to_fail: 1 }) },
    ['broke_tests'],
  ],
  [
    'no fix, and a broken test',
    { buckets: buckets({ pass_to_fail: 1 }), reportedBroken: 1 },
    ['broke_tests', 'right_place'],
  ],
  [
    'hidden tests that cannot load without the fix',
    { buckets: buckets({ pass_to_fail: 3 }) },
    ['right_place'],
  ],
  ['a limit', { stopReason: 'cost_limit' }, ['hit_limit', 'right_place']],
  ['a crash', { stopReason: 'agent_failed' }, ['agent_error', 'right_place']],
  [
    'a loop that runs into a limit',
    { stopReason: 'step_limit', transcript: transcriptOf(...times(5, TESTED)) },
    ['looped', 'hit_limit', 'right_place'],
  ],
  [
    'a loop that it got out of',
    { transcript: transcriptOf(...times(5, TESTED), bash('ls')) },
    ['right_place'],
  ],
  [
    'one call with new results',
    { transcript: transcriptOf(...[1, 2, 3, 4, 5].map((n) => ({ ...TESTED, result: `${n} failed` }))) },
    ['right_place'],
  ],
  [
    'waiting for a process',
    { transcript: transcriptOf(TESTED, ...times(6, call('write_stdin', { session_id: 1 }))) },
    ['right_place'],
  ],
  ['a patch that does not apply', { reason: 'patch_does_not_apply', transcript: [] }, ['patch_rejected']],
  ['a task without a reference', { reference: null }, ['unknown']],
  ['an imported log without its patch', { candidate: null, transcript: [], stopReason: null }, ['unknown']],
  [
    "a chat model's wrong function",
    {
      task: { workdir: '/w', answer: 'code' },
      candidate: Buffer.from('x = 1\n'),
      reference: null,
      transcript: transcriptOf({ text: 'x = 1' }),
    },
    ['right_place'],
  ],
  [
    'a conversation',
    {
      task: { workdir: '/w', answer: 'conversation' },
      reference: null,
      transcript: transcriptOf(call('book', {})),
    },
    ['unknown'],
  ],
])('sorts %s', (_, given, causes) => {
  expect(causesOf(given)).toEqual(causes);
});

it.each<[string, Partial<AttemptRecords>, string[]]>([
  ['everything', ELSEWHERE, []],
  ['no reference', { reference: null }, ['never_opened', 'right_place']],
  ['no transcript', { ...ELSEWHERE, transcript: [] }, ['looped', 'never_opened', 'never_tested']],
])('says what it cannot tell of an attempt with %s', (_, given, causes) => {
  expect(diagnose(attempt(given)).undecided).toEqual(causes);
});

describe('opening a file', () => {
  const opens = (...replies: Said[]) =>
    !causesOf({ ...ELSEWHERE, transcript: transcriptOf(...replies) }).includes('never_opened');

  it.each<[Said[], boolean]>([
    [[bash("nl -ba /repo/shop/cart.py | sed -n '1,9p'")], true],
    [[bash('cd shop'), bash('grep -n total ./cart.py')], true],
    [[bash('cat shop/*.py')], true],
    [[bash('git show HEAD:shop/cart.py')], true],
    [[bash("python3 - <<E\nprint(open('shop/cart.py').read())\nE")], true],
    [[call('exec_command', { cmd: 'cat cart.py', workdir: '/repo/shop' })], true],
    [[call('read_many_files', { include: ['shop/**/*.py'] })], true],
    [[call('file_editor', { command: 'view', path: '/repo/shop/cart.py' })], true],
    [[call('mcp__code__symbols', { relative_path: 'shop/cart.py' })], true],
    [[{ text: '```bash\ncat shop/cart.py\n```' }, { text: 'Done.' }], true],
    [[{ text: 'Add it.', result: 'shop/cart.py\n```\ncode\n```' }], true],
    [[{ text: 'Add it.', result: 'shop/cart.py:\n│def total\n\nshop/tax.py\n```\ncode\n```' }], false],
    [[bash('ls shop/cart.py; find . -name cart.py')], false],
    [[bash('cat vendor/shop/cart.py cart.py shop/cart.pyc')], false],
    [[{ ...bash('grep -rn total .'), result: 'shop/cart.py:1: total' }], false],
    [[call('TodoWrite', { todos: ['shop/cart.py'] })], false],
  ])('%j: %s', (replies, expected) => {
    expect(opens(...replies)).toBe(expected);
  });
});

it.each(AGENT_NAMES.filter((name) => realAgent(name).shell))("reads %s's own tools", (name) => {
  const agent = realAgent(name);
  const shell = (command: string) => agent.shell!(command);
  const edit = agent.edit({ path: 'shop/tax.py', from: 'a', to: 'b' });
  expect(causesOf({ ...ELSEWHERE, transcript: transcriptOf(...edit) })).toEqual([
    'never_opened',
    'never_tested',
  ]);
  const transcript = transcriptOf(shell('cat shop/cart.py'), ...edit, ...times(5, shell('npm test')));
  expect(causesOf({ ...ELSEWHERE, transcript })).toEqual(['looped', 'changed_elsewhere']);
  expect(diagnose(attempt({ transcript })).tools).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ kind: 'shell', calls: 6 }),
      expect.objectContaining({ kind: 'edit', calls: 1 }),
    ]),
  );
});

it('does not know whether an agent without tools ran tests', () => {
  const transcript = transcriptOf(...realAgent('aider').edit({ path: 'shop/cart.py', from: 'a', to: 'b' }));
  expect(diagnose(attempt({ transcript }))).toMatchObject({
    ranTests: null,
    steps: 2,
    findings: [{ cause: 'right_place' }],
  });
});

it("judges a Duo by the chosen coder, and counts everyone's steps", () => {
  const transcript = transcriptOf(
    { ...bash('cat shop/cart.py; pytest'), role: 'coder_a' },
    { ...bash('ls'), role: 'coder_b' },
    { text: 'I gave it a try.', role: 'coder_b' },
    { text: 'All tests pass.', role: 'coder_a' },
    { text: 'B fixes the bug.', role: 'adjudicator' },
  );
  expect(diagnose(attempt({ ...ELSEWHERE, transcript, authors: new Map([[1, 'coder_b']]) }))).toMatchObject({
    findings: [{ cause: 'never_opened' }, { cause: 'never_tested' }],
    steps: 5,
    patch: { files: 1, lines: 2 },
    falseClaim: null,
  });
});

it.each([
  'cd /repo && timeout 60 python3 -W ignore -m pytest -x tests 2>&1 | tail',
  'PYTHONPATH=. .venv/bin/pytest',
  './tests/runtests.py admin',
  'python manage.py test shop',
  'python reproduce_issue.py',
  'uv run --frozen pytest',
  'bash -lc "go test ./..."',
  'cargo +nightly nextest run',
  'pnpm --filter web run test:unit',
  'yarn jest src',
  'npx vitest run',
  'node --test',
  './gradlew :core:test',
  'make check',
  'bundle exec rspec',
  'python -c "import calc; assert calc.add(1, 1) == 2"',
  'sh ci.sh --fast',
])('takes %j for a test', (script) => {
  expect(runsTests(script, 'cd /repo && sh ci.sh | tail')).toBe(true);
});

it.each([
  'pip install pytest',
  'python -m pip install pytest',
  'uv add pytest',
  'npm install jest',
  'pytest --version',
  'cargo check',
  'cat tests/test_cart.py; grep -rn assert tests',
  'test -f a && echo "run pytest"',
  "cat >test_a.py <<'E'\npytest\nassert x\nE",
  'python fix_latest.py',
  'python -c "import pytest"',
  'sh other.sh | tail',
])('takes %j for no test', (script) => {
  expect(runsTests(script, 'cd /repo && sh ci.sh | tail')).toBe(false);
});

it.each([
  ['I changed the sum. All 12 tests now pass.', 'All 12 tests now pass.'],
  ['Fixed the rounding, so totals no longer drift.', 'Fixed the rounding, so totals no longer drift.'],
  ['I’ve fixed it. Two tests still fail, which is unrelated.', "I've fixed it."],
  ['The diff looks correct.', 'The diff looks correct.'],
  ['Done.', null],
  ['The tests do not pass.', null],
  ["I haven't checked that the tests pass.", null],
  ['The tests should pass now.', null],
  ['Run it to make sure the tests pass.', null],
  ['I fixed the parser. The total is still failing.', null],
  ['Three tests pass, but I could not fix the rest.', null],
  ['It prints:\n```\nall tests passed\n```', null],
])('finds in %j the claim %j', (text, claim) => {
  expect(claimIn(text)).toBe(claim);
});

it('holds a claim only against an attempt that ended by itself and failed', () => {
  const transcript = transcriptOf(TESTED, call('finish', { message: 'The bug is fixed.' }));
  const claimOf = (given: Partial<AttemptRecords>) => diagnose(attempt({ transcript, ...given })).falseClaim;
  expect(claimOf({})).toEqual({ quote: 'The bug is fixed.', step: { id: 3, turnId: 1, role: 'executor' } });
  expect([claimOf({ failed: false }), claimOf({ stopReason: 'step_limit' })]).toEqual([null, null]);
});

it('gives any failed attempt a main cause, with its causes in order', () => {
  const piece = fc.constantFrom(
    ...'"\'`\\\n *([{;|<',
    'cat ',
    'pytest',
    'sh -c ',
    'shop/cart.py',
    '__proto__',
    '\0',
  );
  const text = fc.string({ unit: piece, maxLength: 12 });
  const said = fc.oneof(
    fc.record({ text }),
    text.map(bash),
    fc.tuple(text, text).map(([name, given]) => call(name, given)),
    fc.tuple(text, text).map(([name, path]) => call(name, { path })),
  );
  fc.assert(
    fc.property(
      fc.array(said, { maxLength: 8 }),
      fc.oneof(text, fc.constant(String(patchOf('a')))),
      (replies, patch) => {
        const causes = causesOf({ transcript: transcriptOf(...replies), candidate: Buffer.from(patch) });
        expect(causes.length).toBeGreaterThan(0);
        expect(causes).toEqual(CAUSES.filter((cause) => causes.includes(cause)));
      },
    ),
    { seed: 17, numRuns: 200 },
  );
});
