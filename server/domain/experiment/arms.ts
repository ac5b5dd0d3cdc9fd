import { pairRuns } from '../comparison';
import type { RunFacts } from '../run-facts';
import { ALPHA } from '../statistics';

/** `beaten`: another arm is shown to be better. `no_rival`: all others were stopped or cancelled, and it has caught up with them. */
export const STOP_REASONS = ['beaten', 'answer_known', 'no_rival'] as const;

export interface Stop {
  reason: (typeof STOP_REASONS)[number];
  /** The arm that beat it. */
  by: string | null;
  /** How many tasks, from the start of the order, the decision rests on. */
  tasks: number;
}

export interface Arm {
  name: string;
  facts: RunFacts;
  /** It was added after the launch. */
  late?: boolean;
  stopped?: Stop | null;
  /** How long each finished attempt worked, by its id. */
  seconds?: ReadonlyMap<number, number>;
}

export interface Experiment {
  baseline: string;
  /** In the order in which they were added. */
  arms: readonly Arm[];
  /** The tasks' ids, in the seeded order. */
  taskOrder: readonly string[];
  stopEarly: boolean;
}

export const pairCount = (arms: number): number => Math.max(1, (arms * (arms - 1)) / 2);

/** Decisions are final, so a part of the error rate is kept back for arms that may yet be added. */
const KEPT_BACK = 0.2;

export const plannedAlpha = (arms: number): number => (ALPHA * (1 - KEPT_BACK)) / pairCount(arms);

/** The stopping rule's error rate for two arms. Over all pairs, however many arms are added, these sum to 5% at most. */
export function stoppingAlpha<One extends Pick<Arm, 'late'>>(arms: readonly One[], x: One, y: One): number {
  const late = arms.filter((arm) => arm.late);
  const planned = arms.length - late.length;
  const nth = 1 + Math.max(late.indexOf(x), late.indexOf(y));
  return nth === 0 ? plannedAlpha(planned) : (ALPHA * KEPT_BACK) / (nth * (nth + 1)) / (planned + nth - 1);
}

/** An oracle beside two or more solvers is only a yardstick: it cannot win, or have a solver dropped. */
export function contendersOf(arms: readonly Arm[]): readonly Arm[] {
  const solvers = arms.filter(({ facts }) => !facts.run.labels.includes('oracle'));
  return solvers.length > 1 ? solvers : arms;
}

const unfinishedTasks = ({ facts }: Arm): Set<string> =>
  new Set(
    facts.tasks
      .filter(({ attempts }) => attempts.some(({ status }) => status !== 'finished'))
      .map(({ task_id }) => task_id),
  );

export const isComplete = (arm: Arm): boolean => unfinishedTasks(arm).size === 0;

/** How many tasks the arm has finished from the start of the order, without a gap. */
export function tasksInOrder({ taskOrder }: Experiment, arm: Arm): number {
  const unfinished = unfinishedTasks(arm);
  const gap = taskOrder.findIndex((id) => unfinished.has(id));
  return gap < 0 ? taskOrder.length : gap;
}

/** Quick tasks finish first and would bias the rule, so it reads no further than the first unfinished task. */
export function tasksLookedAt(experiment: Experiment, x: Arm, y: Arm): number {
  const decidedAt = ({ stopped }: Arm, other: Arm) =>
    stopped && (stopped.by ?? other.name) === other.name ? stopped.tasks : Infinity;
  return Math.min(tasksInOrder(experiment, x), tasksInOrder(experiment, y), decidedAt(x, y), decidedAt(y, x));
}

/** The two arms' facts on the tasks that they are compared on. */
export function sharedFacts(experiment: Experiment, x: Arm, y: Arm): [RunFacts, RunFacts] {
  const { taskOrder, stopEarly } = experiment;
  const unfinished = new Set([...unfinishedTasks(x), ...unfinishedTasks(y)]);
  const ids = new Set(
    stopEarly
      ? taskOrder.slice(0, tasksLookedAt(experiment, x, y))
      : taskOrder.filter((id) => !unfinished.has(id)),
  );
  const narrow = ({ facts }: Arm) => ({
    ...facts,
    tasks: facts.tasks.filter(({ task_id }) => ids.has(task_id)),
  });
  return [narrow(x), narrow(y)];
}

/** How to compare two arms, as one of `comparisons`. Unfinished arms are watched live, which is a look at every task. */
export const methodFor = ({ arms, stopEarly }: Experiment, x: Arm, y: Arm, comparisons: number) =>
  stopEarly
    ? { alpha: stoppingAlpha(arms, x, y), sequential: true }
    : { alpha: ALPHA / comparisons, sequential: !isComplete(x) || !isComplete(y) };

/** Says whether one arm is shown to be better than another, corrected for all pairs. */
export function compareAllPairs(experiment: Experiment) {
  const { arms } = experiment;
  const wins = arms.flatMap((x, i) =>
    arms.slice(i + 1).flatMap((y) => {
      const method = methodFor(experiment, x, y, pairCount(arms.length));
      const { answer } = pairRuns(...sharedFacts(experiment, x, y), method);
      if (answer.on_these_repositories === 'inconclusive') return [];
      const [better, worse] = answer.on_these_repositories === 'better' ? [y, x] : [x, y];
      return { better: better.name, worse: worse.name, inGeneral: answer.conclusion !== 'inconclusive' };
    }),
  );
  const find = (x: string, y: string) => wins.find(({ better, worse }) => better === x && worse === y);
  return {
    beats: (x: string, y: string) => find(x, y) !== undefined,
    /** On other repositories too. */
    beatsInGeneral: (x: string, y: string) => find(x, y)?.inGeneral ?? false,
  };
}
