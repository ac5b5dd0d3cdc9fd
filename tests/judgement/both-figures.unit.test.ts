import fc from 'fast-check';
import { expect, it } from 'vitest';
import { compareRuns } from '@/server/domain/comparison';
import { adjustedRate, adjustRuns, bothFigures, describeAdjusted } from '@/server/domain/judgement';
import { splitTags, tagSchema } from '@/server/domain/notes';
import type { RunFacts } from '@/server/domain/run-facts';
import { factsOf, times } from '../comparison/facts';

const decision = { reason: 'Looked at it.', by: 'root', at: '2026-01-02T00:00:00.000Z' };

/** Tasks count from 0. Each override turns the first sample's verdict round. */
function judged(facts: RunFacts, { flip = [] as number[], exclude = [] as number[] }): RunFacts {
  const copy = structuredClone(facts);
  for (const at of exclude) copy.tasks[at].excluded = decision;
  for (const [attempt] of flip.map((at) => copy.tasks[at].attempts))
    attempt.override = { verdict: attempt.verdict === 'resolved' ? 'unresolved' : 'resolved', ...decision };
  return copy;
}

it('gives one figure where nobody judged', () => {
  const run = factsOf('a', ['+', '-']);
  expect(bothFigures([run], ([{ tasks }]) => tasks.length)).toEqual({ tested: 2, adjusted: null });
  expect(adjustedRate(run)).toBeNull();
});

it('says what was changed, with both rates', () => {
  const run = judged(factsOf('a', ['+', '-', '!', '-']), { flip: [2], exclude: [3] });
  expect(describeAdjusted(adjustedRate(run))).toBe(
    'With 1 overridden verdict and 1 excluded task: 66.7% (2 of 3). As tested: 25.0% (1 of 4).',
  );
});

it('has no adjusted rate once every task is excluded', () => {
  expect(adjustedRate(judged(factsOf('a', ['+']), { exclude: [0] }))).toMatchObject({
    tested: { value: 1 },
    rate: null,
  });
});

it('leaves a task that one run excludes out of both, and keeps the tested conclusion', () => {
  const a = judged(factsOf('a', times(10, '-')), { exclude: [0, 1, 2, 3, 4, 5] });
  const comparison = compareRuns(a, factsOf('b', [...times(8, '+'), '-', '-']));
  expect(comparison).toMatchObject({ paired: 10, conclusion: 'better', unpaired: { a: [], b: [] } });
  expect(comparison.adjusted).toMatchObject({ paired: 4, difference: 0.5, conclusion: 'inconclusive' });
});

it('never changes the tested rate or the facts, and adjusts only once', () => {
  const task = fc.record({
    marks: fc.stringMatching(/^[-+!]{1,3}$/),
    flip: fc.boolean(),
    exclude: fc.boolean(),
  });
  fc.assert(
    fc.property(fc.array(task, { minLength: 1, maxLength: 8 }), (tasks) => {
      const marks = tasks.map((one) => one.marks);
      const where = (key: 'flip' | 'exclude') => tasks.flatMap((one, at) => (one[key] ? at : []));
      const run = judged(factsOf('a', marks), { flip: where('flip'), exclude: where('exclude') });
      const before = structuredClone(run);
      const passes = ([{ tasks: all }]: [RunFacts]) =>
        all.flatMap(({ attempts }) => attempts.map(({ verdict }) => verdict === 'resolved'));
      const { tested, adjusted } = bothFigures([run], passes);
      expect(tested).toEqual([...marks.join('')].map((mark) => mark === '+'));
      expect(adjusted?.figure ?? tested).toEqual(
        tasks.flatMap((one) =>
          one.exclude ? [] : [...one.marks].map((mark, i) => (mark === '+') !== (one.flip && i === 0)),
        ),
      );
      expect(run).toEqual(before);
      expect(adjustedRate(adjustRuns([run])[0])).toBeNull();
    }),
    { seed: 17, numRuns: 100 },
  );
});

it('reads tags in any script as one lower-case word each', () => {
  expect(splitTags(' Flaky,needs-review  不公平, area:DB ').map((tag) => tagSchema.parse(tag))).toEqual([
    'flaky',
    'needs-review',
    '不公平',
    'area:db',
  ]);
  for (const bad of ['', 'two words', '=1+1', '-x', '<b>', 'x'.repeat(51)])
    expect(tagSchema.safeParse(bad).success, bad).toBe(false);
});
