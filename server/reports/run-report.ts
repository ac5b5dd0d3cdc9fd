import { and, asc, eq } from 'drizzle-orm';
import { groupBy, pick, uniq } from 'es-toolkit';
import { batches, type Db } from '@/server/db/client';
import { artifactsOf, resultsOf } from '@/server/db/evaluations';
import { decisionsOf, type Note, notesOf } from '@/server/db/judgement/list';
import { describeSpend, duosOf, duoSummary, passRates, ratesByTurn, runSpend } from '@/server/db/run-metrics';
import { type RunSummary, summaryOf } from '@/server/db/run-summary';
import type { Run } from '@/server/db/runs';
import { artifacts, attempts, evaluations, events, tasks } from '@/server/db/schema';
import { lanesOf } from '@/server/db/turns';
import { sha256 } from '@/server/domain/hash';
import { TREE_LISTING } from '@/server/domain/task';
import { groupByBucket } from '@/server/domain/tests';
import { phaseSpans, timeWorked, type WorkClock } from '@/server/domain/timeline';
import { runScoreboard } from './run-facts';

const EMPTY = sha256('');

function secondsWorked(clock: WorkClock): number | null {
  const ms = timeWorked(clock);
  return ms === null ? null : Math.round(ms) / 1000;
}

/** The `run` object of the CLI's JSON. */
export function describeRun({ run, dataset, counts, adjusted }: RunSummary) {
  return {
    ...pick(run, ['id', 'kind', 'title', 'status']),
    status_reason: run.statusReason,
    counts,
    adjusted: adjusted ?? undefined,
    labels: run.labels,
    left_out: run.leftOut,
    dataset: { id: dataset.id, name: dataset.name, content_hash: dataset.contentHash },
    config: run.config,
    provider_changes: run.providerChanges.length > 0 ? run.providerChanges : undefined,
    workers: run.concurrency,
    max_cost: run.maxCost,
    experiment_id: run.experimentId ?? undefined,
    created_at: run.createdAt,
    started_at: run.startedAt,
    finished_at: run.finishedAt,
    work_seconds: secondsWorked(run),
  };
}

/** Logs do not say what their run spent. */
const unknownCost = ({ labels }: Run): { cost?: null } =>
  labels.includes('imported_logs') ? { cost: null } : {};

/** What people said of an attempt and of its task. A field is absent where they said nothing. */
async function judgementLookup(db: Db, runId: string) {
  const [{ overrides, excluded }, notes] = await Promise.all([decisionsOf(db, runId), notesOf(db, runId)]);
  const notesByTask = groupBy(notes, (note) => note.index);
  return (attemptId: number, task: { name: string; position: number }) => {
    const own = notesByTask[task.position]?.filter(({ attempt_id: id }) => id === null || id === attemptId);
    const texts = (wanted: Note['kind']) => {
      const found = uniq(own?.flatMap(({ kind, text }) => (kind === wanted ? text : [])) ?? []);
      return found.length > 0 ? found : undefined;
    };
    return {
      override: overrides.get(attemptId),
      excluded: excluded.get(task.name),
      tags: texts('tag'),
      notes: texts('note'),
    };
  };
}

