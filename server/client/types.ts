// These are published, so this file imports nothing. The server's routes are compiled against them.

export type Verdict = 'resolved' | 'unresolved' | 'technical_failure';

export interface Dataset {
  id: string;
  name: string;
  format: string;
  task_count: number;
  content_hash: string;
}

export interface Task {
  /** From 1. */
  index: number;
  task_id: string;
  title: string;
  labels: Record<string, string>;
  content_hash: string;
}

export interface LaunchOptions {
  /** A stored dataset's name or id. */
  dataset: string;
  /** Such as `agent`, `duo`, `null` or `golden`. An object holds the solver's own settings too. */
  solver: string | { name: string; [setting: string]: unknown };
  model?: string;
  /** A saved provider. Default: the server's own endpoint. */
  provider?: string;
  split?: string;
  tasks?: string[];
  samples?: number;
  maxTurns?: number;
  runId?: string;
  workers?: number;
  /** Dollars, for the whole run. */
  maxCost?: number;
  /** Any other setting, as in `run --config`. The options above win. */
  config?: {
    selection?: Record<string, unknown>;
    roles?: Record<string, Record<string, unknown>>;
    [setting: string]: unknown;
  };
}

export interface Progress {
  id: string;
  status: 'queued' | 'running' | 'paused' | 'finished' | 'cancelled';
  /** Why it is paused. */
  status_reason: string | null;
  counts: Record<Verdict | 'pending' | 'unscored', number>;
}

export interface Attempt {
  id: number;
  task_id: string;
  /** From 0. */
  sample: number;
  status: 'queued' | 'running' | 'finished' | 'cancelled';
  /** Null while pending, when cancelled, and where the task has no checks. */
  verdict: Verdict | null;
  /** A person's verdict, where one stands beside the tested `verdict`. */
  override?: { verdict: Verdict; reason: string };
  /** Set where a person found the task unfair. */
  excluded?: { reason: string };
  reason: string | null;
  explanation: string | null;
  flags: string[];
  scores: Record<string, number> | null;
  turns: number;
  /** Dollars. Null where unknown. */
  cost: number | null;
  buckets: Record<'fail_to_pass' | 'pass_to_pass' | 'fail_to_fail' | 'pass_to_fail', string[]>;
  candidate_sha256: string | null;
  /** Where the candidate is a whole package. */
  tree_hash?: string;
}

/** A `percent` is a fraction from 0 to 1. */
export interface Amount {
  value: number | null;
  unit: 'percent' | 'decimal' | 'count';
}

export interface ScoreboardPart {
  key: string;
  title: string;
  detail?: string;
}

export type Cell = string | null | Amount | { attempts: { run_id: string; id: number; state: string }[] };

/** A benchmark's own metrics. */
export interface Scoreboard {
  title: string;
  figures: (ScoreboardPart & Amount)[];
  tables: (ScoreboardPart & { columns: string[]; rows: Cell[][] })[];
  charts: (ScoreboardPart & {
    unit: Amount['unit'];
    series: { name: string; points: { turn: number; value: number }[] }[];
  })[];
  notes: string[];
}

export interface RunReport {
  run: Progress & {
    title: string;
    /** Such as `oracle`: reasons not to take the rate at face value. */
    labels: string[];
    /** Both rates, where a person overrode a verdict or excluded a task. */
    adjusted?: Record<'overrides' | 'excluded', number> & Record<'tested' | 'rate', { value: number } | null>;
    dataset: Pick<Dataset, 'id' | 'name' | 'content_hash'>;
    config: Record<string, unknown>;
    cost: number | null;
    tokens: number;
  };
  scoreboard?: Scoreboard;
  attempts: Attempt[];
}

export interface Comparison {
  /** These five count tasks. */
  paired: number;
  both: number;
  only_a: number;
  only_b: number;
  neither: number;
  /** B minus A, as a fraction, and its 95% interval. */
  difference: number;
  interval: readonly [low: number, high: number];
  p_value: number;
  conclusion: 'better' | 'worse' | 'inconclusive';
  sentence: string;
  warnings: { unfair: boolean; message: string }[];
  scoreboard?: { a: Scoreboard; b: Scoreboard };
}
