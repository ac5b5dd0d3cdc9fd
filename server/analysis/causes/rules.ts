/** The rules that say where a failed attempt went wrong. */
import { sumBy } from 'es-toolkit';
import { readablePart, traitsOf } from '@/server/domain/answers';
import { type Cause, CAUSES, type Diagnosis, type Finding, type StepPlace } from '@/server/domain/causes';
import type { Role, StopReason } from '@/server/domain/events';
import { BENCHMARK_ROLES } from '@/server/domain/model-settings';
import { isBlank, parsePatch, pathsOf } from '@/server/domain/patch';
import type { PublicTask } from '@/server/domain/task';
import type { Bucket } from '@/server/domain/tests';
import type { Reason } from '@/server/domain/verdict';
import { listSome, plural } from '@/server/domain/words';
import { isTestPath } from '@/server/grading/protected-paths';
import {
  finalClaim,
  loopAtEnd,
  openedFiles,
  ranTests,
  stepsIn,
  toolsUsed,
  type TranscriptRow,
} from './conduct';

/** Raise it when the same attempt may get another diagnosis. Stored ones are then made again. */
export const CAUSE_RULES_VERSION = 2;

/** All that the rules know of an attempt that is resolved or unresolved. */
export interface AttemptRecords {
  failed: boolean;
  reason: Reason;
  explanation: string;
  stopReason: StopReason | null;
  task: Pick<PublicTask, 'answer' | 'workdir' | 'starter' | 'publicTestCommand'>;
  /** Null for an imported log that came without its patch. */
  candidate: Buffer | null;
  /** The reference fix, where it is a patch. */
  reference: Buffer | null;
  buckets: Record<Bucket, number>;
  /** The tests that should have kept passing, and that reported something else. */
  reportedBroken: number;
  /** The events of its turns, a fork's inherited ones included. */
  transcript: readonly TranscriptRow[];
  /** The role whose candidate each turn chose, by the turn's id and oldest first. */
  authors: ReadonlyMap<number, Role>;
}

const LIMITS: Partial<Record<StopReason, string>> = {
  step_limit: 'It was stopped at the step limit.',
  token_limit: 'It was stopped at the token limit.',
  time_limit: 'It was stopped at the time limit.',
  cost_limit: 'It was stopped at the cost limit.',
  context_overflow: 'The conversation outgrew the context window.',
  truncated_output: 'Its replies were cut off at the limit on output.',
};

const ERRORS: Partial<Record<StopReason, string>> = {
  malformed_calls: 'Its tool calls were malformed.',
  empty_reply: 'Its replies were empty.',
  content_filter: "The provider's content filter stopped it.",
  agent_failed: "The agent's own program failed.",
};

const isProse = (file: string) =>
  /^(docs?|\.changeset)\/|\.(md|rst|adoc)$|(^|\/)(CHANGE(S|LOG)|NEWS|HISTORY|AUTHORS)(\.txt)?$/.test(file);

/** A fix often comes with tests and release notes, which are not the place of the fault. */
function referenceFiles(reference: Buffer | null) {
  const all = reference ? parsePatch(reference) : [];
  const code = all.filter(({ paths }) => !paths.every((file) => isTestPath(file) || isProse(file)));
  const files = code.length > 0 ? code : all;
  return { all: pathsOf(files), existing: files.flatMap(({ oldPath }) => oldPath ?? []) };
}

function changeOf({ candidate, task }: AttemptRecords) {
  const { hasFiles, isOneFile } = traitsOf(task);
  if (!candidate || !hasFiles) return null;
  if (isOneFile) {
    const code = candidate.toString().trim();
    const isEmpty = code === '' || code === task.starter?.trim();
    return { isEmpty, paths: [], files: Number(!isEmpty), lines: isEmpty ? 0 : code.split('\n').length };
  }
  const readable = readablePart(candidate);
  const files = parsePatch(readable);
  const lines = sumBy(files, ({ text }) => {
    const patch = text.toString('latin1');
    const start = patch.indexOf('\n@@ ');
    return start === -1 ? 0 : (patch.slice(start).match(/\n[+-]/g)?.length ?? 0);
  });
  return { isEmpty: isBlank(readable), paths: pathsOf(files), files: files.length, lines };
}

/** What each rule saw. Null where the records do not show whether it applies. */
type Seen = Partial<Record<Cause, string | false | null | undefined>>;

