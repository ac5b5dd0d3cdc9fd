import { copyFile } from 'node:fs/promises';
import path from 'node:path';
import { z } from 'zod';
import { diffTrees } from '@/server/benchmarks/tree-files';
import type { Db } from '@/server/db/client';
import { requireDataset } from '@/server/db/datasets';
import { requireExperiment } from '@/server/db/experiments';
import { loadInputFiles } from '@/server/db/run-inputs';
import { requireRun } from '@/server/db/runs';
import { heatFilter, heatMap } from '@/server/db/views/datasets';
import { pageOf } from '@/server/db/views/paging';
import { pairedTests } from '@/server/db/views/tests';
import { compareRuns, type Comparison, OUTCOMES } from '@/server/domain/comparison';
import { NotFoundError } from '@/server/domain/errors';
import { isOver, stateOf } from '@/server/domain/run';
import type { RunFacts } from '@/server/domain/run-facts';
import { sideBySide } from '@/server/domain/scoreboard/side-by-side';
import { Scratch } from '@/server/files/scratch';
import { writeExperimentReport, writeFinalReport } from '@/server/reports/final';
import { leaderboard } from '@/server/reports/leaderboard';
import { runFacts, runScoreboard } from '@/server/reports/run-facts';
import { offerDownload } from './downloads';
import { paged, procedure, router, rowId, text } from './trpc';

const request = z.object({
  title: text.optional(),
  author: text.optional(),
  date: text.optional(),
  notes: z.string().max(100_000).optional(),
  allowTechnicalFailures: z.boolean(),
  diffs: z.boolean().optional(),
  transcripts: z.boolean().optional(),
  format: z.enum(['archive', 'pdf', 'html']).default('archive'),
});

/** Offers the report's whole folder, or one file of it. */
function offerReport(
  stem: string,
  format: z.infer<typeof request>['format'],
  write: (output: string) => Promise<unknown>,
) {
  if (format === 'archive') return offerDownload(stem, 'folder', write);
  return offerDownload(stem, format, async (file) => {
    await using scratch = new Scratch();
    const folder = path.join(await scratch.folder(), 'report');
    await write(folder);
    await copyFile(path.join(folder, `report.${format}`), file);
  });
}

export const finalReportRouter = router({
  write: procedure
    .input(request.extend({ a: text, b: text, nameA: text.optional(), nameB: text.optional() }))
    .mutation(({ ctx: { db }, input: { a, b, format, ...options } }) =>
      offerReport(`${a}-vs-${b}-report`, format, (output) =>
        writeFinalReport([{ runId: a }, { runId: b }], output, { ...options, db }),
      ),
    ),
  ofExperiment: procedure
    .input(request.extend({ experiment: text }))
    .mutation(async ({ ctx: { db }, input: { experiment, format, ...options } }) => {
      const { id } = await requireExperiment(db, experiment);
      return offerReport(`${id}-report`, format, (output) =>
        writeExperimentReport(id, output, { ...options, db }),
      );
    }),
});

export const scoreboardRouter = router({
  /** One run's scoreboard, one attempt's, or with `beside` two runs' as one. Null where the benchmark has none. */
  get: procedure
    .input(z.object({ runId: text, beside: text.optional(), attemptId: z.number().int().optional() }))
    .query(async ({ ctx: { db }, input: { runId, beside, attemptId } }) => {
      const runs = await Promise.all([runId, ...(beside ? [beside] : [])].map((id) => requireRun(db, id)));
      const [a, b] = await Promise.all(runs.map((run) => runScoreboard(db, run, attemptId)));
      if (!a || b === null) return null;
      return { ...(b ? sideBySide(a, b) : a), isSettled: runs.every(({ status }) => isOver(status)) };
    }),
});

