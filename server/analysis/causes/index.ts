/** Causes and habits, counted for each run, and the attempts behind each count. */
import { and, eq, inArray, isNotNull } from 'drizzle-orm';
import { median, sortBy, sumBy, uniq } from 'es-toolkit';
import type { Db } from '@/server/db/client';
import { overrideStands } from '@/server/db/judgement/overrides';
import { requireRun } from '@/server/db/runs';
import { attempts, diagnoses, overrides, tasks } from '@/server/db/schema';
import {
  type AttemptGroup,
  CAUSE_GROUPS,
  type CauseCounts,
  CAUSES,
  type Diagnosis,
} from '@/server/domain/causes';
import { PatchcourtError } from '@/server/domain/errors';
import { diagnoseRuns, ownDiagnosis } from './store';

const attemptsWithVerdict = (db: Db, runIds: readonly string[]) =>
  db
    .select({
      run_id: attempts.runId,
      attempt_id: attempts.id,
      task_id: tasks.name,
      sample: attempts.sample,
      verdict: attempts.verdict,
      overridden_to: overrides.verdict,
      diagnosis: diagnoses.diagnosis,
    })
    .from(attempts)
    .innerJoin(tasks, eq(tasks.id, attempts.taskId))
    .leftJoin(diagnoses, ownDiagnosis)
    .leftJoin(overrides, and(eq(overrides.attemptId, attempts.id), overrideStands))
    .where(and(inArray(attempts.runId, [...runIds]), isNotNull(attempts.verdict)))
    .orderBy(tasks.position, attempts.sample, attempts.id);

type Row = Awaited<ReturnType<typeof attemptsWithVerdict>>[number];
export type DiagnosedAttempt = Omit<Row, 'diagnosis'> & Diagnosis;

const hasFailed = ({ verdict }: DiagnosedAttempt) => verdict === 'unresolved';

/** The attempts behind a count. Those behind a median come largest first. */
export function attemptsIn(all: readonly DiagnosedAttempt[], group: AttemptGroup): DiagnosedAttempt[] {
  const largestFirst = (size: (one: DiagnosedAttempt) => number | null | undefined) =>
    sortBy(
      all.filter((one) => typeof size(one) === 'number'),
      [(one) => -(size(one) ?? 0)],
    );
  switch (group.by) {
    case 'failed':
      return all.filter(hasFailed);
    case 'main':
      return all.filter(({ findings }) => findings[0]?.cause === group.value);
    case 'applies':
      return all.filter(({ findings }) => findings.some(({ cause }) => cause === group.value));
    case 'undecided':
      return all.filter(({ undecided }) => undecided.includes(group.value));
    case 'tool':
      return all.filter(({ tools }) => tools.some(({ kind }) => kind === group.value));
    case 'ran_tests':
      return all.filter(({ ranTests }) => ranTests);
    case 'false_claim':
      return all.filter(({ falseClaim }) => falseClaim);
    case 'steps':
      return largestFirst(({ steps }) => steps);
    case 'patch':
      return largestFirst(({ patch }) => patch?.lines);
  }
}

function medians(
  all: readonly DiagnosedAttempt[],
  size: (one: DiagnosedAttempt) => number | null | undefined,
) {
  const of = (some: readonly DiagnosedAttempt[]) => {
    const known = some.flatMap((one) => size(one) ?? []);
    return known.length > 0 ? median(known) : null;
  };
  return {
    all: of(all),
    resolved: of(all.filter((one) => !hasFailed(one))),
    failed: of(all.filter(hasFailed)),
  };
}

function toolsOf(all: readonly DiagnosedAttempt[]) {
  const kinds = new Map<string, { names: Set<string>; calls: number; users: Set<number> }>();
  for (const { attempt_id, tools } of all) {
    for (const { kind, name, calls } of tools) {
      const total = kinds.get(kind) ?? { names: new Set(), calls: 0, users: new Set() };
      kinds.set(kind, {
        names: total.names.add(name),
        calls: total.calls + calls,
        users: total.users.add(attempt_id),
      });
    }
  }
  return [...kinds]
    .map(([kind, { names, calls, users }]) => ({
      kind,
      names: [...names].sort(),
      calls,
      attempts: users.size,
    }))
    .sort((a, b) => b.calls - a.calls);
}