/** The rules about the change itself, for a candidate that was tested. */
function faultsOfChange(
  records: AttemptRecords,
  own: readonly TranscriptRow[],
  changed: string[] | null,
): Seen {
  const { buckets, task, explanation } = records;
  const fixedTargets = buckets.fail_to_pass > 0 && buckets.fail_to_fail === 0;
  // Hidden tests that cannot load without the fix silence their neighbours too. That is no breakage.
  const broken = fixedTargets ? buckets.pass_to_fail : records.reportedBroken;
  const broke_tests = broken > 0 && explanation;
  if (fixedTargets) return { broke_tests };
  if (traitsOf(task).isOneFile) return { broke_tests, right_place: explanation };

  const { all, existing } = referenceFiles(records.reference);
  if (all.length === 0 || !changed) return { broke_tests, never_opened: null, right_place: null };
  const hit = all.filter((file) => changed.includes(file));
  if (hit.length > 0) {
    const missed = all.filter((file) => !hit.includes(file));
    const rest = missed.length > 0 ? `, but not ${listSome(missed)}` : '';
    return { broke_tests, right_place: `It changed ${listSome(hit)}, as the reference does${rest}.` };
  }
  const opened = openedFiles(own, stepsIn(own));
  const neverOpened =
    existing.length > 0 && opened && !existing.some((file) => opened.has(file, task.workdir));
  return {
    broke_tests,
    never_opened: neverOpened && `The reference changes ${listSome(existing)}.`,
    changed_elsewhere:
      !neverOpened &&
      changed.length > 0 &&
      `It changed ${listSome(changed)}. The reference changes ${listSome(all)}.`,
  };
}

function findingsOf(
  records: AttemptRecords,
  own: readonly TranscriptRow[],
  change: ReturnType<typeof changeOf>,
  tested: boolean | null,
): Pick<Diagnosis, 'findings' | 'undecided'> {
  const { reason, explanation, stopReason } = records;
  const steps = stepsIn(own);
  const loop = loopAtEnd(own, steps);
  const isEmpty = reason === 'empty_patch' || change?.isEmpty === true;
  const isRejected = reason === 'patch_does_not_apply';
  const faults = faultsOfChange(records, own, isEmpty ? [] : (change?.paths ?? null));
  const seen: Seen = {
    ...(isEmpty || isRejected ? { never_opened: faults.never_opened } : faults),
    looped:
      steps.length === 0
        ? null
        : (loop !== null || stopReason === 'looping') &&
          'It kept making the same calls, with the same results.',
    hit_limit: stopReason && LIMITS[stopReason],
    agent_error: stopReason !== null && ERRORS[stopReason],
    no_change: isEmpty && (reason === 'empty_patch' ? explanation : 'It left the files as they were.'),
    patch_rejected: isRejected && explanation,
    never_tested: tested === null ? null : !tested && `It ran no test in ${plural(steps.length, 'step')}.`,
  };
  const last = steps.at(-1)?.place;
  const places: Partial<Record<Cause, StepPlace>> = {
    looped: loop ?? last,
    hit_limit: last,
    agent_error: last,
  };
  const findings = CAUSES.flatMap((cause): Finding[] => {
    const detail = seen[cause];
    return detail ? [{ cause, detail, step: places[cause] }] : [];
  });
  return {
    findings: findings.length > 0 ? findings : [{ cause: 'unknown', detail: explanation }],
    undecided: CAUSES.filter((cause) => seen[cause] === null),
  };
}

const NOT_SOLVERS: readonly Role[] = [...BENCHMARK_ROLES, 'harness', 'evaluator'];

export function diagnose(records: AttemptRecords): Diagnosis {
  const { failed, task, transcript, authors, stopReason } = records;
  const everyStep = stepsIn(transcript.filter(({ role }) => !NOT_SOLVERS.includes(role)));
  // Of a Duo, the coder whose patch counts, and whoever made the patches that it went on from.
  const author = [...authors.values()].at(-1) ?? 'executor';
  const own = transcript.filter(({ role, turnId }) => role === author || role === authors.get(turnId));
  const steps = stepsIn(own);
  const change = changeOf(records);
  const { hasFiles } = traitsOf(task);
  const tested = hasFiles ? ranTests(steps, task.publicTestCommand) : null;
  const mayClaim = failed && hasFiles && (stopReason === 'finished' || stopReason === null);
  return {
    ...(failed ? findingsOf(records, own, change, tested) : { findings: [], undecided: [] }),
    steps: everyStep.length || null,
    tools: toolsUsed(everyStep),
    patch: change && { files: change.files, lines: change.lines },
    ranTests: tested,
    falseClaim: mayClaim ? finalClaim(steps) : null,
  };
}