export const leaderboardRouter = router({
  get: procedure
    .input(z.object({ dataset: text }))
    .query(async ({ ctx, input }) => leaderboard(ctx.db, await requireDataset(ctx.db, input.dataset))),
  heatMap: procedure.input(heatFilter).query(({ ctx, input }) => heatMap(ctx.db, input)),
});

export const pair = z.object({ a: text, b: text });
const filter = paged.extend({ ...pair.shape, outcome: z.enum(OUTCOMES).optional() });

export async function compare(db: Db, ids: z.infer<typeof pair>) {
  const factsOf = async (id: string) => runFacts(db, await requireRun(db, id));
  const [a, b] = await Promise.all([factsOf(ids.a), factsOf(ids.b)]);
  return { a, b, comparison: compareRuns(a, b) };
}

function matching(tasks: Comparison['tasks'], { outcome, search = '' }: z.infer<typeof filter>) {
  const needle = search.trim().toLowerCase();
  return tasks.filter(
    (task) =>
      (!outcome || task.outcome === outcome) &&
      `${task.task_id}\n${task.title}`.toLowerCase().includes(needle),
  );
}

/** What was not graded in both runs: technical failures, then unpaired tasks. */
function leftOut({ technical_failures: failures, unpaired }: Comparison) {
  const sides = ['a', 'b'] as const;
  return [
    ...sides.flatMap((side) => failures[side].map(({ task_id, ...failure }) => ({ side, task_id, failure }))),
    ...sides.flatMap((side) => unpaired[side].map((task_id) => ({ side, task_id, failure: null }))),
  ];
}

const samplesOf = ({ tasks }: RunFacts, taskId: string) =>
  (tasks.find(({ task_id }) => task_id === taskId)?.attempts ?? []).map((attempt) => ({
    id: attempt.id,
    sample: attempt.sample,
    state: stateOf(attempt),
  }));

const SHOWN_PATCH_BYTES = 2 * 2 ** 20;

export const compareRouter = router({
  /** The result and one page of each list, from one reading of the runs, so that they always agree. */
  get: procedure.input(filter).query(async ({ ctx, input }) => {
    const { a, b, comparison } = await compare(ctx.db, input);
    const { tasks, unpaired, technical_failures: failures, ...result } = comparison;
    return {
      ...result,
      isSettled: isOver(a.run.status) && isOver(b.run.status),
      failures: { a: failures.a.length, b: failures.b.length },
      unpaired: { a: unpaired.a.length, b: unpaired.b.length },
      tasks: await pageOf(matching(tasks, input), input.page),
      leftOut: await pageOf(leftOut(comparison), input.page),
    };
  }),
  /** From the files that A gave its agents to B's, as a patch. */
  files: procedure.input(pair).query(async ({ ctx: { db }, input }) => {
    const filesOf = async (id: string) => loadInputFiles(db, (await requireRun(db, id)).config.files);
    return diffTrees(await filesOf(input.a), await filesOf(input.b)).toString('utf8', 0, SHOWN_PATCH_BYTES);
  }),
  /** One task's attempts in both runs, and its neighbours in the filtered list. */
  task: procedure.input(filter.extend({ task: text })).query(async ({ ctx, input }) => {
    const { a, b, comparison } = await compare(ctx.db, input);
    const samples = { a: samplesOf(a, input.task), b: samplesOf(b, input.task) };
    if (samples.a.length + samples.b.length === 0) throw new NotFoundError('task', input.task);
    const listed = matching(comparison.tasks, input).map(({ task_id }) => task_id);
    const at = listed.indexOf(input.task);
    return {
      samples,
      paired: comparison.tasks.find(({ task_id }) => task_id === input.task) ?? null,
      place: at === -1 ? null : { at, total: listed.length, previous: listed[at - 1], next: listed[at + 1] },
    };
  }),
  tests: procedure
    .input(paged.extend({ a: rowId.nullable(), b: rowId.nullable() }))
    .query(({ ctx, input }) => pairedTests(ctx.db, input.a, input.b, input.page)),
});