function summarise(all: readonly DiagnosedAttempt[]) {
  const size = (group: AttemptGroup) => attemptsIn(all, group).length;
  const counts = CAUSES.map((value) => [
    value,
    Object.fromEntries(CAUSE_GROUPS.map((by) => [by, size({ by, value })])),
  ]);
  const withTranscript = all.filter(({ steps }) => steps !== null);
  return {
    /** Resolved or unresolved. */
    attempts: all.length,
    failed: size({ by: 'failed' }),
    /** They are counted by their tested verdicts. */
    overridden: all.filter(({ overridden_to }) => overridden_to).length,
    causes: Object.fromEntries(counts) as CauseCounts,
    habits: {
      with_transcript: withTranscript.length,
      median_steps: medians(all, ({ steps }) => steps),
      median_tool_calls: medians(withTranscript, ({ tools }) => sumBy(tools, ({ calls }) => calls)),
      median_patch_lines: medians(all, ({ patch }) => patch?.lines),
      median_patch_files: medians(all, ({ patch }) => patch?.files),
      ran_tests: {
        attempts: size({ by: 'ran_tests' }),
        of: all.filter(({ ranTests }) => ranTests !== null).length,
      },
      false_claims: { attempts: size({ by: 'false_claim' }), of: withTranscript.filter(hasFailed).length },
      tools: toolsOf(all),
    },
  };
}

/** The tasks on which every run has a verdict. A run that has none yet would leave nothing to show. */
function sharedTasks(rows: readonly Row[]): Set<string> {
  const runsOf = new Map<string, Set<string>>();
  for (const { task_id, run_id } of rows)
    runsOf.set(task_id, (runsOf.get(task_id) ?? new Set<string>()).add(run_id));
  const runs = uniq(rows.map(({ run_id }) => run_id)).length;
  return new Set([...runsOf].flatMap(([task, own]) => (own.size === runs ? task : [])));
}

export interface WhyOptions {
  /** Also count the tasks that only some of the runs have finished. */
  allTasks?: boolean;
  /** How long to spend on attempts that are not diagnosed yet. The rest are counted as `pending`. */
  forMs?: number;
}

export async function whyRunsFailed(db: Db, given: readonly string[], { allTasks, forMs }: WhyOptions = {}) {
  const runIds = uniq(given);
  const runs = await Promise.all(runIds.map((id) => requireRun(db, id)));
  const validation = runs.find(({ kind }) => kind === 'validation');
  if (validation)
    throw new PatchcourtError(
      'unsupported',
      `"${validation.id}" is a validation, which has no solver to explain.`,
    );
  await diagnoseRuns(db, runIds, forMs);

  const rows = await attemptsWithVerdict(db, runIds);
  const shared = sharedTasks(rows);
  const onlyShared = !allTasks && shared.size > 0;
  const counted = rows.filter(({ task_id }) => !onlyShared || shared.has(task_id));
  const diagnosed = counted.flatMap(({ diagnosis, ...row }) => (diagnosis ? [{ ...row, ...diagnosis }] : []));
  const technical = counted.filter(({ verdict }) => verdict === 'technical_failure');
  return {
    runs: runs.map(({ id, title, status }) => ({
      run_id: id,
      title,
      status,
      technical_failures: technical.filter(({ run_id }) => run_id === id).length,
      ...summarise(diagnosed.filter(({ run_id }) => run_id === id)),
    })),
    tasks: {
      shared: shared.size,
      all: uniq(rows.map(({ task_id }) => task_id)).length,
      only_shared: onlyShared,
    },
    pending: counted.length - technical.length - diagnosed.length,
    attempts: diagnosed satisfies DiagnosedAttempt[],
  };
}

export type WhyReport = Awaited<ReturnType<typeof whyRunsFailed>>;
