import { and, asc, eq, inArray } from 'drizzle-orm';
import { pick } from 'es-toolkit';
import { getBlob } from '@/server/db/blobs';
import { batches, type Db } from '@/server/db/client';
import { listTasks, requireDataset } from '@/server/db/datasets';
import { type Evaluation, resultsOf } from '@/server/db/evaluations';
import { requireRun, type Run } from '@/server/db/runs';
import { artifacts, attempts, candidates, evaluations, events, tasks, turns } from '@/server/db/schema';
import { traitsOf } from '@/server/domain/answers';
import type { TaskFacts } from '@/server/domain/run-facts';
import type { ExportForm } from '../exports/publish';
import { HashedFolderWriter } from '../hashed-folder';
import { runFacts } from '../run-facts';
import { writeJudgement } from './judgement';
import {
  attachmentFile,
  attemptFolder,
  type AttemptRecord,
  type BoundFile,
  EVIDENCE_SCHEMA,
  FACTS,
  inputFile,
  RECORD,
  TASK_LIST,
  taskFile,
  TRANSCRIPT,
  type TurnRecord,
} from './layout';

async function loadAttempts(db: Db, ids: number[]) {
  const [rows, turnRows, evaluationRows] = await Promise.all([
    db.select().from(attempts).where(inArray(attempts.id, ids)),
    db.select().from(turns).where(inArray(turns.attemptId, ids)).orderBy(asc(turns.id)),
    db.select().from(evaluations).where(inArray(evaluations.attemptId, ids)).orderBy(asc(evaluations.id)),
  ]);
  const turnIds = turnRows.map(({ id }) => id);
  const evaluationIds = evaluationRows.map(({ id }) => id);
  const [candidateRows, artifactRows, results] = await Promise.all([
    db.select().from(candidates).where(inArray(candidates.turnId, turnIds)).orderBy(asc(candidates.role)),
    db
      .select()
      .from(artifacts)
      .where(inArray(artifacts.evaluationId, evaluationIds))
      .orderBy(asc(artifacts.name)),
    resultsOf(db, evaluationIds),
  ]);
  return { rows, turnRows, evaluationRows, candidateRows, artifactRows, results };
}

type Loaded = Awaited<ReturnType<typeof loadAttempts>>;
type Copy = (path: string, hash: string) => Promise<BoundFile>;

async function turnRecord(
  loaded: Loaded,
  turn: Loaded['turnRows'][number],
  extension: string,
  copy: Copy,
): Promise<TurnRecord> {
  const place = `turn-${turn.number}`;
  const own = loaded.candidateRows.filter(({ turnId }) => turnId === turn.id);
  const evaluationRecord = async (row: Evaluation, i: number) => {
    const folder = `${place}/evaluation-${i + 1}`;
    const candidate = own.find(({ id }) => id === row.candidateId);
    const files = loaded.artifactRows.filter(({ evaluationId }) => evaluationId === row.id);
    const copied: Record<string, BoundFile> = {};
    for (const { name, hash } of files)
      copied[name] = await copy(`${folder}/${name.replace(/[^\w.-]|^\./g, '_')}`, hash);
    const { command, flags, gradedHash, logHash } = row;
    return {
      role: candidate?.role ?? null,
      task_hash: row.taskHash,
      dataset_hash: row.datasetHash,
      image_id: row.imageId,
      command,
      exit_code: row.exitCode,
      ...pick(row, ['verdict', 'reason', 'explanation', 'scores', 'evidence']),
      flags: flags.map((flag) => ({ ...flag })),
      rules_version: row.rulesVersion,
      tests: loaded.results.get(row.id) ?? [],
      log: logHash ? await copy(`${folder}/eval.log`, logHash) : null,
      graded:
        gradedHash && gradedHash !== candidate?.hash
          ? await copy(`${folder}/graded.${extension}`, gradedHash)
          : null,
      artifacts: copied,
      counts: row.id === turn.evaluationId,
      duration_ms: row.durationMs,
      graded_at: row.createdAt.toISOString(),
    };
  };
  return {
    number: turn.number,
    stop_reason: turn.stopReason,
    selection: turn.selection,
    feedback: turn.feedback,
    started_at: turn.startedAt.toISOString(),
    finished_at: turn.finishedAt?.toISOString() ?? null,
    candidates: await Promise.all(
      own.map(async ({ role, chosen, stopReason, withheldPaths, hash }) => ({
        role,
        chosen,
        stop_reason: stopReason,
        withheld_paths: withheldPaths,
        file: await copy(`${place}/${role}.${extension}`, hash),
      })),
    ),
    evaluations: await Promise.all(
      loaded.evaluationRows.filter(({ turnId }) => turnId === turn.id).map(evaluationRecord),
    ),
  };
}

