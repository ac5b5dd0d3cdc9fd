import { sumBy } from 'es-toolkit';
import type { RunLabel } from './run';
import { sequentialInterval } from './sequential';

/** The error rate of a 95% interval. */
export const ALPHA = 0.05;
const Z_95 = 1.959963984540054;

export interface Interval {
  low: number;
  high: number;
}

/** The 95% Wilson score interval of a proportion seen over `trials` independent trials. */
export function wilsonInterval(proportion: number, trials: number): Interval {
  if (trials <= 0) return { low: 0, high: 1 };
  const weight = Z_95 ** 2 / trials;
  const centre = (proportion + weight / 2) / (1 + weight);
  const reach = Math.sqrt(weight * proportion * (1 - proportion) + weight ** 2 / 4) / (1 + weight);
  return { low: proportion === 0 ? 0 : centre - reach, high: proportion === 1 ? 1 : centre + reach };
}

/** Whether a run's scores are each a pass or a failure, as EvalPlus's are. Otherwise they are measurements. */
export const arePassOrFail = (values: readonly number[]): boolean =>
  values.every((value) => value === 0 || value === 1);

/** `tasks` tasks, each with this many samples, of which this many passed. */
export interface SampleGroup {
  samples: number;
  passed: number;
  tasks: number;
}

const USUAL_K = [1, 2, 3, 5, 10, 20, 50, 100];

/** The chance that k of the samples, drawn without replacement, hold a pass: 1 − C(n−c, k) / C(n, k). */
export function chanceOfPass({ samples, passed }: Omit<SampleGroup, 'tasks'>, k: number): number {
  let allFail = 1;
  for (let drawn = 0; drawn < k; drawn++)
    allFail *= Math.max(samples - passed - drawn, 0) / (samples - drawn);
  return 1 - allFail;
}

/** The unbiased estimate, only for those k that every task has enough samples for. */
export function passAtK(groups: readonly SampleGroup[]): Record<number, number> {
  if (groups.length === 0) return {};
  const fewest = Math.min(...groups.map(({ samples }) => samples));
  const tasks = sumBy(groups, (group) => group.tasks);
  const estimate = (k: number) => sumBy(groups, (group) => group.tasks * chanceOfPass(group, k)) / tasks;
  return Object.fromEntries([...USUAL_K.filter((k) => k < fewest), fewest].map((k) => [k, estimate(k)]));
}

export interface PassRate extends Interval {
  value: number;
  resolved: number;
  /** Attempts with a verdict. Technical failures count, as not resolved. */
  judged: number;
  tasks: number;
}

/** The results decided where such a run ended, so no interval for a fixed number of tasks holds for it. */
export const stoppedEarly = ({ labels }: { labels: readonly RunLabel[] }): boolean =>
  labels.includes('stopped_early');

function intervalAfterStopping(groups: readonly SampleGroup[]): Interval {
  const [low, high] = sequentialInterval(
    groups.map(({ passed, samples, tasks }) => [passed / samples, tasks]),
    ALPHA,
  );
  return { low, high };
}

/**
 * A run's rate, wherever it is shown. Samples of one task are not independent trials: they average within
 * their task, and the interval rests on the number of tasks.
 */
export function passRate(groups: readonly SampleGroup[], wasStopped = false): PassRate {
  const total = (figure: (group: SampleGroup) => number) =>
    sumBy(groups, (group) => group.tasks * figure(group));
  const tasks = total(() => 1);
  const resolved = total(({ passed }) => passed);
  const judged = total(({ samples }) => samples);
  // One division where it will do, so that equal rates are equal to the last digit and share a rank.
  const value = groups.every(({ samples }) => samples * tasks === judged)
    ? resolved / judged
    : total(({ passed, samples }) => passed / samples) / tasks;
  const interval = wasStopped ? intervalAfterStopping(groups) : wilsonInterval(value, tasks);
  return { value, resolved, judged, tasks, ...interval };
}

/** A count that gives the rate. Attempts do not where some tasks have more samples than others. */
export function countBehind({ value, resolved, judged, tasks }: Omit<PassRate, keyof Interval>): string {
  const format = (count: number) => count.toLocaleString('en-US', { maximumFractionDigits: 3 });
  return Math.abs(resolved / judged - value) < 1e-9
    ? `${format(resolved)} of ${format(judged)}`
    : `${format(value * tasks)} of ${format(tasks)} tasks`;
}
