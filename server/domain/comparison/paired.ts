import { clamp } from 'es-toolkit';
import jStat from 'jstat';
import { type Observations, sequentialInterval, sequentialTest } from '../sequential';
import { ALPHA } from '../statistics';

/** With fewer, the clustered standard error is itself too uncertain to use. */
export const FEWEST_CLUSTERS = 5;
const FEW_DISAGREEMENTS = 25;
const POWER = 0.8;
/** 1.96 + 0.84: the gap that a 5% test finds four times in five. */
const POWER_FACTOR = 2.8;
const POWER_Z = 0.84;

/** One task's pass rates in two runs. Tasks with the same `cluster` have correlated errors. */
export interface Pair {
  a: number;
  b: number;
  cluster: string;
}

export interface Method {
  /** The interval's error rate: less than 5% where this is one of several comparisons. */
  alpha?: number;
  /** The results may have decided how many tasks there are. */
  sequential?: boolean;
}

export type Conclusion = 'better' | 'worse' | 'inconclusive';

export interface PairedResult {
  tasks: number;
  /** B minus A, as a fraction. */
  difference: number;
  standard_error: number | null;
  degrees_of_freedom: number | null;
  /** The wider of the clustered interval and `task_interval`. */
  interval: [number, number];
  /** Takes the tasks as independent, and so speaks only for their repositories. */
  task_interval: [number, number];
  p_value: number;
  test: 'exact McNemar' | 'paired t' | 'sequential';
  /** How many clusters the interval allows for. Null where there are too few, or no two tasks share one. */
  clusters: number | null;
  detectable_gap: number;
  conclusion: Conclusion;
  /** What `task_interval` alone concludes. */
  on_these_repositories: Conclusion;
}

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

export const mean = (values: readonly number[]): number =>
  values.length > 0 ? sum(values) / values.length : 0;

/** Two-sided exact binomial test of `ups` against `downs`. */
export function signTest(ups: number, downs: number): number {
  const [fewer, more] = [Math.min(ups, downs), Math.max(ups, downs)];
  return fewer === more ? 1 : Math.min(1, 2 * jStat.ibeta(0.5, more, fewer + 1));
}

function tTest(average: number, error: number, freedom: number): number {
  return jStat.ibeta(freedom / (freedom + (average / error) ** 2), freedom / 2, 0.5);
}

interface Cluster {
  size: number;
  /** Its tasks' deviations from the mean difference, summed. */
  deviation: number;
}

interface Uncertainty {
  error: number;
  freedom: number;
}

const halfWidth = ({ error, freedom }: Uncertainty, alpha: number): number =>
  jStat.studentt.inv(1 - alpha / 2, freedom) * error;

function perTask(deviations: readonly number[]): Uncertainty {
  const freedom = deviations.length - 1;
  return {
    error: Math.sqrt(sum(deviations.map((value) => value ** 2)) / freedom / deviations.length),
    freedom,
  };
}

/**
 * The CR2 standard error with Bell and McCaffrey's degrees of freedom, in the closed form that they have
 * for a mean. A large cluster pulls the mean towards itself, so the plain clustered error is too small.
 */
function perCluster(clusters: readonly Cluster[], tasks: number): Uncertainty {
  const shares = clusters.map(({ size }) => size / tasks);
  const weights = shares.map((share) => share ** 2 / (1 - share));
  const sumOfSquares = (values: number[]) => sum(values.map((value) => value ** 2));
  return {
    error: Math.sqrt(sum(clusters.map(({ size, deviation }) => deviation ** 2 / (1 - size / tasks)))) / tasks,
    freedom: 1 / (sumOfSquares(shares) + sum(weights) ** 2 - sumOfSquares(weights)),
  };
}

/**
 * If every task shows the same difference, there is no variance to measure. The sample may still have missed
 * tasks that go the other way, so the interval allows for the largest likely share of those.
 */
function unanimousInterval(difference: number, tasks: number, alpha: number): [number, number] {
  const unseen = 1 - (alpha / 2) ** (1 / tasks);
  return [difference - unseen * (1 + difference), difference + unseen * (1 - difference)];
}

/** Differences from −1 to 1, as values from 0 to 1. */
const observationsOf = (differences: readonly number[]): Observations =>
  differences.map((one) => [(one + 1) / 2, 1]);

/** The result again, valid wherever the tasks ended. `stretch` is how many times wider clustering makes an interval. */
function afterRepeatedLooks(
  fixed: PairedResult,
  differences: readonly number[],
  alpha: number,
  stretch: number,
): PairedResult {
  const { difference } = fixed;
  const seen = observationsOf(differences);
  const [low, high] = sequentialInterval(seen, alpha);
  const taskInterval: [number, number] = [2 * low - 1, 2 * high - 1];
  const stretched = (end: number) => clamp(end + (stretch - 1) * (end - difference), -1, 1);
  const interval: [number, number] = [stretched(taskInterval[0]), stretched(taskInterval[1])];
  const reach = Math.max(difference - interval[0], interval[1] - difference);
  return {
    ...fixed,
    interval,
    task_interval: taskInterval,
    p_value: sequentialTest(seen, 0.5),
    detectable_gap: clamp(reach + POWER_Z * (fixed.standard_error ?? 0), fixed.detectable_gap, 1),
    conclusion: directionOf(interval),
    on_these_repositories: directionOf(taskInterval),
  };
}

