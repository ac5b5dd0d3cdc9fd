import { readdir } from 'node:fs/promises';
import path from 'node:path';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import type { Db } from '@/server/db/client';
import { requireDataset } from '@/server/db/datasets';
import {
  breakdown,
  costHistogram,
  duoSummary,
  failureReasons,
  gradingVersion,
  passRates,
  ratesByTurn,
  stopReasons,
  timeHistogram,
} from '@/server/db/run-metrics';
import { requireRun } from '@/server/db/runs';
import { runDetail, runFilter, runList } from '@/server/db/views/runs';
import { MODEL_ROLES } from '@/server/domain/model-settings';
import { resumeOthersAtCap } from '@/server/experiments/control';
import { providerSchema } from '@/server/models';
import { exportFormFor, exportRun, formsThatSuit } from '@/server/reports/exports';
import {
  archiveRun,
  cancelRun,
  deleteRun,
  forksOf,
  resumeRun,
  retryRun,
  setConcurrency,
  superviseRun,
} from '@/server/runs/control';
import { restartOptions } from '@/server/runs/credentials';
import { importEvidence } from '@/server/runs/import-evidence';
import { importRun } from '@/server/runs/import-run';
import { launchRun } from '@/server/runs/launch';
import { offerDownload } from './downloads';
import { launchInput, requestOf } from './launch';
import { ofRun, procedure, router, runQuery, text } from './trpc';
import { discardUpload, openUpload, withUploadedFolder } from './uploads';

/** Strict, since a browser may name neither a URL nor a variable. */
const credentials = z.strictObject({
  roles: z.array(z.enum(MODEL_ROLES)).optional(),
  provider: text.min(1).optional(),
  key: providerSchema.shape.key.unwrap().unwrap().optional(),
});

const restartProcedure = (restart: typeof resumeRun) =>
  procedure
    .input(
      ofRun.extend({ maxCost: z.number().min(0).nullish(), credentials: z.array(credentials).optional() }),
    )
    .mutation(async ({ ctx, input: { runId, ...changes } }) => {
      const run = await restart(ctx.db, runId, changes);
      for (const one of [run, ...(await resumeOthersAtCap(ctx.db, run.experimentId))])
        superviseRun(ctx.db, one);
      if (run.archivedAt) await archiveRun(ctx.db, runId, false);
    });

export const runsRouter = router({
  list: procedure.input(runFilter).query(({ ctx, input }) => runList(ctx.db, input)),
  get: runQuery(runDetail),
  forks: runQuery(forksOf),
  launch: procedure.input(launchInput).mutation(async ({ ctx, input }) => {
    const run = await launchRun(ctx.db, await requestOf(input));
    superviseRun(ctx.db, run);
    for (const id of [input.predictionsUpload, input.filesUpload, input.mcpUpload])
      if (id) await discardUpload(id);
    return { runId: run.id };
  }),
  importLogs: procedure
    .input(
      z.object({
        dataset: text,
        logsUpload: z.uuid(),
        predictionsUpload: z.uuid().optional(),
        runId: text.optional(),
      }),
    )
    .mutation(async ({ ctx, input: { logsUpload, predictionsUpload, runId, ...input } }) => {
      const dataset = await requireDataset(ctx.db, input.dataset);
      const predictions = predictionsUpload ? await openUpload(predictionsUpload) : undefined;
      const run = await withUploadedFolder(logsUpload, (logs) =>
        importRun(ctx.db, dataset, { logs, predictions, runId }),
      );
      for (const id of [logsUpload, predictionsUpload]) if (id) await discardUpload(id);
      return { runId: run.id };
    }),
  cancel: procedure.input(ofRun).mutation(async ({ ctx, input }) => {
    await cancelRun(ctx.db, input.runId);
  }),
  setConcurrency: procedure
    .input(ofRun.extend({ concurrency: z.number().int().min(1) }))
    .mutation(async ({ ctx, input }) => {
      await setConcurrency(ctx.db, input.runId, input.concurrency);
    }),
  restartOptions: runQuery(async (db, runId) => restartOptions(db, await requireRun(db, runId))),
  resume: restartProcedure(resumeRun),
  retry: restartProcedure(retryRun),
  archive: procedure.input(ofRun.extend({ archived: z.boolean() })).mutation(async ({ ctx, input }) => {
    await archiveRun(ctx.db, input.runId, input.archived);
  }),
  exportForms: runQuery(async (db, runId) => {
    const forms = await formsThatSuit(db, await requireRun(db, runId));
    return forms.map(({ name, title, description, kind }) => ({ name, title, description, kind }));
  }),
  export: procedure.input(ofRun.extend({ form: text })).mutation(async ({ ctx: { db }, input }) => {
    const [run, form] = [await requireRun(db, input.runId), exportFormFor(input.form)];
    const kind = form.kind === 'folder' ? 'folder' : (form.extension ?? form.name);
    return offerDownload(`${run.id}-${form.name}`, kind, (output) => exportRun(db, run, form, output));
  }),
  delete: procedure.input(ofRun).mutation(({ ctx, input }) => deleteRun(ctx.db, input.runId)),
});

/** Archives often wrap a folder in others, and macOS adds entries of its own. */
async function unwrap(folder: string): Promise<string> {
  const [only, ...others] = (await readdir(folder, { withFileTypes: true })).filter(
    ({ name }) => !name.startsWith('.') && name !== '__MACOSX',
  );
  return only?.isDirectory() && others.length === 0 ? unwrap(path.join(folder, only.name)) : folder;
}

export const evidenceRouter = router({
  import: procedure
    .input(z.object({ upload: z.uuid(), runId: text.optional() }))
    .mutation(async ({ ctx, input: { upload, runId } }) => {
      const { run } = await withUploadedFolder(upload, async (folder) =>
        importEvidence(ctx.db, await unwrap(folder), runId),
      );
      await discardUpload(upload);
      return { runId: run.id };
    }),
});

const KEPT_RUNS = 200;

/** For figures that join several rows to each attempt: they are worked out again only when a grading has changed. */
function remembered<Figures extends object>(read: (db: Db, runId: string) => Promise<Figures>) {
  const kept = new LRUCache<string, { version: string; figures: Figures }>({ max: KEPT_RUNS });
  return runQuery(async (db, runId) => {
    const [version, earlier] = [await gradingVersion(db, runId), kept.get(runId)];
    if (earlier?.version === version) return earlier.figures;
    const figures = await read(db, runId);
    kept.set(runId, { version, figures });
    return figures;
  });
}

/** A run's charts. Each reads all the run's attempts, so pages refresh them at a slower pace than the rest. */
export const analysisRouter = router({
  turns: remembered(async (db, runId) =>
    ratesByTurn(db, runId, (await requireRun(db, runId)).config.max_turns),
  ),
  passRates: remembered(passRates),
  duo: remembered(duoSummary),
  failures: runQuery(failureReasons),
  stops: runQuery(stopReasons),
  time: runQuery(timeHistogram),
  cost: runQuery(costHistogram),
  breakdown: procedure
    .input(ofRun.extend({ label: text }))
    .query(({ ctx, input }) => breakdown(ctx.db, input.runId, input.label)),
});
