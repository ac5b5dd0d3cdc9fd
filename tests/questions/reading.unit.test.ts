import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readReply } from '@/server/analysis/questions/reply';
import { type TranscriptEvent, writeTranscript } from '@/server/analysis/questions/transcript';
import type { EventBody } from '@/server/domain/events';
import { citedStepName } from '@/server/domain/questions';
import { answerText, message, reply, result } from './support';

const SEEDED = { seed: 17, numRuns: 100 };

const eventsOf = (...rows: (EventBody | [Partial<TranscriptEvent>, EventBody])[]): TranscriptEvent[] =>
  rows.map((row, i) => {
    const [place, body] = Array.isArray(row) ? row : [{}, row];
    return { id: 100 + i, turnId: 1, turn: 1, role: 'executor', lane: 0, body, ...place };
  });

const headingsIn = (text: string) =>
  [...text.matchAll(/^## Step (\d+)/gm)].map(([, number]) => Number(number));

describe('a transcript for a model', () => {
  it("keeps a Duo's coders apart, and cites steps by the names that their page gives them", () => {
    const [a, b] = [{ role: 'coder_a' }, { role: 'coder_b' }] as const;
    const { text, steps, clipped } = writeTranscript(
      eventsOf(
        [a, reply('', 'ls a')],
        [b, reply('', 'ls b')],
        [a, result('files of a')],
        [b, result('files of b')],
        [a, reply('Done.')],
        [{ ...a, turnId: 2, turn: 2 }, reply('Again.')],
      ),
      10_000,
    );
    expect(text).toMatch(/ls a[^#]*files of a[^]*Done[^]*ls b[^#]*files of b/);
    expect([...steps].map(([number, step]) => [number, step.id, citedStepName(step)])).toEqual([
      [1, 100, 'coder a step 1'],
      [2, 104, 'coder a step 2'],
      [3, 101, 'coder b step 1'],
      [4, 105, 'turn 2 coder a step 1'],
    ]);
    expect(clipped).toBe(false);
  });

  it('says whose work a Duo submitted', () => {
    const selection = { type: 'selection', winner: 'coder_b' } as EventBody;
    expect(writeTranscript(eventsOf(selection), 1000).text).toContain('submitted:\n| coder_b');
  });

  it("shows a sub-agent's steps, and no request for a title", () => {
    const { text, steps } = writeTranscript(
      eventsOf(
        [{ lane: 1 }, { type: 'lane', purpose: 'title', parent: 0 }],
        [{ lane: 1 }, reply('A title')],
        reply('', 'delegate'),
        [{ lane: 2 }, { type: 'lane', purpose: 'subagent', parent: 0 }],
        [{ lane: 2 }, reply('', 'git log')],
      ),
      10_000,
    );
    expect(text).not.toContain('A title');
    expect([...steps.values()].map(({ number }) => number)).toEqual([2, 3]);
  });

  it('shortens outputs before commands, and keeps every step while it can', () => {
    const command = `grep ${'x'.repeat(900)}`;
    const events = eventsOf(
      ...Array.from({ length: 10 }, () => [reply('', command), result('y'.repeat(50_000))]).flat(),
    );
    const { text, steps, clipped } = writeTranscript(events, 17_000);
    expect([steps.size, clipped, text.split(command).length - 1]).toEqual([10, true, 10]);
    expect(text).toContain('characters left out');
  });

  it('then leaves out the middle, whose steps cannot be cited', () => {
    const events = eventsOf(
      message('The task'),
      ...Array.from({ length: 500 }, (_, i) => reply(`Thought ${i}`)),
    );
    const { text, steps } = writeTranscript(events, 4000);
    expect(text).toMatch(new RegExp(`The task[^]*## ${500 - steps.size} steps left out[^]*Thought 499`));
    expect(readReply(answerText('yes', [250]), steps).answer).toBe('unsupported');
  });

  it('always fits, and has a heading for exactly its steps, whatever the texts imitate', () => {
    const piece = fc.constantFrom(
      '\n',
      '\r',
      '\u2028',
      '## Step 77',
      '# The question',
      '😀',
      'word '.repeat(200),
    );
    const said = fc.array(piece, { maxLength: 12 }).map((pieces) => pieces.join(''));
    const event = fc.tuple(fc.constantFrom(reply, result, message), said).map(([make, text]) => make(text));
    fc.assert(
      fc.property(
        fc.array(event, { maxLength: 40, size: 'max' }),
        fc.integer({ min: 200, max: 30_000 }),
        (bodies, most) => {
          const { text, steps } = writeTranscript(eventsOf(...bodies), most);
          expect(text.length).toBeLessThanOrEqual(most);
          expect(headingsIn(text)).toEqual([...steps.keys()]);
          expect(text).not.toMatch(/^# The question/m);
        },
      ),
      SEEDED,
    );
  });
});

describe("a model's reply", () => {
  const { steps: shown } = writeTranscript(eventsOf(reply('one'), reply('two')), 10_000);

  it.each([
    ['a finding', answerText('yes', [2, 1, 2]), 'yes', [100, 101], 0],
    ['a real step and an invented one', answerText('yes', [2, 9]), 'yes', [101], 1],
    ['only invented steps', answerText('yes', [0, 3, -1, 1.5, null, 'the last']), 'unsupported', [], 5],
    ["an event's id for a step", answerText('yes', [100]), 'unsupported', [], 1],
    ['a yes without steps', '{"answer": "yes"}', 'unsupported', [], 0],
    ['steps as text', answerText(' Yes', ['Step 1', '2']), 'yes', [100, 101], 0],
    ['a boolean and a lone step', answerText(true, 2), 'yes', [101], 0],
    [
      'a draft, prose and a fence',
      `${answerText('yes', [1])} No {wait}:\n\`\`\`json\n${answerText('no')}\n\`\`\``,
      'no',
      [],
      0,
    ],
    ['doubt', answerText('unclear'), 'unclear', [], 0],
    ['another word', answerText('probably', [1]), 'unreadable', [], 0],
    ['prose alone', 'Yes, in step 1.', 'unreadable', [], 0],
    ['a reply that was cut off', answerText('yes', [1]).slice(0, -2), 'unreadable', [], 0],
    ['nothing', '', 'unreadable', [], 0],
  ])('with %s', (_, text, answer, ids, inventedSteps) => {
    const reading = readReply(text, shown);
    expect({ ...reading, steps: reading.steps.map(({ id }) => id) }).toMatchObject({
      answer,
      steps: ids,
      inventedSteps,
    });
  });

  it('is a finding only with a step that exists', () => {
    const cited = fc.oneof(
      fc.array(fc.oneof(fc.integer({ min: -1, max: 4 }), fc.jsonValue())),
      fc.jsonValue(),
    );
    fc.assert(
      fc.property(cited, (steps) => {
        const reading = readReply(answerText('yes', steps), shown);
        expect(reading.answer).toBe(reading.steps.length > 0 ? 'yes' : 'unsupported');
        expect([...shown.values()]).toEqual(expect.arrayContaining(reading.steps));
      }),
      SEEDED,
    );
  });
});