async function writeTranscript(db: Db, attemptId: number, loaded: Loaded, copy: Copy): Promise<string> {
  const rows = await db.select().from(events).where(eq(events.attemptId, attemptId)).orderBy(asc(events.id));
  for (const hash of new Set(rows.flatMap(({ attachment }) => attachment ?? [])))
    await copy(attachmentFile(hash), hash);
  const numbers = new Map(loaded.turnRows.map(({ id, number }) => [id, number]));
  const lines = rows.map(({ turnId, role, at, attachment, body }) =>
    JSON.stringify({ turn: numbers.get(turnId), role, at, attachment, event: body }),
  );
  return lines.map((line) => `${line}\n`).join('');
}

async function writeTask(db: Db, out: HashedFolderWriter, run: Run, task: TaskFacts): Promise<void> {
  const [row] = await db
    .select()
    .from(tasks)
    .where(and(eq(tasks.datasetId, run.datasetId), eq(tasks.position, task.index)));
  if (!row) return;
  const { name, title, labels, image, sealed } = row;
  await out.writeJson(taskFile(task.index), { name, title, labels, image, public: row.public, sealed });
  const extension = traitsOf(row.public).fileName.replace(/.*\./, '');
  for (const batch of batches(task.attempts, 50)) {
    const ids = batch.map(({ id }) => id);
    const loaded = await loadAttempts(db, ids);
    for (const attempt of loaded.rows) {
      const folder = attemptFolder(task.index, attempt.sample);
      const copy: Copy = async (path, hash) => ({
        path,
        sha256: await out.write(`${folder}/${path}`, await getBlob(db, hash)),
      });
      const record: AttemptRecord = {
        task_id: name,
        sample: attempt.sample,
        flags: attempt.flags.map((flag) => ({ ...flag })),
        model_calls: attempt.modelCalls,
        unpriced_calls: attempt.unpricedCalls,
        known_cost: attempt.cost,
        turns: await Promise.all(
          loaded.turnRows
            .filter(({ attemptId }) => attemptId === attempt.id)
            .map((turn) => turnRecord(loaded, turn, extension, copy)),
        ),
      };
      await out.writeJson(`${folder}/${RECORD}`, record);
      await out.write(`${folder}/${TRANSCRIPT}`, await writeTranscript(db, attempt.id, loaded, copy));
    }
  }
}

/** Fills an empty folder, from one snapshot of the store, so that it is consistent even while the run goes on. */
export function writeEvidence(store: Db, { id }: Pick<Run, 'id'>, root: string): Promise<void> {
  const snapshot = { isolationLevel: 'repeatable read', accessMode: 'read only' } as const;
  return store.transaction(async (db) => {
    const run = await requireRun(db, id);
    const out = new HashedFolderWriter(root);
    const facts = await runFacts(db, run);
    const known = await listTasks(db, run.datasetId);
    const { excerptHashes } = await requireDataset(db, run.datasetId);
    await out.writeJson(FACTS, facts);
    await writeJudgement(db, out, facts);
    await out.writeJson(TASK_LIST, {
      format: facts.dataset.format,
      task_hashes: excerptHashes ?? known.map(({ contentHash }) => contentHash),
    });
    for (const hash of new Set(run.config.files?.map(({ sha256 }) => sha256)))
      await out.write(inputFile(hash), await getBlob(db, hash));
    for (const task of facts.tasks) await writeTask(db, out, run, task);
    await out.seal(EVIDENCE_SCHEMA, { run_id: run.id });
  }, snapshot);
}

export const evidenceForm: ExportForm = {
  name: 'evidence',
  title: 'Evidence',
  description: 'all that backs each verdict, hashed, to verify offline or to import elsewhere',
  kind: 'folder',
  write: writeEvidence,
};
