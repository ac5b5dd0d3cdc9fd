import path from 'node:path';
import { groupBy, pick, sumBy } from 'es-toolkit';
import { listenForChanges } from '@/server/db/changes';
import type { Db } from '@/server/db/client';
import type { Dataset } from '@/server/db/datasets';
import { armsOf, runsUnderCap } from '@/server/db/experiments';
import type { Run } from '@/server/db/runs';
import { cancelExperiment } from '@/server/experiments/control';
import { launchExperiment } from '@/server/experiments/launch';
import { type ExperimentPlan, type ExperimentRequest, planExperiment } from '@/server/experiments/plan';
import { preflightExperiment, type Preview, previewExperiment } from '@/server/experiments/preview';
import { describeExperiment, stateOfArms } from '@/server/experiments/views';
import { removeImagesBeforeExit } from '@/server/images/pulled-images';
import { isOpen } from '@/server/queue/queue';
import { Supervisor } from '@/server/queue/supervisor';
import { prepareOutputFolder, writeOutputFolder } from '@/server/reports/output-folder';
import { runReport } from '@/server/reports/run-report';
import { homePath } from '@/server/system/paths';
import { exitCodeOf, experimentText, previewLines } from './experiment-output';
import { placeRun, progressPrinter } from './follow-run';
import { leftOutLines } from './run-outcome';
import { type Outcome, type Session, withJson } from './session';
import { passPreflight, requestFrom, type StartOptions } from './start-run';

/** Returns a function that sees that these runs have workers. Those that share a route share a supervisor. */
export function workerKeeper(db: Db): (runs: readonly Run[]) => Promise<void> {
  const supervisors = new Map<string, Supervisor>();
  return async (runs) => {
    for (const [route, those] of Object.entries(groupBy(runs.filter(isOpen), (run) => run.route))) {
      const supervisor = supervisors.get(route) ?? new Supervisor(db);
      supervisors.set(route, supervisor);
      await supervisor.ensureWorker({ route, concurrency: sumBy(those, (run) => run.concurrency) });
    }
  };
}

/** Waits until the experiment is over or paused; Ctrl-C cancels it. */
async function waitFor(
  session: Session,
  id: string,
  keepWorkers: ReturnType<typeof workerKeeper>,
): Promise<void> {
  const store = await session.store();
  const { db } = store;
  const followed = new Map(
    (await armsOf(db, id)).map(({ name, run }) => [
      run.id,
      { changed: new Set<number>(), print: progressPrinter(db, run, session, `${name} `) },
    ]),
  );
  const unlisten = await listenForChanges(store, ({ runId, attemptId }) => {
    if (attemptId && !session.json) followed.get(runId)?.changed.add(attemptId);
  });
  const read = async () => {
    const arms = await armsOf(db, id);
    for (const { changed, print } of followed.values()) {
      const ids = [...changed];
      changed.clear();
      await print(ids);
    }
    await keepWorkers(arms.map(({ run }) => run));
    // The experiment itself needs no worker.
    return { ...stateOfArms(arms), route: '', concurrency: 0 };
  };
  try {
    session.progress(`Experiment ${id}`);
    const options = { signal: session.handleInterrupts(), onObstacle: session.progress };
    if (await new Supervisor(db).follow(read, options)) return;
    session.progress(`Cancelled. To go on: patchcourt experiments resume ${id}`);
    await cancelExperiment(db, id);
  } finally {
    await unlisten().catch(() => undefined);
  }
}

