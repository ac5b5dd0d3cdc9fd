/** Where a failed attempt went wrong, and the habits of any attempt. The rules are in server/analysis/causes. */
import type { StepReference } from './events';

/** In the order in which they are tried: the first that applies to an attempt is its main cause. */
export const CAUSES = [
  'looped',
  'hit_limit',
  'agent_error',
  'no_change',
  'patch_rejected',
  'never_opened',
  'broke_tests',
  'changed_elsewhere',
  'never_tested',
  'right_place',
  'unknown',
] as const;
export type Cause = (typeof CAUSES)[number];

export const CAUSE_NAMES: Record<Cause, string> = {
  looped: 'Looped',
  hit_limit: 'Hit a limit',
  agent_error: 'Ended on an error',
  no_change: 'Made no change',
  patch_rejected: 'Gave a patch that does not apply',
  never_opened: 'Never opened a file that the reference changes',
  broke_tests: 'Broke other tests',
  changed_elsewhere: 'Changed only other files than the reference',
  never_tested: 'Never ran a test',
  right_place: 'Changed the right place and failed',
  unknown: 'Unknown',
};

/** These catch what the others leave, and are shown only where an attempt has them. */
const REMAINDERS: readonly Cause[] = ['agent_error', 'patch_rejected', 'changed_elsewhere', 'unknown'];

export type CauseCounts = Record<Cause, { main: number; applies: number; undecided: number }>;

export const causesToShow = (runs: readonly { causes: CauseCounts }[]): Cause[] =>
  CAUSES.filter(
    (cause) => !REMAINDERS.includes(cause) || runs.some(({ causes }) => causes[cause].applies > 0),
  );

export type StepPlace = Omit<StepReference, 'number'>;

export interface Finding {
  cause: Cause;
  /** One sentence on what the rule saw. */
  detail: string;
  step?: StepPlace;
}

export interface ToolUse {
  name: string;
  /** What it does, such as `shell` or `read`. A tool that is not known is its own kind. */
  kind: string;
  calls: number;
}

/** A null stands for what the attempt's records do not show. */
export interface Diagnosis {
  /** The main cause comes first. Empty for a resolved attempt. */
  findings: Finding[];
  /** The causes that its records can neither show nor rule out. */
  undecided: Cause[];
  steps: number | null;
  tools: ToolUse[];
  patch: { files: number; lines: number } | null;
  ranTests: boolean | null;
  /** The sentence in which the solver says that it succeeded, where the tests say otherwise. */
  falseClaim: { quote: string; step: StepPlace } | null;
}

export const CAUSE_GROUPS = ['main', 'applies', 'undecided'] as const;
export const HABIT_GROUPS = ['ran_tests', 'false_claim', 'steps', 'patch'] as const;

/** The attempts behind one figure. */
export type AttemptGroup =
  | { by: (typeof CAUSE_GROUPS)[number]; value: Cause }
  | { by: 'tool'; value: string }
  | { by: 'failed' | (typeof HABIT_GROUPS)[number] };

/** The habits that are medians, in the order in which they are shown. */
export const MEDIANS = [
  { key: 'median_steps', name: 'Steps', by: 'steps' },
  { key: 'median_tool_calls', name: 'Tool calls', by: 'steps' },
  { key: 'median_patch_lines', name: 'Lines changed', by: 'patch' },
  { key: 'median_patch_files', name: 'Files changed', by: 'patch' },
] as const;
