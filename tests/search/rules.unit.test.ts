import fc from 'fast-check';
import { expect, it } from 'vitest';
import { excerptOf, FirstHits, queryOf } from '@/server/domain/search/hits';
import { fold, keysOf, keysToFind } from '@/server/domain/search/keys';
import {
  LONGEST_QUERY,
  PASSAGE_LENGTH,
  passagesOf,
  textOfPatch,
  textsOfEvent,
} from '@/server/domain/search/passages';

const ABOUT = { attemptId: 1, source: 'event', sourceId: 1, kind: 'output' } as const;

function isNamed(text: string, query: string): boolean {
  const held = new Set(keysOf(fold(text)));
  const { needs, keys } = keysToFind(fold(query));
  return keys.length > 0 && keys[needs === 'all' ? 'every' : 'some']((key) => held.has(key));
}

function excerptsIn(text: string, query: string) {
  const first = new FirstHits(query, 10);
  first.offer([...passagesOf(ABOUT, text)].reverse());
  return first.all.map((hit) => excerptOf(hit, query.length));
}

it('the index names a text for every part of it, in any script', () => {
  const letter = fc.constantFrom(...'aAbZ09 _(\n%ÉéßΣσςİıЖж日本😀');
  const text = (minLength: number) => fc.string({ unit: letter, minLength, maxLength: minLength + 9 });
  fc.assert(
    fc.property(text(0), text(1), text(0), (before, part, after) => isNamed(before + part + after, part)),
    { seed: 1, numRuns: 500 },
  );
});

it('the index tells apart words that are not neighbours, and short text that is absent', () => {
  const text = 'import sys; assert self.ok';
  expect(['IMPORT SYS', 'import self', 'sel', 'sez', 'k', 'q'].map((query) => isNamed(text, query))).toEqual([
    true,
    false,
    true,
    false,
    true,
    false,
  ]);
});

it('no character changes its length when it is folded', () => {
  const all = Array.from({ length: 0x20000 }, (_, code) => String.fromCodePoint(code));
  expect(all.filter((character) => fold(character).length !== character.length)).toEqual([]);
  expect(excerptsIn('İİ ΟΔΟΣΑ', 'οδος')).toEqual([{ before: 'İİ ', match: 'ΟΔΟΣ', after: 'Α', line: 1 }]);
});

it.each([1, 100, LONGEST_QUERY - 1, LONGEST_QUERY])(
  'the longest query is found once, with its line, %i characters before a long text is cut',
  (early) => {
    const query = 'q'.repeat(LONGEST_QUERY);
    const lines = 2 * PASSAGE_LENGTH - early;
    expect(excerptsIn(`${'\n'.repeat(lines)}${query}\n`, query)).toMatchObject([
      { match: query, line: lines + 1 },
    ]);
  },
);

it('a phrase is found across colours, and its excerpt cannot drive a terminal', () => {
  expect(excerptsIn('ok\r\n\x07\x1b[31mFAILED\x1b[0m test_a \u202e\r\nnext', 'failed test')).toEqual([
    { before: '␇', match: 'FAILED test', after: '_a \uFFFD', line: 2 },
  ]);
});

it("any agent's command is found as it was run, not as JSON escapes it", () => {
  const commandOf = (given: string) =>
    textsOfEvent({ type: 'reply', message: { toolCalls: [{ name: 'shell', arguments: given }] } }).command;
  expect(commandOf('{"command":"echo \\"caf\\u00e9\\""}')).toBe('shell\necho "café"');
  expect(commandOf('{"command":["git","log","-p"]}')).toContain('git log -p');
  expect(commandOf('await tools.exec_command({cmd: "echo \\"a\\""})')).toContain('echo "a"');
  expect(commandOf('{"edits":[{"new":"x = 1"}]}')).toBe('shell\nx = 1');
  expect(commandOf('{"cut off')).toBe('shell\n{"cut off');
  expect(commandOf(`{"a":${'['.repeat(20_000)}"deep"${']'.repeat(20_000)}}`)).toBe('shell\ndeep');
});

it('an imported event of any shape gives text or nothing', () => {
  const type = fc.constantFrom('message', 'reply', 'tool_result', 'public_tests', 'note', 'other');
  const message = fc.oneof(fc.jsonValue(), fc.record({ toolCalls: fc.jsonValue(), text: fc.jsonValue() }));
  fc.assert(
    fc.property(fc.record({ type, text: fc.jsonValue(), message }), (event) =>
      Object.values(textsOfEvent(event)).every((text) => typeof text === 'string'),
    ),
    { seed: 1 },
  );
});

it("a binary file's name is searched, and its encoded contents are not", () => {
  const patch = 'diff --git a/x b/x\nGIT binary patch\nliteral 3\nKcmZQz\n\ndiff --git a/y b/y\n+kept\n';
  expect(textOfPatch(Buffer.from(patch))).toBe('diff --git a/x b/x\ndiff --git a/y b/y\n+kept\n');
});

it('empty and overlong text is refused', () => {
  expect(() => queryOf(' \n')).toThrow('Give some text');
  expect(() => queryOf('x'.repeat(LONGEST_QUERY + 1))).toThrow('at most 200 characters');
});
