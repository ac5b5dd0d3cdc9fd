import { pick } from 'es-toolkit';
import type { AttemptFacts, RunFacts, TaskFacts } from '../run-facts';
import { arePassOrFail, passRate, stoppedEarly } from '../statistics';
import { mean, sum } from './paired';

const CURVE_POINTS = 60;

export const isJudged = ({ status, verdict }: AttemptFacts): boolean =>
  status === 'finished' && verdict !== null;

/** Judged, and not a technical failure. */
export const isGraded = (attempt: AttemptFacts): boolean =>
  isJudged(attempt) && attempt.verdict !== 'technical_failure';

export const isResolved = ({ verdict }: Pick<AttemptFacts, 'verdict'>): boolean => verdict === 'resolved';

/** For figures other than the rate, which `passRate` gives. Samples average within their task first. */
const meanOverTasks = (
  tasks: readonly AttemptFacts[][],
  passes: (attempt: AttemptFacts) => number | boolean,
): number => mean(tasks.map((attempts) => mean(attempts.map((attempt) => Number(passes(attempt))))));

/** An attempt without scores counts as 0 where scores are passes and failures, and otherwise not at all. */
function meanScores(tasks: readonly AttemptFacts[][]): Record<string, number> {
  const all = tasks
    .flat()
    .filter(isGraded)
    .flatMap(({ scores }) => Object.entries(scores ?? {}));
  const areRates = arePassOrFail(all.map(([, value]) => value));
  const counted = (name: string) =>
    tasks
      .map((attempts) =>
        attempts.filter((one) => (isGraded(one) && one.scores ? one.scores[name] !== undefined : areRates)),
      )
      .filter((attempts) => attempts.length > 0);
  const names = [...new Set(all.map(([name]) => name))];
  return Object.fromEntries(
    names.map((name) => [
      name,
      meanOverTasks(counted(name), (one) => (isGraded(one) ? (one.scores?.[name] ?? 0) : 0)),
    ]),
  );
}

/** The rate that the run would have had if every attempt that cost more than `cap` had failed. */
function spendCurve(tasks: readonly AttemptFacts[][]) {
  const steps = tasks
    .flatMap((attempts) =>
      attempts
        .filter(isResolved)
        .map(({ cost }) => ({ cap: cost ?? 0, gain: 1 / attempts.length / tasks.length })),
    )
    .sort((x, y) => x.cap - y.cap);
  let rate = 0;
  const points = steps
    .map(({ cap, gain }) => ({ cap, rate: (rate += gain) }))
    .filter(({ cap }, i) => steps[i + 1]?.cap !== cap);
  const stride = Math.ceil(points.length / CURVE_POINTS);
  const maxCost = tasks.flat().reduce((most, { cost }) => Math.max(most, cost ?? 0), 0);
  return [
    { cap: 0, rate: 0 },
    ...points.filter((_point, i) => (points.length - 1 - i) % stride === 0),
    { cap: maxCost, rate },
  ];
}

function duoRates(tasks: readonly AttemptFacts[][]) {
  const duos = tasks
    .map((attempts) => attempts.filter(({ duo }) => duo))
    .filter((attempts) => attempts.length > 0);
  if (duos.length === 0) return null;
  const a = (one: AttemptFacts) => one.duo?.coder_a === 'resolved';
  const b = (one: AttemptFacts) => one.duo?.coder_b === 'resolved';
  const overCoin = (one: AttemptFacts) => Number(isResolved(one)) - (Number(a(one)) + Number(b(one))) / 2;
  const wasAdjudicated = (one: AttemptFacts) => one.duo?.selection?.startsWith('adjudicated') ?? false;
  return {
    coder_a: meanOverTasks(duos, a),
    coder_b: meanOverTasks(duos, b),
    chosen: meanOverTasks(duos, isResolved),
    best_of_two: meanOverTasks(duos, (one) => a(one) || b(one)),
    coin_flip: (meanOverTasks(duos, a) + meanOverTasks(duos, b)) / 2,
    selection_gain: meanOverTasks(duos, overCoin),
    /** The part of that gain that came from the adjudicator's choices, not from tests or rules. */
    adjudicator_gain: meanOverTasks(duos, (one) => wasAdjudicated(one) && overCoin(one)),
  };
}

/** One run's figures on these of its tasks, each of which has a verdict. */
export function describeSide({ run, dataset }: RunFacts, chosen: readonly TaskFacts[]) {
  const tasks = chosen.map(({ attempts }) => attempts.filter(isJudged));
  const attempts = tasks.flat();
  const groups = tasks.map((own) => ({
    tasks: 1,
    samples: own.length,
    passed: own.filter(isResolved).length,
  }));
  const { value: rate, low, high, resolved } = passRate(groups, stoppedEarly(run));
  // An attempt that was cut off has no verdict, but it was paid for.
  const spent = chosen.flatMap((task) => task.attempts.filter((one) => isJudged(one) || one.tokens > 0));
  const cost = spent.every((one) => one.cost !== null) ? sum(spent.map((one) => one.cost ?? 0)) : null;
  const turns = attempts.reduce((most, one) => Math.max(most, one.turns.length), 1);
  return {
    ...pick(run, ['id', 'title', 'labels']),
    dataset: dataset.name,
    tasks: tasks.length,
    attempts: attempts.length,
    resolved,
    flagged: attempts.filter(({ flags }) => flags.length > 0).length,
    rate,
    interval: [low, high] as [number, number],
    scores: meanScores(tasks),
    tokens: sum(spent.map(({ tokens }) => tokens)),
    cost,
    cost_per_attempt: cost === null ? null : cost / attempts.length,
    cost_per_resolved: cost === null || resolved === 0 ? null : cost / resolved,
    by_turn: Array.from({ length: turns }, (_unused, i) => ({
      turn: i + 1,
      rate: meanOverTasks(
        tasks,
        (one) => (i < one.turns.length - 1 ? one.turns[i] : one.verdict) === 'resolved',
      ),
    })),
    spend_curve: cost === null ? null : spendCurve(tasks),
    duo: duoRates(tasks),
  };
}

export type Side = ReturnType<typeof describeSide>;
