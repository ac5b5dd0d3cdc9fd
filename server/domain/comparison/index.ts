import { pick } from 'es-toolkit';
import { PatchcourtError } from '../errors';
import { adjustmentsOf, adjustRuns } from '../judgement';
import type { AttemptFacts, RunFacts, TaskFacts } from '../run-facts';
import { stoppedEarly } from '../statistics';
import { percent } from '../words';
import { comparePairs, type Conclusion, mean, type Method } from './paired';
import { describeSide, isGraded, isJudged, isResolved } from './side';
import { configDifferences, sentenceOf, warningsOf } from './wording';

/** Tasks that only one run solved come first. */
export const OUTCOMES = ['only_b', 'only_a', 'both', 'neither'] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** With several samples, a task counts as solved in the four-way table if at least half of them are. */
const outcomeOf = (a: number, b: number): Outcome =>
  a >= 0.5 ? (b >= 0.5 ? 'both' : 'only_a') : b >= 0.5 ? 'only_b' : 'neither';

/** Tasks on one repository or package have correlated errors. */
export const clusterOf = ({ labels, task_id }: TaskFacts): string =>
  (labels.base_id ?? labels.repo) ? `group ${labels.base_id ?? labels.repo}` : `task ${task_id}`;

/** Tasks with at least one attempt that `counts` in each run. */
export function pairUp(a: RunFacts, b: RunFacts, counts: (attempt: AttemptFacts) => boolean) {
  const inB = new Map(b.tasks.map((task) => [task.task_id, task]));
  const sideOf = (task: TaskFacts | undefined) => {
    const attempts = task?.attempts.filter(counts) ?? [];
    return task && attempts.length > 0
      ? { task, attempts, rate: mean(attempts.map((one) => Number(isResolved(one)))) }
      : null;
  };
  return a.tasks.flatMap((task) => {
    const [first, second] = [sideOf(task), sideOf(inB.get(task.task_id))];
    return first && second ? [{ a: first, b: second, cluster: clusterOf(task) }] : [];
  });
}

function resultOn(pairs: ReturnType<typeof pairUp>, method: Method) {
  const singleSample = pairs.every((pair) => pair.a.attempts.length === 1 && pair.b.attempts.length === 1);
  const rates = pairs.map((pair) => ({ ...pair, a: pair.a.rate, b: pair.b.rate }));
  return comparePairs(rates, singleSample, method);
}

/**
 * The one answer that Compare, the leaderboard and the final report give. Technical failures count as not
 * resolved, as in a run's own rate, but a conclusion must also hold without them.
 */
export function pairRuns(a: RunFacts, b: RunFacts, { alpha, sequential }: Method = {}) {
  const method = { alpha, sequential: sequential || stoppedEarly(a.run) || stoppedEarly(b.run) };
  const pairs = pairUp(a, b, isJudged);
  const countingFailures = resultOn(pairs, method);
  const hasFailures = pairs.some((pair) => ![...pair.a.attempts, ...pair.b.attempts].every(isGraded));
  const withoutFailures = hasFailures ? resultOn(pairUp(a, b, isGraded), method) : null;
  const agrees = (claim: 'conclusion' | 'on_these_repositories') =>
    !withoutFailures || withoutFailures[claim] === countingFailures[claim];
  const settled = (claim: 'conclusion' | 'on_these_repositories'): Conclusion =>
    agrees(claim) ? countingFailures[claim] : 'inconclusive';
  const answer = {
    ...countingFailures,
    conclusion: settled('conclusion'),
    on_these_repositories: settled('on_these_repositories'),
    /** Whether the conclusion changes when technical failures are left out. */
    depends_on_failures: !agrees('conclusion') || !agrees('on_these_repositories'),
    /** The comparison with technical failures left out. Null where the paired tasks have none. */
    without_failures: withoutFailures,
  };
  return { pairs, answer, countingFailures };
}

export type PairedAnswer = ReturnType<typeof pairRuns>['answer'];

/** Each task once: under the run that has a verdict for it, or else under the first that holds it. */
function unpairedTasks(a: RunFacts, b: RunFacts) {
  const idsOf = (tasks: TaskFacts[]) => new Set(tasks.map(({ task_id }) => task_id));
  const judgedIn = ({ tasks }: RunFacts) => idsOf(tasks.filter(({ attempts }) => attempts.some(isJudged)));
  const [inA, judgedInA, judgedInB] = [idsOf(a.tasks), judgedIn(a), judgedIn(b)];
  return {
    a: [...inA].filter((id) => !judgedInB.has(id)),
    b: [...idsOf(b.tasks)].filter((id) => (judgedInB.has(id) ? !judgedInA.has(id) : !inA.has(id))),
  };
}

