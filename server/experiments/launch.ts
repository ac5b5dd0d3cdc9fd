import { batches, type Db } from '@/server/db/client';
import {
  armsOf,
  type Experiment,
  lockExperiment,
  requireExperiment,
  updateExperiment,
} from '@/server/db/experiments';
import { experimentArms, experiments, experimentTasks } from '@/server/db/schema';
import { NotFoundError, PatchcourtError } from '@/server/domain/errors';
import { isOver } from '@/server/domain/run';
import { relaunchRun, routeOfPlan, storeRun } from '@/server/runs/launch';
import { resumeOthersAtCap } from './control';
import { type ArmRequest, type ExperimentPlan, type ExperimentRequest, planExperiment } from './plan';

/** Another launch stored the experiment, or an arm, after this one had planned it. */
class PlanOutdated extends Error {}

async function insertExperiment(tx: Db, plan: ExperimentPlan): Promise<void> {
  const { id, baseline, seed, stopEarly, dataset, taskOrder } = plan;
  const row = { id, datasetId: dataset.id, baseline, seed, stopEarly };
  const [inserted] = await tx.insert(experiments).values(row).onConflictDoNothing().returning();
  if (!inserted) throw new PlanOutdated();
  const ids = new Map(plan.arms[0]?.plan.attempts.map(({ task }) => [task.name, task.id]));
  const places = taskOrder.map((name, place) => ({
    experimentId: id,
    taskId: ids.get(name) as number,
    place,
  }));
  for (const batch of batches(places)) await tx.insert(experimentTasks).values(batch);
}

/** One transaction, so that no arm starts unless all are stored. */
async function storeNewArms(db: Db, plan: ExperimentPlan, request: ExperimentRequest): Promise<void> {
  const { id: experimentId, isNew, taskOrder } = plan;
  const added = await Promise.all(
    plan.arms
      .filter(({ stored }) => !stored)
      .map(async (arm) => ({ ...arm, route: await routeOfPlan(arm.runId, arm.plan, request.placement) })),
  );
  await db.transaction(async (tx) => {
    if (isNew) await insertExperiment(tx, plan);
    await lockExperiment(tx, experimentId);
    const earlier = await armsOf(tx, experimentId);
    if (earlier.length + added.length !== plan.armCount) throw new PlanOutdated();
    if (request.maxCost !== undefined) await updateExperiment(tx, experimentId, { maxCost: request.maxCost });
    let position = earlier.at(-1)?.position ?? -1;
    for (const { request: arm, runId, concurrency, route, plan: runPlan } of added) {
      const launch = { ...arm, concurrency, experiment: { id: experimentId, taskOrder } };
      if (!(await storeRun(tx, runId, runPlan, launch, route)))
        throw new PatchcourtError('run_exists', `The run "${runId}" exists. Choose another id or name.`);
      await tx.insert(experimentArms).values({
        runId,
        experimentId,
        name: arm.name,
        position: ++position,
        late: !isNew,
        // The stopping rule could end nothing while an arm is behind, so there the others save by waiting.
        isCatchingUp: !isNew && !plan.stopEarly,
      });
    }
  });
}

/** Stores an experiment and queues its arms. Naming a stored one resumes the arms named, and adds the new ones. */
export async function launchExperiment(db: Db, request: ExperimentRequest): Promise<Experiment> {
  const plan = await planExperiment(db, request);
  try {
    await storeNewArms(db, plan, request);
  } catch (error) {
    if (error instanceof PlanOutdated) return launchExperiment(db, request);
    throw error;
  }
  const { placement } = request;
  await Promise.all(
    plan.arms.map(async ({ stored, plan: runPlan, request: arm }) => {
      if (!stored || (stored.stopped && isOver(stored.run.status))) return;
      await relaunchRun(db, stored.run, runPlan, arm, await routeOfPlan(stored.runId, runPlan, placement));
    }),
  );
  if (!plan.isNew && request.maxCost !== undefined) await resumeOthersAtCap(db, plan.id, { placement });
  return requireExperiment(db, plan.id);
}

/** The request that adds one arm to a stored experiment, on that experiment's tasks. */
export async function requestToAdd(
  db: Db,
  id: string,
  arm: ArmRequest,
  maxCost?: number,
): Promise<ExperimentRequest> {
  const experiment = await requireExperiment(db, id);
  const arms = await armsOf(db, id);
  if (arms.some(({ name }) => name === arm.name.trim()))
    throw new PatchcourtError(
      'arm_exists',
      `The experiment "${id}" has an arm "${arm.name}". Choose another name.`,
    );
  const baseline = arms.find(({ name }) => name === experiment.baseline);
  if (!baseline) throw new NotFoundError('arm', experiment.baseline);
  const { config, concurrency } = baseline.run;
  const added = {
    ...arm,
    concurrency: arm.concurrency ?? concurrency,
    config: { ...arm.config, selection: config.selection },
  };
  return { id, dataset: experiment.datasetId, arms: [added], maxCost };
}
