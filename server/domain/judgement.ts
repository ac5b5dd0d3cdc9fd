import { pick, uniqBy } from 'es-toolkit';
import type { AttemptFacts, Exclusion, Override, RunFacts } from './run-facts';
import { countBehind, passRate, type PassRate, type SampleGroup } from './statistics';
import { percent, plural } from './words';

export interface ListedOverride extends Override {
  run_id: string;
  task_id: string;
  sample: number;
  attempt_id: number;
  tested: AttemptFacts['verdict'];
}

export interface ListedExclusion extends Exclusion {
  task_id: string;
}

/** "2 overridden verdicts and 1 excluded task" */
export const countAdjustments = ({ overrides, excluded }: { overrides: number; excluded: number }): string =>
  [
    overrides > 0 && plural(overrides, 'overridden verdict'),
    excluded > 0 && plural(excluded, 'excluded task'),
  ]
    .filter(Boolean)
    .join(' and ');

const exclusionsIn = (runs: readonly RunFacts[]): ListedExclusion[] =>
  uniqBy(
    runs.flatMap(({ tasks }) =>
      tasks.flatMap(({ task_id, excluded }) => (excluded ? { task_id, ...excluded } : [])),
    ),
    ({ task_id }) => task_id,
  );

const overridesIn = ({ run, tasks }: RunFacts): ListedOverride[] =>
  tasks.flatMap(({ task_id, attempts }) =>
    attempts.flatMap(({ id, sample, verdict, override }) =>
      override ? { run_id: run.id, task_id, sample, attempt_id: id, tested: verdict, ...override } : [],
    ),
  );

/** What people decided about these runs. Null where they decided nothing. */
export function adjustmentsOf(runs: readonly RunFacts[]) {
  const [overrides, excluded] = [runs.flatMap(overridesIn), exclusionsIn(runs)];
  const summary = countAdjustments({ overrides: overrides.length, excluded: excluded.length });
  return summary ? { summary, overrides, excluded } : null;
}

export type Adjustments = NonNullable<ReturnType<typeof adjustmentsOf>>;

function withOverride(attempt: AttemptFacts): AttemptFacts {
  const { override, ...tested } = attempt;
  if (!override) return attempt;
  return { ...tested, verdict: override.verdict, turns: [...tested.turns.slice(0, -1), override.verdict] };
}

type Each<Runs> = { -readonly [At in keyof Runs]: RunFacts };

/** The runs as if the overrides had been tested, and without the tasks that any of them excludes. None may be left. */
export function adjustRuns<const Runs extends readonly RunFacts[]>(runs: Runs): Each<Runs> {
  const excluded = new Set(exclusionsIn(runs).map(({ task_id }) => task_id));
  return runs.map((facts) => ({
    ...facts,
    tasks: facts.tasks
      .filter(({ task_id }) => !excluded.has(task_id))
      .map((task) => ({ ...task, attempts: task.attempts.map(withOverride) })),
  })) as Each<Runs>;
}

/** Any figure of these runs as tested, and again with people's overrides and exclusions, if there are some. */
export function bothFigures<const Runs extends readonly RunFacts[], Figure>(
  runs: Runs,
  figure: (runs: Each<Runs>) => Figure,
): { tested: Figure; adjusted: (Adjustments & { figure: Figure }) | null } {
  const adjustments = adjustmentsOf(runs);
  return {
    tested: figure([...runs] as Each<Runs>),
    adjusted: adjustments && { ...adjustments, figure: figure(adjustRuns(runs)) },
  };
}

/** Without an interval: sampling error says nothing of which verdicts a person chose to look at. */
export type PlainRate = Pick<PassRate, 'value' | 'resolved' | 'judged' | 'tasks'>;

export function rateOfGroups(groups: readonly SampleGroup[]): PlainRate | null {
  const judged = groups.filter(({ samples, tasks }) => samples > 0 && tasks > 0);
  return judged.length > 0 ? pick(passRate(judged), ['value', 'resolved', 'judged', 'tasks']) : null;
}

/** One run's two rates. Either is null where no attempt has a verdict. */
export interface AdjustedRate {
  overrides: number;
  excluded: number;
  tested: PlainRate | null;
  rate: PlainRate | null;
}

const groupsOf = ({ tasks }: RunFacts): SampleGroup[] =>
  tasks.map(({ attempts }) => ({
    tasks: 1,
    samples: attempts.filter(({ verdict }) => verdict !== null).length,
    passed: attempts.filter(({ verdict }) => verdict === 'resolved').length,
  }));

/** Null where nobody overrode a verdict of the run or excluded one of its tasks. */
export function adjustedRate(facts: RunFacts): AdjustedRate | null {
  const { tested, adjusted } = bothFigures([facts], ([run]) => rateOfGroups(groupsOf(run)));
  if (!adjusted) return null;
  return {
    overrides: adjusted.overrides.length,
    excluded: adjusted.excluded.length,
    tested,
    rate: adjusted.figure,
  };
}

export const describeRate = (rate: PlainRate | null): string =>
  rate ? `${percent(rate.value)} (${countBehind(rate)})` : 'no verdict';

export const describeAdjusted = (adjusted: AdjustedRate): string =>
  `With ${countAdjustments(adjusted)}: ${describeRate(adjusted.rate)}. As tested: ${describeRate(adjusted.tested)}.`;