function technicalFailures({ tasks }: RunFacts) {
  return tasks.flatMap(({ task_id, attempts }) =>
    attempts
      .filter((one) => isJudged(one) && !isGraded(one))
      .map(({ id, sample, reason }) => ({ task_id, sample, attempt_id: id, reason })),
  );
}

/** The comparison again with people's overrides and exclusions. Null where there are none. */
function adjustedComparison(runs: [RunFacts, RunFacts], names: [string, string], method: Method) {
  const adjustments = adjustmentsOf(runs);
  if (!adjustments) return null;
  const { pairs, answer } = pairRuns(...adjustRuns(runs), method);
  const rateOf = (side: 'a' | 'b') => mean(pairs.map((pair) => pair[side].rate));
  const [a, b] = [rateOf('a'), rateOf('b')];
  const result =
    pairs.length > 0
      ? `${names[0]} resolves ${percent(a)} and ${names[1]} ${percent(b)}. ${sentenceOf(answer, ...names)}`
      : 'no task is left to compare.';
  return {
    ...adjustments,
    sentence: `With ${adjustments.summary}, ${result}`,
    paired: pairs.length,
    ...pick(answer, ['difference', 'interval', 'conclusion', 'on_these_repositories']),
    a: { rate: pairs.length > 0 ? a : null },
    b: { rate: pairs.length > 0 ? b : null },
  };
}

/** Is B better than A? `names` are what the sentence calls them. */
export function compareRuns(
  a: RunFacts,
  b: RunFacts,
  names: [string, string] = [a.run.id, b.run.id],
  method: Method = {},
) {
  const validation = [a, b].find(({ run }) => run.kind === 'validation');
  if (validation)
    throw new PatchcourtError('not_comparable', `"${validation.run.id}" is a validation, which has no rate.`);
  const pairing = pairRuns(a, b, method);
  const { pairs, answer, countingFailures } = pairing;
  if (pairs.length === 0) {
    throw new PatchcourtError(
      'not_comparable',
      `The runs "${a.run.id}" and "${b.run.id}" share no task that both have a verdict for.`,
    );
  }

  const brief = ({ attempts, rate }: (typeof pairs)[number]['a']) => ({
    rate,
    resolved: attempts.filter(isResolved).length,
    samples: attempts.length,
    technical_failures: attempts.filter((one) => !isGraded(one)).length,
    /** One that is typical of the task's outcome. */
    attempt_id: attempts.find((one) => isResolved(one) === rate >= 0.5)?.id ?? null,
  });
  const tasks = pairs
    .map((pair) => ({
      ...pick(pair.a.task, ['task_id', 'index', 'title']),
      outcome: outcomeOf(pair.a.rate, pair.b.rate),
      a: brief(pair.a),
      b: brief(pair.b),
    }))
    .sort((x, y) => OUTCOMES.indexOf(x.outcome) - OUTCOMES.indexOf(y.outcome) || x.index - y.index);
  const count = (outcome: Outcome) => tasks.filter((task) => task.outcome === outcome).length;
  const differences = configDifferences(a, b);
  const tasksOf = (side: 'a' | 'b') => pairs.map((pair) => pair[side].task);
  const { tasks: paired, ...statistics } = answer;
  const adjusted = adjustedComparison([a, b], names, method);

  return {
    sentence: sentenceOf(answer, ...names),
    paired,
    both: count('both'),
    only_a: count('only_a'),
    only_b: count('only_b'),
    neither: count('neither'),
    ...statistics,
    warnings: warningsOf(a, b, differences, pairing),
    a: describeSide(a, tasksOf('a')),
    b: describeSide(b, tasksOf('b')),
    differences,
    unpaired: unpairedTasks(a, b),
    technical_failures: { a: technicalFailures(a), b: technicalFailures(b) },
    /** The result before its conclusion is checked against `without_failures`. */
    counting_failures: countingFailures,
    ...(adjusted && { adjusted }),
    tasks,
  };
}

export type Comparison = ReturnType<typeof compareRuns>;
