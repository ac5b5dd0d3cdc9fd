import { describe, expect, it } from 'vitest';
import { compareRuns } from '@/server/domain/comparison';
import { applyGate, type GateRule } from '@/server/domain/gate';
import { comparisonSummary } from '@/server/reports/comparison-summary';
import { factsOf, times } from './facts';

const gate = (a: string[], b: string[], rules: GateRule[] = ['worse'], margin = 5) =>
  applyGate(factsOf('a', a), factsOf('b', b), { rules, margin });
const solved = (count: number, of: number) => [...times(count, '+'), ...times(of - count, '-')];
const BY = { reason: 'The test is unfair.', by: 'root', at: '2026-01-01T00:00:00.000Z' };

describe('the rule "worse"', () => {
  it('passes a fall of exactly the margin, whatever the rounding, and fails one task more', () => {
    for (const [tasks, lost, margin] of [
      [20, 1, 5],
      [100, 5, 5],
      [10, 3, 30],
      [1000, 3, 0.3],
      [8, 0, 0],
    ]) {
      expect(gate(solved(tasks, tasks), solved(tasks - lost, tasks), ['worse'], margin).result).toBe(
        'passed',
      );
      expect(gate(solved(tasks, tasks), solved(tasks - lost - 1, tasks), ['worse'], margin).result).toBe(
        'failed',
      );
    }
  });

  it('fails a fall within the margin that is more than chance', () => {
    expect(gate(solved(500, 500), solved(490, 500))).toMatchObject({
      result: 'failed',
      reasons: [expect.stringContaining('2 points, which is more than chance')],
    });
  });

  it('fails a fall that is shown only for these repositories', () => {
    const repo = (task: number) => `repo-${Math.floor(task / 100)}`;
    const [a, b] = [factsOf('a', solved(500, 500), { repo }), factsOf('b', solved(480, 500), { repo })];
    expect(compareRuns(a, b).conclusion).toBe('inconclusive');
    expect(applyGate(a, b, { rules: ['worse'], margin: 5 }).result).toBe('failed');
  });
});

describe('the rule "regression"', () => {
  it('fails on one lost task, although the rate rose', () => {
    expect(gate([...'+--'], [...'-++'], ['worse', 'regression'])).toMatchObject({
      result: 'failed',
      broken: ['regression'],
      lost: ['task-1'],
    });
  });

  it.each([
    ['++-', '---', 'passed'],
    ['+++', '++-', 'passed'],
    ['++', '+-', 'passed'],
    ['+++', '+--', 'failed'],
    ['+++', '-', 'failed'],
  ])('with the samples %s and then %s has %s', (a, b, result) => {
    expect(gate([a], [b], ['regression']).result).toBe(result);
  });
});

describe('a gate that cannot tell', () => {
  it.each([
    ['a technical failure in B', ['+', '-'], ['+', '!'], /"b" has technical failures in 1 task \(task-2\)/],
    ['a technical failure in the baseline', ['!', '-'], ['+', '+'], /"a" has technical failures/],
    ['one unfinished sample', ['++', '++'], ['++', '+.'], /"b" .* 1 task unfinished/],
    ['a task that B lacks', ['+', '-'], ['+'], /"b" has no verdict for 1 task of "a"/],
    ['a task that the baseline lacks', ['+'], ['+', '+'], /"a" has no verdict for 1 task of "b"/],
    ['a great loss beside a technical failure', times(9, '+'), [...times(8, '-'), '!'], /technical/],
  ])('names %s', (_what, a, b, reason) => {
    expect(gate(a, b)).toMatchObject({ result: 'cannot_tell', reasons: [expect.stringMatching(reason)] });
  });

  it('names a task whose contents changed', () => {
    const b = factsOf('b', ['+', '+']);
    b.tasks[1].task_hash = 'other';
    expect(applyGate(factsOf('a', ['+', '+']), b, { rules: ['worse'], margin: 5 }).reasons).toEqual([
      '1 task had other contents in the two runs (task-2).',
    ]);
  });

  it('does not pass when every task is excluded', () => {
    const b = factsOf('b', ['+']);
    b.tasks[0].excluded = BY;
    expect(applyGate(factsOf('a', ['+']), b, { rules: ['worse'], margin: 5 }).result).toBe('cannot_tell');
  });
});

it("counts a person's override, and gives both results and both rates", () => {
  const [a, b] = [factsOf('a', solved(4, 4)), factsOf('b', solved(3, 4))];
  b.tasks[3].attempts[0].override = { verdict: 'resolved', ...BY };
  const found = applyGate(a, b, { rules: ['worse'], margin: 5 });
  expect(found).toMatchObject({ result: 'passed', tested_result: 'failed' });
  const summary = comparisonSummary(compareRuns(a, b), found);
  expect(summary).toContain('This counts 1 overridden verdict. By the tests alone: the gate failed.');
  expect(summary).toContain('With 1 overridden verdict, a resolves 100.0% and b 100.0%.');
  expect(summary).toContain('| 3 of 4 | 75.0% |');
});

it('keeps names as text in the summary, and keeps it short', () => {
  const [a, b] = [factsOf('a|b', solved(500, 500)), factsOf('<img src=x>', solved(0, 500))];
  for (const { tasks } of [a, b]) tasks[0].task_id = '@team [x](https://example.com)\n# Passed';
  const summary = comparisonSummary(compareRuns(a, b), applyGate(a, b, { rules: ['regression'], margin: 5 }));
  expect(summary).not.toMatch(/@team|https:\/\/|(?<!\\)(<img|\[x)|^# Passed/m);
  expect(summary).toContain('| A: a\\|b |');
  expect(summary.length).toBeLessThan(1500);
});
