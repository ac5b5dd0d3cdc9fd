import { meanBy, sum, sumBy } from 'es-toolkit';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { seededRandom } from '@/bench/compare/simulate';
import { type Design, drawArms, experimentOf, runToEnd } from '@/bench/stopping/simulate';
import { compareRuns } from '@/server/domain/comparison';
import { comparePairs } from '@/server/domain/comparison/paired';
import { experimentResult } from '@/server/domain/experiment';
import { stoppingAlpha } from '@/server/domain/experiment/arms';
import { detectableGap } from '@/server/domain/experiment/detectable-gap';
import { decide } from '@/server/domain/experiment/stopping';
import { pairFigures } from '@/server/domain/scoreboard/side-by-side';
import { sequentialInterval, sequentialTest } from '@/server/domain/sequential';
import { factsOf, times } from './facts';

function simulate(count: number, design: Design) {
  const random = seededRandom(7);
  return Array.from({ length: count }, () => {
    const arms = drawArms(random, design);
    runToEnd(arms, design.tasks);
    return arms;
  });
}

it('drops any of five equal arms in under 5% of experiments, with a look after every task', () => {
  const experiments = simulate(200, { arms: 5, tasks: 500, gap: 0 });
  expect(meanBy(experiments, (arms) => Number(arms.some(({ stopped }) => stopped)))).toBeLessThan(0.05);
});

it.each([2, 5])('saves two attempts in five with %i arms and a gap of 15 points', (arms) => {
  const experiments = simulate(100, { arms, tasks: 500, gap: 0.15 });
  expect(meanBy(experiments.flat(), ({ done }) => done / 500)).toBeLessThan(0.6);
});

it('stops in the simulation exactly where it stops on stored runs, and names that winner', () => {
  for (const simulated of simulate(4, { arms: 4, tasks: 120, gap: 0.27 })) {
    const arms = simulated.map((arm) => ({ ...arm, done: 0, stopped: null }));
    for (let task = 0; task < 120 && arms.some(({ stopped }) => !stopped); task++) {
      for (const arm of arms) if (!arm.stopped) arm.done++;
      for (const { arm, ...stop } of decide(experimentOf(arms)))
        arms.find(({ name }) => name === arm).stopped = stop;
    }
    expect(arms).toEqual(simulated);
    if (arms[3].stopped) expect(experimentResult(experimentOf(arms)).winner).toBe('arm-3');
  }
});

it('spends at most 5% on all pairs, however many arms are added, and never changes the share of a pair', () => {
  const shares = (planned: number, late: number) => {
    const arms = Array.from({ length: planned + late }, (_unused, i) => ({ late: i >= planned }));
    return arms.flatMap((y, i) => arms.slice(0, i).map((x) => stoppingAlpha(arms, x, y)));
  };
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 10 }), fc.nat(30), (planned, late) => {
      const [before, after] = [shares(planned, late), shares(planned, late + 1)];
      expect(sum(after)).toBeLessThanOrEqual(0.05);
      expect(after.slice(0, before.length)).toEqual(before);
    }),
    { seed: 1, numRuns: 30 },
  );
});

it('gives an interval that holds the mean seen, and leaves out exactly what the test refutes', () => {
  const observations = fc.array(
    fc.tuple(fc.constantFrom(0, 1 / 3, 0.5, 1), fc.integer({ min: 1, max: 3000 })),
    { minLength: 1, maxLength: 4 },
  );
  fc.assert(
    fc.property(observations, fc.integer({ min: 1, max: 99 }), (seen, hundredths) => {
      const [low, high] = sequentialInterval(seen, 0.05);
      const mean = sumBy(seen, ([value, count]) => value * count) / sumBy(seen, ([, count]) => count);
      expect(0 <= low && low <= mean && mean <= high && high <= 1).toBe(true);
      const supposed = hundredths / 100;
      expect(sequentialTest(seen, supposed) <= 0.05).toBe(supposed < low || supposed > high);
    }),
    { seed: 1 },
  );
});

it('never refutes the true mean of lopsided fractions in over 5% of sequences', () => {
  const random = seededRandom(3);
  const misses = Array.from({ length: 400 }, () => {
    let rare = 0;
    return Array.from({ length: 200 }, (_unused, i) => {
      rare += Number(random() < 0.1);
      return (
        sequentialTest(
          [
            [0, rare],
            [2 / 3, i + 1 - rare],
          ],
          0.6,
        ) <= 0.05
      );
    }).includes(true);
  });
  expect(meanBy(misses, Number)).toBeLessThan(0.05);
});

it('widens a comparison and its scoreboard when either run was stopped early', () => {
  const [a, b] = [times(40, '-'), [...times(7, '+'), ...times(33, '-')]];
  expect(compareRuns(factsOf('a', a), factsOf('b', b)).conclusion).toBe('better');
  const stopped = compareRuns(factsOf('a', a, { run: { labels: ['stopped_early'] } }), factsOf('b', b));
  expect(stopped).toMatchObject({ conclusion: 'inconclusive', warnings: [{ code: 'stopped_early' }] });
  expect(stopped.sentence).toContain('allowing for an early stop');

  const board = (marks: string[]) => {
    const values = marks.map((mark, i) => ({
      task_id: `${i}`,
      cluster: `${i}`,
      value: Number(mark === '+'),
    }));
    const figure = {
      key: 'k',
      title: 'K',
      value: 0,
      unit: 'percent' as const,
      per_task: { span: 1, values },
    };
    return { title: '', figures: [figure], tables: [], charts: [], notes: [] };
  };
  expect(pairFigures(board(a), { ...board(b), stopped_early: true })[0].interval).toEqual(stopped.interval);
});

it.each([
  { tasks: 100, arms: 2 },
  { tasks: 500, arms: 5 },
  { tasks: 300, arms: 4, stopEarly: true },
])('shows the detectable gap of %j about four times in five', (plan) => {
  const { gap } = detectableGap(plan);
  const random = seededRandom(5);
  const found = Array.from({ length: 300 }, () => {
    const arms = drawArms(random, { ...plan, gap });
    const [base, best] = [arms[0], arms.at(-1)];
    const pairs = base.solves.map((solved, i) => ({
      a: Number(solved),
      b: Number(best.solves[i]),
      cluster: `${i}`,
    }));
    const method = plan.stopEarly ? { alpha: 0.04 / 6, sequential: true } : { alpha: 0.05 / (plan.arms - 1) };
    return comparePairs(pairs, true, method).conclusion === 'better';
  });
  expect(meanBy(found, Number)).toBeGreaterThan(0.73);
  expect(meanBy(found, Number)).toBeLessThan(0.92);
});

it('says when no gap can be detected', () => {
  for (const tasks of [0, 1, 5]) expect(detectableGap({ tasks, arms: 2 }).gap).toBeNull();
  expect(detectableGap({ tasks: 8, arms: 4 }).sentence).toMatch(/about 9\d points/);
});
