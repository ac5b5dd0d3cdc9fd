import { median, omit, pick } from 'es-toolkit';
import { compareRuns, pairUp } from '../comparison';
import { mean, sum } from '../comparison/paired';
import { describeSide, isGraded, isJudged, isResolved } from '../comparison/side';
import { PatchcourtError } from '../errors';
import { adjustmentsOf, adjustRuns } from '../judgement';
import { stateOf } from '../run';
import type { TaskFacts } from '../run-facts';
import { plural } from '../words';
import {
  type Arm,
  compareAllPairs,
  contendersOf,
  type Experiment,
  isComplete,
  methodFor,
  sharedFacts,
  type Stop,
} from './arms';
import { sentenceOf } from './sentence';

export type { Arm, Experiment, Stop } from './arms';

const hasVerdict = ({ attempts }: TaskFacts) => attempts.some(isJudged);

function figuresOf({ facts }: Arm) {
  const judged = facts.tasks.filter(hasVerdict);
  const side = judged.length > 0 ? describeSide(facts, judged) : null;
  const attempts = facts.tasks.flatMap((task) => task.attempts);
  const paid = attempts.filter((one) => isJudged(one) || one.tokens > 0);
  return {
    /** Tasks with a verdict. */
    tasks: judged.length,
    attempts: side?.attempts ?? 0,
    resolved: side?.resolved ?? 0,
    technical_failures: attempts.filter((one) => isJudged(one) && !isGraded(one)).length,
    /** Attempts without an end. In a stopped arm, these are what was saved. */
    unfinished: attempts.filter(({ status }) => status !== 'finished').length,
    rate: side?.rate ?? null,
    interval: side?.interval ?? null,
    /** Dollars, with attempts that were cut off. Costs are null where unknown. */
    cost: paid.every(({ cost }) => cost !== null) ? sum(paid.map(({ cost }) => cost ?? 0)) : null,
    cost_per_attempt: side?.cost_per_attempt ?? null,
    cost_per_resolved: side?.cost_per_resolved ?? null,
  };
}

function timeOf({ seconds }: Arm) {
  const each = [...(seconds?.values() ?? [])];
  return each.length > 0
    ? { median_seconds: median(each), mean_seconds: mean(each), total_seconds: sum(each) }
    : null;
}

function stopInWords({ reason, by, tasks }: Stop): string {
  const why = {
    beaten: `${by} was shown to be better`,
    answer_known: 'the answer was known',
    no_rival: 'no arm was left to compare it with',
  };
  return `Stopped after ${plural(tasks, 'task')}, when ${why[reason]}.`;
}

const ROUNDING = 1e-9;

/** Whether, on the tasks that they share, `x` is no worse than `y` in rate and cost, and better in one. */
function dominates(experiment: Experiment, x: Arm, y: Arm): boolean {
  const [inX, inY] = sharedFacts(experiment, x, y);
  const pairs = pairUp(inX, inY, isJudged);
  if (pairs.length === 0) return false;
  const own = describeSide(
    inX,
    pairs.map(({ a }) => a.task),
  );
  const other = describeSide(
    inY,
    pairs.map(({ b }) => b.task),
  );
  if (own.cost_per_attempt === null || other.cost_per_attempt === null) return false;
  const gains = [own.rate - other.rate, other.cost_per_attempt - own.cost_per_attempt];
  return gains.every((gain) => gain > -ROUNDING) && gains.some((gain) => gain > ROUNDING);
}

function againstBaseline(experiment: Experiment, baseline: Arm, arm: Arm) {
  const [a, b] = sharedFacts(experiment, baseline, arm);
  if (pairUp(a, b, isJudged).length === 0) return [];
  const method = methodFor(experiment, baseline, arm, experiment.arms.length - 1);
  const comparison = compareRuns(a, b, [baseline.name, arm.name], method);
  return {
    arm: arm.name,
    baseline: baseline.name,
    /** The corrected error rate of its interval, which is also what `p_value` must fall below. */
    alpha: method.alpha,
    ...omit(comparison, ['tasks', 'unpaired', 'technical_failures', 'counting_failures', 'adjusted']),
    warnings: comparison.warnings.map((warning) => ({
      ...warning,
      message: warning.message.replace(/^Run ([AB])/, (_run, side) =>
        side === 'A' ? baseline.name : arm.name,
      ),
    })),
  };
}

/** The only contender that no other is shown to beat. */
function winnerOf(experiment: Experiment) {
  const names = contendersOf(experiment.arms).map(({ name }) => name);
  const { beats, beatsInGeneral } = compareAllPairs(experiment);
  const unbeaten = (by: typeof beats) => names.filter((name) => !names.some((other) => by(other, name)));
  const [name, ...others] = unbeaten(beats);
  if (name === undefined || others.length > 0 || names.length < 2) return null;
  return { name, onlyHere: unbeaten(beatsInGeneral).length > 1 };
}

