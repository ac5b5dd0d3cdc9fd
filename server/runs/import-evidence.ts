import { eq } from 'drizzle-orm';
import { compact } from 'es-toolkit';
import { writeOutcomes } from '@/server/attempts/record';
import { deriveName, placeDataset } from '@/server/datasets/name';
import { putBlob } from '@/server/db/blobs';
import { batches, type Db } from '@/server/db/client';
import { type Dataset, findDatasetByHash, insertTasks, listTasks } from '@/server/db/datasets';
import { insertEvaluations, type NewEvaluation } from '@/server/db/evaluations';
import { keepInputFiles } from '@/server/db/run-inputs';
import { insertRun, requireRun, type Run, runIdFor } from '@/server/db/runs';
import { attempts, candidates, datasets, events, turns } from '@/server/db/schema';
import { InputError, PatchcourtError, type Problem } from '@/server/domain/errors';
import { hashJson } from '@/server/domain/hash';
import { runConfigSchema } from '@/server/domain/run-config';
import type { AttemptFacts, RunFacts } from '@/server/domain/run-facts';
import { parseSettings } from '@/server/domain/settings';
import type { Flag } from '@/server/domain/verdict';
import {
  attachmentFile,
  attemptFolder,
  type AttemptRecord,
  attemptRecordSchema,
  type BoundFile,
  eventLineSchema,
  inputFile,
  FACTS,
  RECORD,
  TASK_LIST,
  taskFile,
  taskListSchema,
  taskSchema,
  TRANSCRIPT,
  type TurnRecord,
} from '@/server/reports/evidence/layout';
import { requireEvidence } from '@/server/reports/evidence/verify';
import type { ChangedVerdict } from '@/server/reports/evidence/verify-attempt';
import type { HashedFolder } from '@/server/reports/hashed-folder';
import { importJudgement } from './import-judgement';
import { IMPORTED_RUN } from './import-run';

type Insert<Table extends { $inferInsert: unknown }> = Table['$inferInsert'];

function need<T>(folder: HashedFolder, value: T | null): T {
  if (value === null) throw new InputError(folder.problems);
  return value;
}

/** The dataset itself if it is here. Otherwise an excerpt: enough to read and compare, not to run. */
async function datasetFor(tx: Db, folder: HashedFolder, { dataset, tasks }: RunFacts): Promise<Dataset> {
  const whole = await findDatasetByHash(tx, dataset.content_hash);
  if (whole) return whole;
  const contentHash = hashJson(['excerpt', dataset.content_hash, tasks.map(({ index }) => index)]);
  const place = await placeDataset(tx, contentHash, {
    name: deriveName({ path: '.', displayName: `${dataset.name}-evidence` }),
    explicit: false,
  });
  if ('existing' in place) return place.existing;
  const row = {
    name: place.name,
    format: dataset.format,
    contentHash,
    taskCount: tasks.length,
    source: 'imported evidence',
    excerptOf: dataset.content_hash,
    excerptHashes: need(folder, await folder.readJson(TASK_LIST, taskListSchema)).task_hashes,
  };
  const [created] = (await tx.insert(datasets).values(row).returning()) as [Dataset];
  for (const { index, task_hash } of tasks) {
    const content = need(folder, await folder.readJson(taskFile(index), taskSchema));
    await insertTasks(tx, created.id, [
      { row: { ...content, contentHash: task_hash, position: index }, blobs: new Map() },
    ]);
  }
  return created;
}

type Keep = (file: BoundFile) => Promise<string>;

async function insertTurn(
  tx: Db,
  record: TurnRecord,
  links: { attemptId: number; parentId: number | null },
  keep: Keep,
) {
  const row = {
    ...links,
    number: record.number,
    selection: record.selection,
    feedback: record.feedback,
    status: 'finished',
    stopReason: record.stop_reason,
    startedAt: new Date(record.started_at),
    finishedAt: record.finished_at ? new Date(record.finished_at) : null,
  };
  const [{ id: turnId }] = (await tx
    .insert(turns)
    .values(row as Insert<typeof turns>)
    .returning({ id: turns.id })) as [{ id: number }];
  const saved = new Map<string | null, { id: number; hash: string }>();
  for (const { role, chosen, file, ...own } of record.candidates) {
    const row = { turnId, role, chosen, stopReason: own.stop_reason, withheldPaths: own.withheld_paths };
    const candidate = { ...row, hash: await keep(file) } as Insert<typeof candidates>;
    for (const one of await tx.insert(candidates).values(candidate).returning()) saved.set(role, one);
  }
  let counted = null;
  for (const one of record.evaluations) {
    const candidate = saved.get(one.role);
    const artifacts: Record<string, string> = {};
    for (const [name, file] of Object.entries(one.artifacts))
      artifacts[name.replace(/[^\w.-]|^\./g, '_')] = await keep(file);
    const evaluation = {
      // The judgement, scores, command and evidence have the names of their columns.
      ...one,
      attemptId: links.attemptId,
      turnId,
      candidateId: candidate?.id,
      candidateHash: candidate?.hash,
      artifacts,
      results: one.tests,
      taskHash: one.task_hash,
      datasetHash: one.dataset_hash,
      imageId: one.image_id,
      exitCode: one.exit_code,
      rulesVersion: one.rules_version,
      gradedHash: one.graded ? await keep(one.graded) : candidate?.hash,
      logHash: one.log && (await keep(one.log)),
      durationMs: one.duration_ms,
      createdAt: new Date(one.graded_at),
    };
    const [inserted] = await insertEvaluations(tx, [evaluation as NewEvaluation]);
    if (one.counts && inserted) counted = inserted;
  }
  await tx
    .update(turns)
    .set({ evaluationId: counted?.id ?? null })
    .where(eq(turns.id, turnId));
  return { turnId, counted };
}

