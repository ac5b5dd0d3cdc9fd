import { type Verdict, VERDICTS } from './verdict';

export const RUN_STATUSES = ['queued', 'running', 'paused', 'finished', 'cancelled'] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

/** A fork is a run of one attempt that goes on from a turn of another run, whose score it cannot touch. */
export const RUN_KINDS = ['run', 'validation', 'import', 'fork'] as const;
export type RunKind = (typeof RUN_KINDS)[number];

/** Why a run's rate is not a plain leaderboard number. Shown wherever the rate is. */
export const RUN_LABELS = [
  'oracle',
  'imported_logs',
  'imported_evidence',
  'official_grading',
  'hidden_test_feedback',
  'emulated',
  'translated',
  'fork',
  'provider_changed',
  'no_cpu_limit',
  'no_memory_limit',
  'no_process_limit',
  'stopped_early',
] as const;
export type RunLabel = (typeof RUN_LABELS)[number];

/** A role that was moved to another provider when its run was resumed. */
export interface ProviderChange {
  at: string;
  role: string;
  from: { provider: string | null; base_url: string };
  to: { provider: string | null; base_url: string };
  /** The role's calls that had been answered by then. */
  calls_before: number;
}

/** What a paused run waits for, if it is to go on by itself. `arm`: another of its experiment, which is paused. */
export type RunWait = 'provider' | 'worker' | 'registry' | 'pull_limit' | 'arm';

export const ATTEMPT_STATUSES = ['queued', 'running', 'finished', 'cancelled'] as const;
export type AttemptStatus = (typeof ATTEMPT_STATUSES)[number];

export const ATTEMPT_STATES = ['queued', 'running', 'cancelled', ...VERDICTS, 'unscored'] as const;
export type AttemptState = (typeof ATTEMPT_STATES)[number];

/** An attempt's verdict, or why it has none. */
export const stateOf = (attempt: { status: AttemptStatus; verdict: Verdict | null }): AttemptState =>
  attempt.status === 'finished' ? (attempt.verdict ?? 'unscored') : attempt.status;

export interface RunCounts {
  resolved: number;
  unresolved: number;
  technical_failure: number;
  /** Attempts without an end, cancelled ones included. */
  pending: number;
  /** Finished attempts on tasks that have no checks. */
  unscored: number;
}

export const LEFT_OUT_REASONS = [
  'broken',
  'flaky',
  'held',
  'no_prediction',
  'no_log',
  'not_in_dataset',
] as const;

/** Tasks that a run's selection named or implied, and why it does not hold them. */
export interface LeftOutGroup {
  reason: (typeof LEFT_OUT_REASONS)[number];
  task_ids: string[];
}

export const isOver = (status: RunStatus): boolean => status === 'finished' || status === 'cancelled';

/** The commands that a reason offers to a terminal. A page has controls for them. */
const RAISE_THE_CAP = / To go on: patchcourt (?:experiments )?resume \S+ --max-cost ([\d.]+)$/;
const OTHER_COMMAND = / (Where \w+ is set, run|Run|To go on): patchcourt .*$/;

export const namesKeyFault = (reason: string): boolean =>
  / (needs a key|refused the (saved )?key|denies access|says that the quota)|key's variable|saved key of|no key has|this run's key/.test(
    reason,
  );

/** The cap that the reason suggests, if the run paused at its cap. */
export function suggestedCap(reason: string): number | null {
  const dollars = RAISE_THE_CAP.exec(reason)?.[1];
  return dollars ? Number(dollars) : null;
}

export const withoutCommands = (reason: string): string => reason.replace(OTHER_COMMAND, '');
