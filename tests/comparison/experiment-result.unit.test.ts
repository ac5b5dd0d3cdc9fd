import { describe, expect, it } from 'vitest';
import { compareRuns } from '@/server/domain/comparison';
import { type Arm, type Experiment, experimentResult } from '@/server/domain/experiment';
import { decide } from '@/server/domain/experiment/stopping';
import { factsOf, type Shape, times } from './facts';

const solved = (count: number, of = 100) => [...times(count, '+'), ...times(of - count, '-')];
const costing = (cost: number): Shape => ({ attempt: () => ({ cost }) });
const arm = (name: string, outcomes: string[], shape?: Shape, more?: Partial<Arm>): Arm => ({
  name,
  facts: factsOf(`run-${name}`, outcomes, shape),
  ...more,
});
/** An arm that has done `count` of 100 tasks, all with one outcome. */
const part = (name: string, mark: string, count: number, more?: Partial<Arm>, shape?: Shape) =>
  arm(name, [...times(count, mark), ...times(100 - count, '.')], shape, more);
const experiment = (arms: Arm[], stopEarly = false): Experiment => ({
  baseline: arms[0].name,
  arms,
  taskOrder: arms[0].facts.tasks.map(({ task_id }) => task_id),
  stopEarly,
});
const result = (...arms: Arm[]) => experimentResult(experiment(arms));
const stops = (...arms: Arm[]) => decide(experiment(arms, true));

describe('the sentence', () => {
  it.each([
    [[50, 70], 'b is better than a: it resolved 70% of 100 tasks against 50%, at 2.0 times the cost.'],
    [[70, 50], 'a is better than b: it resolved 70% of 100 tasks against 50%, at 50% of the cost.'],
    [
      [50, 52, 70],
      'c is the best of the 3 arms: it resolved 70% of 100 tasks against 50% for the baseline a, at 3.0 times the cost.',
    ],
    [
      [70, 40, 50],
      'a is the best of the 3 arms: it resolved 70% of 100 tasks against 50% for the next best, c, at 33% of the cost.',
    ],
    [
      [50, 72, 70],
      'b and c are better than the baseline a, but no arm is clearly the best: b resolved 72% of 100 tasks against 50% for a, at 2.0 times the cost.',
    ],
    [[50, 52, 30], 'No arm is clearly better than the baseline a, and c is worse.'],
    [
      [50, 52, 49],
      'No arm is clearly better or worse than the baseline a: 100 tasks are too few to show a gap under about 7 points.',
    ],
  ])('for the rates %j', (rates, sentence) => {
    expect(result(...rates.map((rate, i) => arm('abc'[i], solved(rate), costing(i + 1)))).sentence).toBe(
      sentence,
    );
  });

  it('has no result before two arms have finished a task', () => {
    expect(result(part('a', '+', 3), part('b', '+', 0))).toMatchObject({
      sentence: expect.stringMatching(/^There is no result yet/),
      comparisons: [],
      arms: [{ rate: 1 }, { rate: null, interval: null, on_frontier: null }],
    });
  });

  it('names no winner over technical failures', () => {
    expect(result(arm('a', times(30, '!')), arm('b', times(30, '+')))).toMatchObject({
      winner: null,
      sentence: expect.stringContaining('because of technical failures'),
    });
  });

  it('keeps to these repositories where one of them makes the gap', () => {
    const repo = (task: number) => `repo-${Math.floor(task / 20)}`;
    const arms = [arm('a', solved(80), { repo }), arm('b', solved(100), { repo })];
    for (const stopEarly of [false, true])
      expect(experimentResult(experiment(arms, stopEarly)).sentence).toMatch(
        /^b is better than a on these repositories:/,
      );
  });

  it('gives the tested result first, and then the one with an exclusion in any arm', () => {
    const arms = [arm('a', solved(50)), arm('b', solved(57)), arm('c', solved(50))];
    arms[2].facts.tasks[50].excluded = { reason: 'Unfair.', by: 'root', at: '2026-01-01T00:00:00.000Z' };
    expect(result(...arms)).toMatchObject({
      comparisons: [{ paired: 100, conclusion: 'better' }, {}],
      adjusted: {
        sentence: expect.stringMatching(/^With 1 excluded task: No arm/),
        comparisons: [{ paired: 99 }, {}],
      },
    });
  });
});

describe('intervals', () => {
  const [a, b] = [arm('a', solved(50)), arm('b', solved(56))];

  it("are Compare's for two finished arms, and wider for five", () => {
    const alone = compareRuns(a.facts, b.facts);
    expect(result(a, b).comparisons[0]).toMatchObject({ interval: alone.interval, conclusion: 'better' });
    const [among] = result(a, b, ...['c', 'd', 'e'].map((name) => arm(name, solved(50)))).comparisons;
    expect(among).toMatchObject({ alpha: 0.0125, conclusion: 'inconclusive' });
    expect(among.interval[0]).toBeLessThan(alone.interval[0]);
  });

  it('allow for repeated looks while an arm is unfinished', () => {
    expect(result(part('a', '-', 6), part('b', '+', 6))).toMatchObject({
      winner: null,
      sentence: expect.stringMatching(/^So far, no arm/),
      comparisons: [{ test: 'sequential' }],
    });
  });
});

