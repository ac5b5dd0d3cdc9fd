import { pairRuns } from './comparison';
import { isGraded, isJudged, isResolved } from './comparison/side';
import { signedRange } from './comparison/wording';
import { bothFigures } from './judgement';
import type { AttemptFacts, RunFacts, TaskFacts } from './run-facts';
import { stoppedEarly } from './statistics';
import { listSome, plural } from './words';

export const GATE_RULES = ['worse', 'regression'] as const;
export type GateRule = (typeof GATE_RULES)[number];

export const DEFAULT_MARGIN = 5;
/** So that a fall of exactly the margin passes. */
const ROUNDING = 1e-9;

export interface GateSettings {
  rules: readonly GateRule[];
  /** In points. */
  margin: number;
}

export const GATE_EXIT_CODES = { passed: 0, failed: 1, cannot_tell: 2 } as const;
type GateResult = keyof typeof GATE_EXIT_CODES;

const HEADLINES: Record<GateResult, string> = {
  passed: 'The gate passed',
  failed: 'The gate failed',
  cannot_tell: 'The gate cannot tell',
};

const named = (tasks: readonly TaskFacts[]) =>
  listSome(
    tasks.map(({ task_id }) => task_id),
    5,
  );

const tasksWith = ({ tasks }: RunFacts, matches: (attempt: AttemptFacts) => boolean) =>
  tasks.filter(({ attempts }) => attempts.some(matches));

function obstaclesIn(own: RunFacts, other: RunFacts): string[] {
  const { id, status } = own.run;
  const open = tasksWith(own, (attempt) => attempt.status !== 'finished');
  const broken = tasksWith(own, (attempt) => isJudged(attempt) && !isGraded(attempt));
  const covered = new Set([...open, ...tasksWith(own, isJudged)].map(({ task_id }) => task_id));
  const missing = tasksWith(other, isJudged).filter(({ task_id }) => !covered.has(task_id));
  const state = stoppedEarly(own.run) ? 'was stopped early' : `is ${status}`;
  const left = open.length > 0 ? `, with ${plural(open.length, 'task')} unfinished (${named(open)})` : '';
  return [
    (status !== 'finished' || open.length > 0) && `"${id}" ${state}${left}.`,
    broken.length > 0 &&
      `"${id}" has technical failures in ${plural(broken.length, 'task')} (${named(broken)}).`,
    missing.length > 0 &&
      `"${id}" has no verdict for ${plural(missing.length, 'task')} of "${other.run.id}" (${named(missing)}).`,
  ].filter((line) => line !== false);
}

type Pairing = ReturnType<typeof pairRuns>;

function obstaclesBetween({ pairs }: Pairing): string[] {
  if (pairs.length === 0) return ['The runs share no task that both have a verdict for.'];
  const changed = pairs.filter(({ a, b }) => a.task.task_hash !== b.task.task_hash).map(({ a }) => a.task);
  return changed.length > 0
    ? [`${plural(changed.length, 'task')} had other contents in the two runs (${named(changed)}).`]
    : [];
}

function checkWorse({ answer }: Pairing, margin: number) {
  const fall = -100 * answer.difference;
  const points = (size: number) => plural(Number(size.toFixed(2)), 'point');
  if (fall > margin + ROUNDING)
    return { broken: true, message: `The rate fell by ${points(fall)}, more than the margin of ${margin}.` };
  // The gate guards these tasks, so it need not hold for other repositories.
  if (answer.on_these_repositories === 'worse') {
    const message = `The rate fell by ${points(fall)}, which is more than chance (95% interval ${signedRange(answer.task_interval)}).`;
    return { broken: true, message };
  }
  const message =
    fall > ROUNDING
      ? `The rate fell by ${points(fall)}, which is within the margin of ${margin} and may be chance.`
      : 'The rate did not fall.';
  return { broken: false, message };
}

function checkRegression(lost: readonly TaskFacts[]) {
  const message =
    lost.length > 0
      ? `${plural(lost.length, 'task')} that the baseline always solved ${lost.length === 1 ? 'is' : 'are'} lost (${named(lost)}).`
      : 'No task that the baseline always solved is lost.';
  return { broken: lost.length > 0, message };
}

function judge(a: RunFacts, b: RunFacts, { rules, margin }: GateSettings) {
  const pairing = pairRuns(a, b);
  const obstacles = [...obstaclesIn(a, b), ...obstaclesIn(b, a), ...obstaclesBetween(pairing)];
  // A broken run looks like a bad one, so no rule is applied to it.
  if (obstacles.length > 0)
    return { result: 'cannot_tell' as GateResult, reasons: obstacles, broken: [], lost: [] };
  const lost = pairing.pairs
    .filter((pair) => pair.a.attempts.every(isResolved) && pair.b.rate < 0.5)
    .map((pair) => pair.a.task);
  const checks = rules.map((rule) => ({
    rule,
    ...(rule === 'worse' ? checkWorse(pairing, margin) : checkRegression(lost)),
  }));
  const broken = checks.filter((check) => check.broken);
  const result: GateResult = broken.length > 0 ? 'failed' : 'passed';
  return {
    result,
    reasons: (broken.length > 0 ? broken : checks).map(({ message }) => message),
    broken: broken.map(({ rule }) => rule),
    lost: lost.map(({ task_id }) => task_id),
  };
}

/** Whether B may replace the baseline A. A person's overrides and exclusions count, and the result without them is given too. */
export function applyGate(a: RunFacts, b: RunFacts, settings: GateSettings) {
  const { tested, adjusted } = bothFigures([a, b], (runs) => judge(...runs, settings));
  const { result, reasons, ...found } = adjusted?.figure ?? tested;
  const remark =
    adjusted &&
    `This counts ${adjusted.summary}. By the tests alone: ${HEADLINES[tested.result].toLowerCase()}.`;
  return {
    ...settings,
    result,
    tested_result: tested.result,
    headline: HEADLINES[result],
    reasons: remark ? [...reasons, remark] : reasons,
    ...found,
  };
}

export type Gate = ReturnType<typeof applyGate>;
