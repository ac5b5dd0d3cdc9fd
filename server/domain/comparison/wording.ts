import { agentInputsSchema, type InputFile } from '../agent-inputs';
import { canonicalJson } from '../hash';
import type { RunLabel } from '../run';
import { DEFAULT_DISK_MB } from '../run-config';
import type { RunFacts, TaskFacts } from '../run-facts';
import { stoppedEarly } from '../statistics';
import { listSome, plural } from '../words';
import type { PairedAnswer, pairRuns } from '.';
import { FEWEST_CLUSTERS, type PairedResult } from './paired';

export interface Difference {
  setting: string;
  a: unknown;
  b: unknown;
  /** It changes the conditions, not the contender. */
  unfair: boolean;
}

const GRADING = new Set([
  'grading',
  'test_timeout',
  'network',
  'cpus',
  'memory_mb',
  'disk_mb',
  'max_processes',
]);
const SOLVING = new Set([
  'withhold_tests',
  'solver_network',
  'max_turns',
  'hint',
  'timeout',
  'max_tokens',
  'max_attempt_cost',
]);
/** The simulated user and the judge are part of the test. */
const EXAMINERS = /^roles\.(user|judge)\.(model|temperature|top_p|reasoning_effort)$/;
/** These cannot change a verdict. */
const IGNORED = /^(selection|reuse)\b|^(roles|solver)\b.*\.(key_env|title)$/;

function flatten(value: unknown, path = ''): [string, unknown][] {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return [[path, value]];
  return Object.entries(value).flatMap(([key, inner]) => flatten(inner, path ? `${path}.${key}` : key));
}

/** A row for each given file, with enough of its hash to tell two versions apart. */
const byPath = (files: readonly InputFile[] = []) =>
  Object.fromEntries(
    files.map(({ path, sha256, kind = 'file' }) => [path, `${kind} ${sha256.slice(0, 12)}`]),
  );

export function configDifferences({ run: first }: RunFacts, { run: second }: RunFacts): Difference[] {
  const settingsOf = ({ config }: RunFacts['run']) =>
    new Map(
      flatten({
        disk_mb: DEFAULT_DISK_MB,
        ...config,
        files: byPath(agentInputsSchema.safeParse(config).data?.files),
      }),
    );
  const [a, b] = [settingsOf(first), settingsOf(second)];
  const hasTurns = a.get('max_turns') !== 1 || b.get('max_turns') !== 1;
  // A Duo's default is twice a single agent's, which is the same for each coder.
  const hasOneSolver = a.get('solver.name') === b.get('solver.name');
  const isUnfair = (setting: string) =>
    GRADING.has(setting) ||
    SOLVING.has(setting) ||
    EXAMINERS.test(setting) ||
    (setting === 'feedback' && hasTurns) ||
    (setting === 'max_steps' && hasOneSolver);
  return [...new Set([...a.keys(), ...b.keys()])]
    .filter((setting) => !IGNORED.test(setting))
    .map((setting) => ({
      setting,
      a: a.get(setting) ?? null,
      b: b.get(setting) ?? null,
      unfair: isUnfair(setting),
    }))
    .filter((difference) => canonicalJson(difference.a) !== canonicalJson(difference.b));
}

const ENOUGH_CLUSTERS = 20;

export interface Warning {
  code: string;
  /** The runs did not face the same conditions. Otherwise it only limits what the result shows. */
  unfair: boolean;
  message: string;
}

/** A fraction in percentage points, with its sign. */
export function signedPoints(fraction: number): string {
  const size = Math.abs(100 * fraction).toFixed(1);
  return `${size === '0.0' ? '' : fraction < 0 ? '−' : '+'}${size}`;
}

export const signedRange = (interval: readonly number[]): string => interval.map(signedPoints).join(' to ');

type Claims = Pick<PairedResult, 'conclusion' | 'on_these_repositories'>;

/** Only the per-task interval excludes zero. */
export const holdsOnlyHere = ({ conclusion, on_these_repositories: here }: Claims): boolean =>
  conclusion !== here;

export const conclusionInWords = (result: Claims): string =>
  holdsOnlyHere(result) ? `${result.on_these_repositories} on these repositories` : result.conclusion;

type Brief = Claims & Pick<PairedResult, 'difference' | 'interval' | 'tasks'>;

const inBrief = (result: Brief): string =>
  `${signedPoints(result.difference)} points (${signedRange(result.interval)}) on ${plural(result.tasks, 'task')}, ${conclusionInWords(result)}`;

/** Stands beside every result that technical failures are part of. */
export const failuresInWords = (without: Brief): string =>
  `Technical failures count as not resolved. Without them${without.tasks > 0 ? `: ${inBrief(without)}` : ', no task is left to compare'}.`;