async function describeAttempts(db: Db, run: Run) {
  const rows = await db
    .select({
      attempt: attempts,
      name: tasks.name,
      position: tasks.position,
      imageId: evaluations.imageId,
      candidateHash: evaluations.candidateHash,
      gradedHash: evaluations.gradedHash,
      reusedFrom: evaluations.reusedFrom,
      treeHash: artifacts.hash,
    })
    .from(attempts)
    .innerJoin(tasks, eq(tasks.id, attempts.taskId))
    .leftJoin(evaluations, eq(evaluations.id, attempts.evaluationId))
    .leftJoin(artifacts, and(eq(artifacts.evaluationId, evaluations.id), eq(artifacts.name, TREE_LISTING)))
    .where(eq(attempts.runId, run.id))
    .orderBy(asc(tasks.position), asc(attempts.sample));
  const duos = await duosOf(db, run.id);
  const judgementOf = await judgementLookup(db, run.id);
  const described = [];
  for (const batch of batches(rows, 200)) {
    const evaluationIds = batch.flatMap(({ attempt }) => attempt.evaluationId ?? []);
    const results = await resultsOf(db, evaluationIds);
    for (const { attempt, candidateHash, ...row } of batch) {
      const tests = results.get(attempt.evaluationId ?? 0) ?? [];
      described.push({
        id: attempt.id,
        task_id: row.name,
        index: row.position,
        ...pick(attempt, ['sample', 'status', 'verdict', 'reason', 'explanation']),
        ...judgementOf(attempt.id, row),
        flags: attempt.flags.map(({ code }) => code),
        flag_details: attempt.flags,
        scores: attempt.scores,
        turns: attempt.turns,
        stop_reason: attempt.stopReason,
        ...describeSpend(attempt),
        ...unknownCost(run),
        duo: duos.get(attempt.id),
        buckets: groupByBucket(tests),
        missing: tests.filter(({ status }) => status === 'missing').map((test) => test.name),
        evaluation_id: attempt.evaluationId,
        reused: row.reusedFrom !== null,
        image_id: row.imageId,
        patch_produced: candidateHash !== null && candidateHash !== EMPTY,
        candidate_sha256: candidateHash,
        graded_sha256: row.gradedHash,
        tree_hash: row.treeHash ?? undefined,
        started_at: attempt.startedAt,
        finished_at: attempt.finishedAt,
        work_seconds: secondsWorked(attempt),
      });
    }
  }
  return described;
}

/** What `run` prints. */
export async function runReport(db: Db, run: Run) {
  const described = await describeAttempts(db, run);
  const imageIds = uniq(described.flatMap(({ image_id }) => image_id ?? []));
  const images = { image_id: imageIds.length === 1 ? (imageIds[0] ?? null) : null, image_ids: imageIds };
  const summary = describeRun(await summaryOf(db, run));
  const metrics = {
    ...(await runSpend(db, run.id)),
    ...unknownCost(run),
    ...(await passRates(db, run.id)),
    by_turn: await ratesByTurn(db, run.id, run.config.max_turns),
    duo: run.config.solver.name === 'duo' ? await duoSummary(db, run.id) : undefined,
  };
  const scoreboard = (await runScoreboard(db, run)) ?? undefined;
  return { run: { ...summary, ...images, ...metrics }, scoreboard, attempts: described };
}

export type RunReport = Awaited<ReturnType<typeof runReport>>;
export type AttemptReport = RunReport['attempts'][number];

/** What `show` adds to an attempt. */
export async function attemptDetails(db: Db, { id, evaluation_id: evaluationId }: AttemptReport) {
  const phases = await db
    .select()
    .from(events)
    .where(and(eq(events.attemptId, id), eq(events.type, 'phase')))
    .orderBy(asc(events.id));
  const files = evaluationId ? await artifactsOf(db, evaluationId) : [];
  return {
    tests: evaluationId ? ((await resultsOf(db, [evaluationId])).get(evaluationId) ?? []) : [],
    timeline: phaseSpans(phases).map(({ phase, role, startedAt, endedAt }) => ({
      phase,
      role,
      started_at: startedAt,
      duration_ms: endedAt && endedAt.getTime() - startedAt.getTime(),
    })),
    side_conversations: (await lanesOf(db, eq(events.attemptId, id))).map((lane) => ({
      ...pick(lane, ['turn', 'role', 'lane', 'parent', 'purpose']),
      title: lane.title ?? null,
      ...pick(lane, ['steps', 'tokens', 'cost', 'models']),
    })),
    artifacts: files.map((file) => ({ name: file.name, size: file.size, sha256: file.sha256 })),
  };
}