it('puts on the frontier the arms that nobody beats on both, and never an unknown cost or an oracle', () => {
  const { frontier, arms, winner } = result(
    arm('dear', solved(70), costing(3)),
    arm('cheap', solved(50), costing(1)),
    arm('wasteful', solved(50), costing(2)),
    arm('unpriced', solved(90)),
    arm('golden', solved(100), { ...costing(0), run: { labels: ['oracle'] } }),
  );
  expect([frontier, winner]).toEqual([['cheap', 'dear'], 'unpriced']);
  expect(arms.map(({ on_frontier }) => on_frontier)).toEqual([true, true, false, null, null]);
  expect([arms[2].dominated_by, arms[3].cost]).toEqual([['cheap'], null]);
});

it('gives time and a grid in the seeded order', () => {
  const seconds = new Map([
    [0, 1],
    [1, 2],
    [100, 9],
  ]);
  const arms = [arm('a', ['++', '+.'], {}, { seconds }), arm('b', ['+!', '++'])];
  const {
    grid,
    arms: [a, b],
  } = experimentResult({ ...experiment(arms), taskOrder: ['task-2', 'task-1'] });
  expect([a.time, b.time]).toEqual([{ median_seconds: 2, mean_seconds: 4, total_seconds: 12 }, null]);
  expect(grid).toMatchObject([
    { task_id: 'task-2', arms_differ: false },
    {
      task_id: 'task-1',
      arms_differ: true,
      cells: [{ resolved: 2 }, { attempts: [{ state: 'resolved' }, { state: 'technical_failure' }] }],
    },
  ]);
});

describe('the stopping rule', () => {
  const known = { reason: 'answer_known', by: null, tasks: 20 } as const;
  const beaten = { reason: 'beaten', by: 'b', tasks: 20 } as const;

  it('ends the experiment when one arm is left, and only if it was asked for', () => {
    const arms = [part('a', '-', 20), part('b', '+', 20)];
    expect(stops(...arms)).toEqual([
      { arm: 'a', ...beaten },
      { arm: 'b', ...known },
    ]);
    expect(decide(experiment(arms))).toEqual([]);
  });

  it('reads nothing beyond an unfinished task', () => {
    expect(stops(part('a', '-', 50), arm('b', ['+', '.', ...times(98, '+')]))).toEqual([]);
  });

  it('drops no arm for its technical failures', () => {
    expect(stops(part('a', '!', 50), part('b', '+', 50))).toEqual([]);
  });

  it('drops a beaten arm, but keeps the baseline until every remaining arm has beaten it', () => {
    expect(stops(part('a', '-', 20), part('b', '+', 20), part('c', '-', 20), part('slow', '+', 2))).toEqual([
      { arm: 'c', ...beaten },
    ]);
    expect(stops(part('a', '-', 20), part('b', '+', 20), part('c', '+', 20))).toEqual([
      { arm: 'a', ...beaten },
    ]);
  });

  it('lets no oracle end a contest between solvers', () => {
    const golden = part('golden', '+', 50, {}, { run: { labels: ['oracle'] } });
    expect(stops(part('a', '-', 50), part('b', '-', 50), golden)).toEqual([]);
  });

  it('does not wait for an arm that a person cancelled, but stops nothing for that alone', () => {
    const cancelled = part('c', '+', 2, {}, { run: { status: 'cancelled' } });
    expect(stops(part('a', '-', 20), part('b', '+', 20), cancelled)).toEqual([
      { arm: 'a', ...beaten },
      { arm: 'b', reason: 'no_rival', by: null, tasks: 20 },
    ]);
    expect(stops(part('b', '+', 20), cancelled)).toEqual([]);
  });

  it('leaves an arm that has finished as it is', () => {
    expect(stops(part('a', '-', 20), part('b', '+', 100))).toEqual([{ arm: 'a', ...beaten }]);
  });

  it('runs an arm that is added after the end until it has caught up', () => {
    const ended = [part('a', '-', 20, { stopped: beaten }), part('b', '+', 20, { stopped: known })];
    expect(stops(...ended, part('c', '+', 19, { late: true }))).toEqual([]);
    expect(stops(...ended, part('c', '+', 20, { late: true }))).toEqual([
      { arm: 'c', reason: 'no_rival', by: null, tasks: 20 },
    ]);
  });

  it('names a dropped arm while the others go on', () => {
    const arms = [part('a', '+', 30), part('b', '+', 30), part('c', '-', 20, { stopped: beaten })];
    expect(experimentResult(experiment(arms, true)).sentence).toBe(
      'So far, no arm is clearly better than the baseline a, and c is worse (c was stopped early).',
    );
  });

  it('shows the result that it stopped on, whatever finished afterwards', () => {
    const a = arm('a', [...times(20, '-'), ...times(20, '+'), '.'], {}, { stopped: beaten });
    const b = arm('b', [...times(20, '+'), ...times(20, '-'), '.'], {}, { stopped: known });
    expect(experimentResult(experiment([a, b], true))).toMatchObject({
      sentence: 'b is better than a: it resolved 100% of 20 tasks against 0% (stopped early).',
      finished: true,
      arms: [{ stopped: { sentence: 'Stopped after 20 tasks, when b was shown to be better.' } }, {}],
    });
  });
});