/** A row for each task in the seeded order, with a cell for each arm. */
function gridOf({ arms, taskOrder }: Experiment) {
  const byId = arms.map(({ facts }) => new Map(facts.tasks.map((task) => [task.task_id, task])));
  return taskOrder.flatMap((id) => {
    const inArms = byId.map((tasks) => tasks.get(id));
    const task = inArms.find(Boolean);
    if (!task) return [];
    const cells = inArms.map((own) => {
      const attempts = own?.attempts ?? [];
      return {
        resolved: attempts.filter(isResolved).length,
        judged: attempts.filter(isJudged).length,
        attempts: attempts.map((one) => ({ id: one.id, state: stateOf(one) })),
      };
    });
    const rates = cells.filter(({ judged }) => judged > 0).map(({ resolved, judged }) => resolved / judged);
    return { ...pick(task, ['task_id', 'index', 'title']), arms_differ: new Set(rates).size > 1, cells };
  });
}

function methodInWords({ arms, stopEarly }: Experiment, finished: boolean): string {
  if (stopEarly)
    return 'The 95% intervals of the differences are corrected for every pair of arms, and allow for stopping early.';
  const corrected =
    arms.length > 2 ? `corrected for ${arms.length - 1} comparisons with the baseline` : 'paired by task';
  return `The 95% intervals of the differences are ${corrected}${finished ? '' : ', and allow for repeated looks while an arm is unfinished'}.`;
}

function resultOf(experiment: Experiment) {
  const { arms } = experiment;
  const baseline = arms.find(({ name }) => name === experiment.baseline);
  if (!baseline)
    throw new PatchcourtError('unknown_arm', `The baseline "${experiment.baseline}" is not an arm.`);
  const contenders = contendersOf(arms);
  const comparisons = arms.flatMap((arm) =>
    arm === baseline ? [] : againstBaseline(experiment, baseline, arm),
  );
  const winner = winnerOf(experiment);
  const finished = arms.every((arm) => arm.stopped ?? isComplete(arm));
  const stopped = arms.filter((arm) => arm.stopped).map(({ name }) => name);

  const described = arms.map((arm) => {
    const figures = figuresOf(arm);
    const isPlaced = figures.cost_per_attempt !== null && contenders.includes(arm);
    const dominatedBy = isPlaced
      ? contenders.filter((other) => other !== arm && dominates(experiment, other, arm))
      : [];
    return {
      name: arm.name,
      run_id: arm.facts.run.id,
      ...pick(arm.facts.run, ['title', 'status', 'labels']),
      is_baseline: arm === baseline,
      stopped: arm.stopped ? { ...arm.stopped, sentence: stopInWords(arm.stopped) } : null,
      ...figures,
      time: timeOf(arm),
      /** No arm beats it on both rate and cost. Null where its cost is unknown, or it is an oracle beside solvers. */
      on_frontier: isPlaced ? dominatedBy.length === 0 : null,
      dominated_by: dominatedBy.map(({ name }) => name),
    };
  });
  return {
    sentence: sentenceOf({
      baseline: baseline.name,
      contenders: contenders.length,
      hasYardsticks: contenders.length < arms.length,
      winner,
      comparisons: comparisons.filter(({ arm }) => contenders.some(({ name }) => name === arm)),
      finished,
      stopped,
    }),
    winner: winner?.name ?? null,
    baseline: baseline.name,
    finished,
    stopped_early: stopped.length > 0,
    method: methodInWords(experiment, finished),
    arms: described,
    /** Each arm (B) against the baseline (A), once they share a task with a verdict. */
    comparisons,
    /** The arms that nobody beats on both rate and cost, cheapest first. */
    frontier: described
      .filter(({ on_frontier }) => on_frontier)
      .sort((x, y) => (x.cost_per_attempt ?? 0) - (y.cost_per_attempt ?? 0))
      .map(({ name }) => name),
  };
}

/** The result again with people's overrides and exclusions. Null where there are none. */
function adjustedResult(experiment: Experiment) {
  const runs = experiment.arms.map(({ facts }) => facts);
  const adjustments = adjustmentsOf(runs);
  if (!adjustments) return null;
  const adjusted = adjustRuns(runs);
  const arms = experiment.arms.map((arm, i) => ({ ...arm, facts: adjusted[i] ?? arm.facts }));
  const result = resultOf({ ...experiment, arms });
  return {
    ...adjustments,
    sentence: `With ${adjustments.summary}: ${result.sentence}`,
    ...pick(result, ['winner', 'comparisons', 'frontier']),
    arms: result.arms.map((arm) => pick(arm, ['name', 'rate', 'resolved', 'attempts', 'tasks'])),
  };
}

/** All that an experiment's page, command and report say, by the tested verdicts. It may be unfinished. */
export function experimentResult(experiment: Experiment) {
  const adjusted = adjustedResult(experiment);
  return { ...resultOf(experiment), grid: gridOf(experiment), ...(adjusted && { adjusted }) };
}

export type ExperimentResult = ReturnType<typeof experimentResult>;