/** The recorded verdict stands, but must not pass for one that the current rules give. */
function withChange(
  flags: AttemptRecord['flags'],
  change: ChangedVerdict | undefined,
): AttemptRecord['flags'] {
  if (!change) return flags;
  const flag = {
    code: 'outdated_verdict',
    message: `This was graded under earlier rules. The current ones give ${change.now ?? 'no verdict'}: ${change.explanation}`,
  } satisfies Flag;
  return [...flags.filter(({ code }) => code !== flag.code), flag];
}

async function insertAttempt(
  tx: Db,
  folder: HashedFolder,
  place: string,
  facts: AttemptFacts,
  links: { runId: string; taskId: number },
  change: ChangedVerdict | undefined,
) {
  const record = need(folder, await folder.readJson(`${place}/${RECORD}`, attemptRecordSchema));
  const keep: Keep = async ({ path, sha256 }) =>
    putBlob(tx, need(folder, await folder.read(`${place}/${path}`, sha256)));
  const spend = {
    tokens: facts.tokens,
    cost: record.known_cost,
    modelCalls: record.model_calls,
    unpricedCalls: record.unpriced_calls,
  };
  const [{ id: attemptId }] = (await tx
    .insert(attempts)
    .values({ ...links, ...spend, sample: facts.sample, status: 'cancelled' })
    .returning({ id: attempts.id })) as [{ id: number }];
  const turnIds = new Map<number, number>();
  let last: Awaited<ReturnType<typeof insertTurn>> | undefined;
  for (const turn of record.turns) {
    last = await insertTurn(tx, turn, { attemptId, parentId: last?.turnId ?? null }, keep);
    turnIds.set(turn.number, last.turnId);
  }
  const lines = need(folder, await folder.read(`${place}/${TRANSCRIPT}`))
    .toString()
    .split('\n')
    .filter(Boolean);
  const parsed = lines.map((line) =>
    parseSettings(eventLineSchema, JSON.parse(line), `${place}/${TRANSCRIPT}`),
  );
  for (const batch of batches(parsed, 500)) {
    for (const { attachment } of batch)
      if (attachment) await keep({ path: attachmentFile(attachment), sha256: attachment });
    const rows = batch.map(({ turn, role, at, attachment, event }) => ({
      attemptId,
      turnId: turnIds.get(turn),
      role,
      type: event.type,
      lane: event.lane,
      body: event,
      attachment,
      at: new Date(at),
    }));
    await tx.insert(events).values(rows as Insert<typeof events>[]);
  }
  const [first, final] = [record.turns[0], record.turns.at(-1)];
  if (facts.status !== 'finished' || !last?.counted || !first || !final) return;
  const outcome = {
    evaluationId: last.counted.id,
    flags: withChange(record.flags, change),
    startedAt: new Date(first.started_at),
    finishedAt: new Date(final.finished_at ?? final.started_at),
  };
  await writeOutcomes(tx, [outcome]);
}

/** Verifies an evidence folder, and stores it as a run: all of it, or nothing. */
export async function importEvidence(
  db: Db,
  root: string,
  runId?: string,
): Promise<{ run: Run; notices: Problem[] }> {
  const { folder, facts, changed } = await requireEvidence(root);
  const { title, left_out: leftOut, created_at: createdAt, finished_at: finishedAt, kind } = facts.run;
  if (kind === 'validation')
    throw new PatchcourtError(
      'unsupported',
      'This is the evidence of a validation, which has no rate to compare.',
    );
  const id = runIdFor(runId ?? facts.run.id, 'imported');
  await db.transaction(async (tx) => {
    const dataset = await datasetFor(tx, folder, facts);
    const run = await insertRun(tx, {
      ...IMPORTED_RUN,
      id,
      title,
      leftOut,
      datasetId: dataset.id,
      status: facts.run.status === 'finished' ? 'finished' : 'cancelled',
      config: parseSettings(runConfigSchema, facts.run.config, FACTS),
      labels: [...new Set([...facts.run.labels, 'imported_evidence' as const])],
      startedAt: new Date(createdAt),
      finishedAt: new Date(finishedAt ?? createdAt),
    });
    if (!run)
      throw new PatchcourtError(
        'run_exists',
        `The run "${id}" exists. Give this one another name with --run-id.`,
      );
    const files = run.config.files ?? [];
    const contents = await Promise.all(files.map(({ sha256 }) => folder.read(inputFile(sha256), sha256)));
    await keepInputFiles(tx, id, files, compact(contents));
    const taskIds = new Map((await listTasks(tx, dataset.id)).map((task) => [task.position, task.id]));
    for (const { index, task_id: name, attempts: samples } of facts.tasks) {
      for (const attempt of samples) {
        const links = { runId: id, taskId: taskIds.get(index) ?? 0 };
        const change = changed.find(({ task_id, sample }) => task_id === name && sample === attempt.sample);
        await insertAttempt(tx, folder, attemptFolder(index, attempt.sample), attempt, links, change);
      }
    }
    await importJudgement(tx, id, folder, facts);
  });
  return { run: await requireRun(db, id), notices: folder.notices };
}