const directionOf = ([low, high]: [number, number]): Conclusion =>
  low > 0 ? 'better' : high < 0 ? 'worse' : 'inconclusive';

/** `singleSample`: every rate is one pass or one failure. */
export function comparePairs(
  pairs: readonly Pair[],
  singleSample: boolean,
  { alpha = ALPHA, sequential = false }: Method = {},
): PairedResult {
  const tasks = pairs.length;
  const differences = pairs.map(({ a, b }) => b - a);
  const difference = mean(differences);
  const test = sequential ? 'sequential' : singleSample ? 'exact McNemar' : 'paired t';
  if (tasks < 2) {
    return {
      tasks,
      difference,
      standard_error: null,
      degrees_of_freedom: null,
      interval: [-1, 1],
      task_interval: [-1, 1],
      p_value: 1,
      test,
      clusters: null,
      detectable_gap: 1,
      conclusion: 'inconclusive',
      on_these_repositories: 'inconclusive',
    };
  }

  const deviations = differences.map((value) => value - difference);
  const hasSpread = deviations.some((value) => Math.abs(value) > 1e-9);
  const clusters = new Map<string, Cluster>();
  for (const { a, b, cluster } of pairs) {
    const { size, deviation } = clusters.get(cluster) ?? { size: 0, deviation: 0 };
    clusters.set(cluster, { size: size + 1, deviation: deviation + (b - a - difference) });
  }
  const byTask = perTask(deviations);
  const byCluster =
    clusters.size >= FEWEST_CLUSTERS && clusters.size < tasks
      ? perCluster([...clusters.values()], tasks)
      : null;
  const reach = (uncertainty: Uncertainty) => halfWidth(uncertainty, alpha);
  const wider = hasSpread && byCluster && reach(byCluster) > reach(byTask) ? byCluster : byTask;
  const intervalOf = (uncertainty: Uncertainty): [number, number] =>
    hasSpread
      ? [Math.max(-1, difference - reach(uncertainty)), Math.min(1, difference + reach(uncertainty))]
      : unanimousInterval(difference, tasks, alpha);
  const [interval, taskInterval] = [intervalOf(wider), intervalOf(byTask)];

  const [ups, downs] = [differences.filter((d) => d > 0).length, differences.filter((d) => d < 0).length];
  const pValue =
    singleSample || !hasSpread ? signTest(ups, downs) : tTest(difference, byTask.error, byTask.freedom);
  // Six at 5%: five tasks that all flip one way give only p = 0.0625.
  const fewestFlips = Math.ceil(Math.log2(2 / alpha));
  const hasEnoughFlips =
    ups + downs >= fewestFlips && (!singleSample || ups + downs >= FEW_DISAGREEMENTS || pValue < alpha);
  const conclude = (range: [number, number]) => (hasEnoughFlips ? directionOf(range) : 'inconclusive');
  // With few degrees of freedom, 2.8 standard errors would not even reach the end of the interval.
  const gap =
    wider === byTask && alpha === ALPHA
      ? POWER_FACTOR * wider.error
      : reach(wider) + jStat.studentt.inv(POWER, wider.freedom) * wider.error;
  const fixed: PairedResult = {
    tasks,
    difference,
    standard_error: wider.error,
    degrees_of_freedom: wider.freedom,
    interval,
    task_interval: taskInterval,
    p_value: pValue,
    test,
    clusters: byCluster && clusters.size,
    // Runs that never disagree have no spread, but a gap still needs some flips to show.
    detectable_gap: Math.min(
      1,
      Math.max(gap, singleSample || ups + downs < fewestFlips ? fewestFlips / tasks : 0),
    ),
    conclusion: conclude(interval),
    on_these_repositories: conclude(taskInterval),
  };
  if (!sequential) return fixed;
  return afterRepeatedLooks(fixed, differences, alpha, wider === byTask ? 1 : reach(wider) / reach(byTask));
}

/** Holm's correction. The result is in the order given. */
export function holm(pValues: readonly number[]): number[] {
  const adjusted = [...pValues];
  let largest = 0;
  const ascending = pValues.map((p, i) => ({ p, i })).sort((x, y) => x.p - y.p);
  ascending.forEach(
    ({ p, i }, rank) => (adjusted[i] = largest = Math.min(1, Math.max(largest, p * (pValues.length - rank)))),
  );
  return adjusted;
}