/** Sees that workers serve the arms. Unless detached, waits for them and writes each one's result files. */
export async function followExperiment(
  session: Session,
  id: string,
  { detach, output }: Pick<StartOptions, 'detach' | 'output'>,
): Promise<Outcome> {
  const db = await session.db();
  const keepWorkers = workerKeeper(db);
  await keepWorkers(await runsUnderCap(db, id));
  if (detach) {
    const text = `Queued ${id}. Follow it with: patchcourt experiments show ${id}`;
    return { json: await describeExperiment(db, id), text };
  }
  await waitFor(session, id, keepWorkers);
  const folder = output === undefined ? homePath('runs') : path.resolve(output);
  for (const { run } of await armsOf(db, id))
    await writeOutputFolder(db, await runReport(db, run), path.join(folder, run.id));
  const report = await describeExperiment(db, id);
  const arms = report.arms.map((arm) => ({ ...arm, output_dir: path.join(folder, arm.run_id) }));
  return {
    json: { ...report, arms },
    text: experimentText(report),
    exitCode: session.exitCode(exitCodeOf(report)),
  };
}

const previewJson = (preview: Preview) => ({
  task_count: preview.taskCount,
  attempt_count: preview.attemptCount,
  left_out: preview.leftOut,
  detectable_gap: preview.detectableGap.gap,
  estimated_cost: preview.cost.total,
  sentences: [preview.detectableGap.sentence, preview.cost.sentence],
});

function dryRunJson(plan: ExperimentPlan, preview: Preview) {
  const { id, dataset, baseline, seed, maxCost, stopEarly } = plan;
  return {
    dry_run: true,
    experiment: {
      id,
      dataset: pick(dataset, ['id', 'name']),
      baseline,
      seed,
      max_cost: maxCost,
      stop_early: stopEarly,
    },
    arms: preview.arms.map((arm, i) => ({
      ...pick(arm, ['name', 'title', 'labels']),
      run_id: arm.runId,
      is_new: arm.isNew,
      workers: arm.concurrency,
      attempt_count: arm.attemptCount,
      estimated_cost: arm.cost,
      estimate_basis: arm.costBasis,
      config: plan.arms[i]?.plan.config,
    })),
  };
}

export interface ArmStart {
  name: string;
  /** Of configuration. Later ones win. */
  layers: Record<string, unknown>[];
  options: StartOptions;
}

type ExperimentOptions = Omit<ExperimentRequest, 'dataset' | 'arms'> &
  Pick<StartOptions, 'output' | 'detach' | 'dryRun' | 'preflight'>;

/** Says what an experiment can show and will cost, launches it, and sees it to its end. */
export async function startExperiment(
  session: Session,
  dataset: Dataset,
  starts: readonly ArmStart[],
  options: ExperimentOptions,
): Promise<Outcome> {
  const db = await session.db();
  const arms = starts.map(async ({ name, layers, options: own }) => ({
    name,
    ...pick(await requestFrom(dataset, layers, own), ['config', 'predictions', 'files']),
    ...pick(own, ['concurrency', 'removeImages']),
  }));
  const request = { ...options, dataset: dataset.id, arms: await Promise.all(arms) };
  const plan = await planExperiment(db, request);
  const preflight = options.preflight
    ? passPreflight(session, await preflightExperiment(db, plan, { decisive: true }))
    : undefined;
  const preview = await previewExperiment(db, plan);
  const cautions = new Set(plan.arms.flatMap((arm) => arm.plan.cautions));
  const lines = [
    ...leftOutLines(preview.leftOut),
    ...[...cautions].map((caution) => `Warning: ${caution}`),
    ...previewLines(preview),
  ];
  const withPreview = (outcome: Outcome) => withJson(outcome, { preview: previewJson(preview), preflight });
  if (options.dryRun) return withPreview({ json: dryRunJson(plan, preview), text: lines.join('\n') });

  if (preview.attemptCount > 0)
    for (const line of lines.flatMap((text) => text.split('\n'))) session.progress(line);
  const { output } = options;
  if (output !== undefined)
    for (const { runId } of plan.arms) await prepareOutputFolder(path.resolve(output, runId));
  await launchExperiment(db, { ...request, id: plan.id, placement: await placeRun(session) });
  const outcome = await followExperiment(session, plan.id, options);
  if (!options.detach && request.arms.some(({ removeImages }) => removeImages))
    await removeImagesBeforeExit(db);
  return withPreview(outcome);
}
