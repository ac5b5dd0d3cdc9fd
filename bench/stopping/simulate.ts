import type { Experiment } from '@/server/domain/experiment';
import { stoppingAlpha } from '@/server/domain/experiment/arms';
import { type Standing, stopsAmong } from '@/server/domain/experiment/stopping';
import type { RunFacts } from '@/server/domain/run-facts';
import { sequentialTest } from '@/server/domain/sequential';

export interface Design {
  arms: number;
  tasks: number;
  /** The last arm's true lead over each of the others, which are equal. The first is the baseline. */
  gap: number;
}

/** On this share of tasks each arm's result is its own, so 30% flip between any two. On the rest, all agree. */
const OPEN = 0.6;

export const leadOf = ({ arms, gap }: Design, arm: number): number => (arm === arms - 1 ? gap : 0);
export const trueRate = (design: Design, arm: number): number => 0.5 + leadOf(design, arm);

export interface SimulatedArm extends Standing {
  /** For every task, whether the arm solves it or would have. */
  solves: boolean[];
}

export function drawArms(random: () => number, design: Design): SimulatedArm[] {
  const shared = Array.from({ length: design.tasks }, () => (random() < OPEN ? null : random() < 0.5));
  return Array.from({ length: design.arms }, (_unused, i) => ({
    name: `arm-${i}`,
    isBaseline: i === 0,
    contends: true,
    stopped: null,
    done: 0,
    solves: shared.map((result) => result ?? random() < 0.5 + leadOf(design, i) / OPEN),
  }));
}

/**
 * Advances the arms with a look after every task. It is `decide` on running counts, in place of
 * reading every run again. A test holds the two against each other.
 */
export function runToEnd(arms: SimulatedArm[], tasks: number): void {
  const planned = arms.map((arm) => ({ arm, late: false }));
  const pairs = planned.flatMap((x, i) =>
    planned.slice(i + 1).map((y) => ({
      x: x.arm,
      y: y.arm,
      alpha: stoppingAlpha(planned, x, y),
      ups: 0,
      downs: 0,
      isShown: false,
    })),
  );
  const beats = (better: string, worse: string) =>
    pairs.some(
      ({ x, y, ups, downs, isShown }) =>
        isShown &&
        (ups > downs ? y.name === better && x.name === worse : x.name === better && y.name === worse),
    );

  for (let task = 0; task < tasks && arms.some(({ stopped }) => !stopped); task++) {
    for (const arm of arms) if (!arm.stopped) arm.done++;
    for (const pair of pairs) {
      if (pair.x.stopped || pair.y.stopped || pair.x.solves[task] === pair.y.solves[task]) continue;
      pair[pair.y.solves[task] ? 'ups' : 'downs']++;
      pair.isShown =
        sequentialTest(
          [
            [1, pair.ups],
            [0, pair.downs],
          ],
          0.5,
        ) <= pair.alpha;
    }
    if (task === tasks - 1 || !pairs.some(({ isShown }) => isShown)) continue;
    for (const { arm: name, ...stop } of stopsAmong(arms, beats))
      for (const arm of arms) if (arm.name === name) arm.stopped = stop;
  }
}

function factsOf({ name, solves, done, stopped }: SimulatedArm): RunFacts {
  const tasks = solves.map((solved, i): RunFacts['tasks'][number] => ({
    index: i + 1,
    task_id: String(i),
    task_hash: '',
    title: '',
    labels: {},
    attempts: [
      {
        id: i,
        sample: 0,
        status: i < done ? 'finished' : 'cancelled',
        verdict: i < done ? (solved ? 'resolved' : 'unresolved') : null,
        reason: null,
        flags: [],
        scores: null,
        cost: null,
        tokens: 0,
        image_id: null,
        turns: [],
        duo: null,
      },
    ],
  }));
  return {
    run: {
      id: name,
      kind: 'run',
      title: name,
      status: 'finished',
      labels: stopped ? ['stopped_early'] : [],
      config: {},
      left_out: [],
      created_at: '',
      finished_at: null,
    },
    dataset: { name: '', format: '', content_hash: '' },
    tasks,
  };
}

/** The arms as the product would have stored them. */
export const experimentOf = (arms: readonly SimulatedArm[]): Experiment => ({
  baseline: 'arm-0',
  stopEarly: true,
  taskOrder: arms[0]?.solves.map((_solved, i) => String(i)) ?? [],
  arms: arms.map((arm) => ({ name: arm.name, stopped: arm.stopped, facts: factsOf(arm) })),
});