export function sentenceOf(answer: PairedAnswer, a: string, b: string): string {
  const { conclusion, difference, interval, tasks, detectable_gap: gap } = answer;
  const points = `${signedPoints(difference)} points`;
  const looks = answer.test === 'sequential' ? ', allowing for an early stop' : '';
  if (holdsOnlyHere(answer)) {
    return (
      `${b} is ${answer.on_these_repositories} than ${a} on these repositories, and on others it is uncertain: ` +
      `${points} on ${plural(tasks, 'paired task')} (95% interval ${signedRange(answer.task_interval)} for these, ${signedRange(interval)} in general${looks}).`
    );
  }
  const claim =
    conclusion === 'inconclusive'
      ? `Whether ${b} is better than ${a} is inconclusive${answer.depends_on_failures ? ' because of technical failures' : ''}`
      : `${b} is ${conclusion} than ${a}`;
  const power =
    gap >= 1
      ? 'too few to detect any gap'
      : `enough to detect a gap of about ${(100 * gap).toFixed(1)} points`;
  return `${claim}: ${points} (95% interval ${signedRange(interval)}${looks}) on ${plural(tasks, 'paired task')}, ${power}.`;
}

const LABELS: Partial<Record<RunLabel, string>> = {
  oracle: 'is an oracle, not a solver',
  hidden_test_feedback: 'had feedback from the hidden tests',
  imported_logs: 'was graded elsewhere, from imported logs',
  emulated: 'ran images of another processor under emulation',
  translated: "had its agent's requests translated into another protocol",
  fork: 'is a fork of another attempt',
  provider_changed: 'was moved to another provider partway',
  no_cpu_limit: 'ran on an engine that cannot limit CPU use',
  no_memory_limit: 'ran on an engine that cannot limit memory',
  no_process_limit: 'ran on an engine that cannot limit processes',
};

function runWarnings(own: RunFacts, other: RunFacts, name: string): Warning[] {
  const warnings = own.run.labels.flatMap((label): Warning[] => {
    const unfair = !other.run.labels.includes(label);
    const message = `${name} ${LABELS[label]}${unfair ? ', unlike the other run' : ''}.`;
    return LABELS[label] ? [{ code: label, unfair, message }] : [];
  });
  if (stoppedEarly(own.run)) {
    const message = `${name} was stopped early by its experiment. The intervals allow for that, but a gap that ends a run early tends to overstate the true one.`;
    return [...warnings, { code: 'stopped_early', unfair: false, message }];
  }
  if (own.run.status === 'finished') return warnings;
  const message = `${name} is ${own.run.status}, so its figures may change.`;
  return [...warnings, { code: 'incomplete', unfair: false, message }];
}

const imagesOf = ({ attempts }: TaskFacts) =>
  [...new Set(attempts.flatMap(({ image_id }) => image_id ?? []))].sort().join();

function taskWarnings(pairs: readonly { a: TaskFacts; b: TaskFacts }[]): Warning[] {
  const warn = (code: string, what: string, differ: (a: TaskFacts, b: TaskFacts) => unknown): Warning[] => {
    const ids = pairs.filter(({ a, b }) => differ(a, b)).map(({ a }) => a.task_id);
    const message = `${plural(ids.length, 'task')} had ${what} in the two runs: ${listSome(ids)}.`;
    return ids.length > 0 ? [{ code, unfair: true, message }] : [];
  };
  const imagesDiffer = (a: TaskFacts, b: TaskFacts) =>
    imagesOf(a) && imagesOf(b) && imagesOf(a) !== imagesOf(b);
  return [
    ...warn('different_tasks', 'a different statement or tests', (a, b) => a.task_hash !== b.task_hash),
    ...warn('different_images', 'a different image', imagesDiffer),
  ];
}

function clusterWarnings({ clusters, tasks }: PairedResult, groups: number): Warning[] {
  if (groups === tasks || groups >= ENOUGH_CLUSTERS) return [];
  const origin = `The tasks come from only ${plural(groups, 'repository or group', 'repositories or groups')}`;
  const message = clusters
    ? `${origin}. The interval allows for that, and more repositories would narrow it.`
    : `${origin}, fewer than the ${FEWEST_CLUSTERS} that clustering needs. The interval is for single tasks, and speaks only for those.`;
  return [{ code: 'few_clusters', unfair: false, message }];
}

export function warningsOf(
  a: RunFacts,
  b: RunFacts,
  differences: readonly Difference[],
  { pairs, answer, countingFailures }: ReturnType<typeof pairRuns>,
): Warning[] {
  const settings = differences.filter(({ unfair }) => unfair).map(({ setting }) => setting);
  const conditions = {
    code: 'different_conditions',
    unfair: true,
    message: `The runs had different conditions: ${settings.join(', ')}.`,
  };
  const fragile = {
    code: 'technical_failures',
    unfair: false,
    message: `Technical failures decide the result. It is "${conclusionInWords(countingFailures)}" with them and "${conclusionInWords(answer.without_failures ?? answer)}" without. Retry them to settle it.`,
  };
  return [
    ...(settings.length > 0 ? [conditions] : []),
    ...taskWarnings(pairs.map((pair) => ({ a: pair.a.task, b: pair.b.task }))),
    ...runWarnings(a, b, 'Run A'),
    ...runWarnings(b, a, 'Run B'),
    ...(answer.depends_on_failures ? [fragile] : []),
    ...clusterWarnings(answer, new Set(pairs.map(({ cluster }) => cluster)).size),
  ];
}
