import { z } from 'zod';
import type { Db } from '@/server/db/client';
import { armOfRun, findExperiment, runsOfExperiment } from '@/server/db/experiments';
import { abridgeLeftOut } from '@/server/db/views/runs';
import { PatchcourtError } from '@/server/domain/errors';
import {
  cancelExperiment,
  deleteExperiment,
  resumeExperiment,
  superviseExperiment,
} from '@/server/experiments/control';
import { launchExperiment, requestToAdd } from '@/server/experiments/launch';
import {
  type ArmRequest,
  armName,
  type ExperimentRequest,
  MOST_ARMS,
  planExperiment,
} from '@/server/experiments/plan';
import { preflightExperiment, previewExperiment } from '@/server/experiments/preview';
import { experimentDetail, listExperiments } from '@/server/experiments/views';
import { archiveRun } from '@/server/runs/control';
import { launchInput, requestOf } from './launch';
import { paged, procedure, router, runQuery, text } from './trpc';
import { discardUpload } from './uploads';

const armInput = launchInput.omit({ dataset: true, runId: true, maxCost: true }).extend({ name: armName });
type ArmInput = z.infer<typeof armInput>;

/** `concurrency` and `removeImages` hold for each arm that has none of its own. */
const experimentInput = launchInput
  .pick({ dataset: true, maxCost: true, concurrency: true, removeImages: true })
  .extend({
    id: text.optional(),
    baseline: armName.optional(),
    seed: z.number().int().optional(),
    stopEarly: z.boolean().optional(),
    arms: z.array(armInput).min(1).max(MOST_ARMS),
  });

const ofExperiment = z.object({ id: text });
const addArmInput = ofExperiment.extend({ arm: armInput, maxCost: launchInput.shape.maxCost });

const armRequest = async ({ name, ...arm }: ArmInput): Promise<ArmRequest> => ({
  ...(await requestOf({ ...arm, dataset: '' })),
  name,
});

/** A form makes a new experiment. A stored one is resumed, or added to, from its own page. */
async function newRequest(db: Db, input: z.infer<typeof experimentInput>): Promise<ExperimentRequest> {
  const { arms, concurrency, removeImages, ...request } = input;
  if (input.id !== undefined && (await findExperiment(db, input.id)))
    throw new PatchcourtError('experiment_exists', `The experiment "${input.id}" exists. Choose another id.`);
  const requests = arms.map((arm) =>
    armRequest({
      ...arm,
      concurrency: arm.concurrency ?? concurrency,
      removeImages: arm.removeImages ?? removeImages,
    }),
  );
  return { ...request, arms: await Promise.all(requests) };
}

const addRequest = async (db: Db, { id, arm, maxCost }: z.infer<typeof addArmInput>) =>
  requestToAdd(db, id, await armRequest(arm), maxCost);

async function preview(db: Db, request: ExperimentRequest) {
  const found = await previewExperiment(db, await planExperiment(db, request));
  return { ...found, leftOut: abridgeLeftOut(found.leftOut) };
}

async function launch(db: Db, request: ExperimentRequest, arms: readonly ArmInput[]) {
  const { id } = await launchExperiment(db, request);
  await superviseExperiment(db, id);
  const uploads = arms.flatMap((arm) => [arm.predictionsUpload, arm.filesUpload, arm.mcpUpload]);
  for (const upload of new Set(uploads)) if (upload) await discardUpload(upload);
  return { id };
}

export const experimentsRouter = router({
  list: procedure.input(paged).query(({ ctx, input }) => listExperiments(ctx.db, input)),
  get: procedure.input(ofExperiment).query(({ ctx, input }) => experimentDetail(ctx.db, input.id)),
  ofRun: runQuery(async (db, runId) => {
    const arm = await armOfRun(db, runId);
    return arm ? { id: arm.experimentId, arm: arm.name } : null;
  }),
  preview: procedure
    .input(experimentInput)
    .query(async ({ ctx: { db }, input }) => preview(db, await newRequest(db, input))),
  preflight: procedure
    .input(experimentInput)
    .query(async ({ ctx: { db }, input }) =>
      preflightExperiment(db, await planExperiment(db, await newRequest(db, input))),
    ),
  launch: procedure
    .input(experimentInput)
    .mutation(async ({ ctx: { db }, input }) => launch(db, await newRequest(db, input), input.arms)),
  previewArm: procedure
    .input(addArmInput)
    .query(async ({ ctx: { db }, input }) => preview(db, await addRequest(db, input))),
  addArm: procedure
    .input(addArmInput)
    .mutation(async ({ ctx: { db }, input }) => launch(db, await addRequest(db, input), [input.arm])),
  resume: procedure
    .input(ofExperiment.extend({ maxCost: z.number().min(0).nullish() }))
    .mutation(async ({ ctx: { db }, input: { id, maxCost } }) => {
      await resumeExperiment(db, id, { maxCost }).finally(() => superviseExperiment(db, id));
      for (const runId of await runsOfExperiment(db, id)) await archiveRun(db, runId, false);
    }),
  cancel: procedure.input(ofExperiment).mutation(({ ctx, input }) => cancelExperiment(ctx.db, input.id)),
  delete: procedure.input(ofExperiment).mutation(({ ctx, input }) => deleteExperiment(ctx.db, input.id)),
});
