import { type AttemptState, stateOf } from '../run';
import type { AttemptFacts, RunFacts, TaskFacts } from '../run-facts';
import { plural } from '../words';

/** `percent` takes a fraction, `decimal` shows three places, and `count` a whole number. */
export type Unit = 'percent' | 'decimal' | 'count';

/** A null value is one that cannot be worked out. It is shown as a dash, never as zero. */
export interface Amount {
  value: number | null;
  unit: Unit;
}

export interface AttemptLink {
  run_id: string;
  id: number;
  state: AttemptState;
}

/** Text, an amount, or marks that link to attempts. */
export type Cell = string | null | Amount | { attempts: AttemptLink[] };

/** Scripts read parts by `key`, and comparisons pair them by it. */
interface Part {
  key: string;
  title: string;
  /** A short line on what it counts. */
  detail?: string;
}

export interface Figure extends Part, Amount {
  /** Where it is a mean over tasks and more is better, what comparisons pair. `span` is the width of its scale. */
  per_task?: { span: number; values: { task_id: string; cluster: string; value: number }[] };
}

export interface ScoreTable extends Part {
  /** The first column names the row, and no two rows share a name. */
  columns: string[];
  rows: [string, ...Cell[]][];
}

export interface TurnChart extends Part {
  unit: Unit;
  /** A handful at most. Turn 0 may stand for the untouched task. */
  series: { name: string; points: { turn: number; value: number }[] }[];
}

/** A benchmark's own metrics as plain data. The CLI and the dashboard draw it, and know no benchmark. */
export interface Scoreboard {
  title: string;
  /** What the figures depend on beside the solver, in a few words. */
  setting?: string;
  /** Its run was, so comparisons must allow for that. */
  stopped_early?: true;
  figures: Figure[];
  tables: ScoreTable[];
  charts: TurnChart[];
  notes: string[];
}

export const percent = (value: number | null): Amount => ({ value, unit: 'percent' });
export const decimal = (value: number | null): Amount => ({ value, unit: 'decimal' });
export const count = (value: number | null): Amount => ({ value, unit: 'count' });

export const attemptsCell = ({ run }: RunFacts, attempts: readonly AttemptFacts[]): Cell => ({
  attempts: attempts.map((attempt) => ({ run_id: run.id, id: attempt.id, state: stateOf(attempt) })),
});

/** The tasks that have a label, by its values in alphabetical order. */
export function groupByLabel(tasks: readonly TaskFacts[], label: string): [string, TaskFacts[]][] {
  const names = new Set(tasks.flatMap(({ labels }) => labels[label] ?? []));
  return [...names].sort().map((name) => [name, tasks.filter(({ labels }) => labels[label] === name)]);
}

/** The share of the attempts with a verdict that are resolved. A technical failure counts against it. */
export function passRate(tasks: readonly TaskFacts[]) {
  const judged = tasks.flatMap(({ attempts }) => attempts.filter(({ verdict }) => verdict !== null));
  const resolved = judged.filter(({ verdict }) => verdict === 'resolved').length;
  return {
    judged,
    rate: judged.length === 0 ? null : resolved / judged.length,
    failures: judged.filter(({ verdict }) => verdict === 'technical_failure').length,
    tally: `${resolved} of ${plural(judged.length, 'attempt')}`,
  };
}
