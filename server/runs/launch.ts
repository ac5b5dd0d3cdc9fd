import { availableParallelism } from 'node:os';
import { sql } from 'drizzle-orm';
import { sortBy, union } from 'es-toolkit';
import { putBlobs } from '@/server/db/blobs';
import { batches, type Db } from '@/server/db/client';
import { insertRun, requireRun, type Run, runIdFor } from '@/server/db/runs';
import { attempts } from '@/server/db/schema';
import { INPUT_SETTINGS } from '@/server/domain/agent-inputs';
import { PatchcourtError } from '@/server/domain/errors';
import { canonicalJson, sha256 } from '@/server/domain/hash';
import { MODEL_ROLES, type Roles } from '@/server/domain/model-settings';
import type { RunKind, RunLabel } from '@/server/domain/run';
import type { RunConfigInput } from '@/server/domain/run-config';
import { askToRemoveImages } from '@/server/images/pulled-images';
import { withStoredLookups } from '@/server/models';
import { addJobs, runWork } from '@/server/queue/queue';
import { chooseRoute, type Placement, variablesOf } from '@/server/queue/route';
import { storeInputs, storeSecrets } from './agent-inputs';
import { checkConcurrency, resumeRun } from './control';
import { castOf } from './freeze-roles';
import { type PlanRequest, planRun, type RunPlan } from './plan';

export const defaultConcurrency = (): number => Math.min(Math.max(availableParallelism(), 2), 8);

export interface LaunchRequest extends PlanRequest {
  runId?: string;
  concurrency?: number;
  placement?: Placement;
  /** Removes the images that the run pulls. It changes no result, so it is no part of the configuration. */
  removeImages?: boolean;
  kind?: RunKind;
  /** The turn to go on from, and the labels of its run, which the fork inherits. */
  fork?: { turnId: number; labels: RunLabel[] };
  /** The experiment whose cap it spends from. An arm takes the tasks in its order. */
  experiment?: { id: string; taskOrder?: readonly string[] };
}

/** What a plan does not hold of a launch. */
type LaunchOptions = Omit<LaunchRequest, 'dataset' | 'config'>;

/** Slow tasks first, and sample by sample, so that a run which is stopped early still covers every task. */
function inQueueOrder(
  { attempts: planned }: RunPlan,
  { removeImages, experiment }: LaunchOptions,
): RunPlan['attempts'] {
  if (experiment?.taskOrder) {
    // Arms are compared on whole tasks, and only a random order makes the first ones a fair sample.
    const places = new Map(experiment.taskOrder.map((name, place) => [name, place]));
    return sortBy(planned, [({ task }) => places.get(task.name)]);
  }
  const slowFirst = planned.toSorted((a, b) => (b.task.gradingMs ?? 0) - (a.task.gradingMs ?? 0));
  // An image can go only after its last sample, so these stay together.
  return removeImages ? slowFirst : slowFirst.sort((a, b) => a.sample - b.sample);
}

async function insertAttempts(tx: Db, runId: string, plan: RunPlan, request: LaunchOptions): Promise<void> {
  const forkedFrom = request.fork?.turnId;
  for (const batch of batches(inQueueOrder(plan, request), 500)) {
    await putBlobs(
      tx,
      batch.flatMap(({ recorded }) => recorded ?? []),
    );
    const rows = batch.map(({ task, sample, recorded }) => ({
      runId,
      taskId: task.id,
      sample,
      forkedFrom,
      inputHash: recorded && sha256(recorded),
    }));
    await tx.insert(attempts).values(rows);
  }
}

/** A run that is named again takes the caller's keys, which change no result. */
function rolesToGoOnWith({ config }: Run, plan: RunPlan): Roles {
  const roles = { ...config.roles };
  for (const role of MODEL_ROLES) {
    const [stored, planned] = [config.roles[role], plan.config.roles[role]];
    if (!stored || !planned) continue;
    const { provider, key_env } = planned;
    roles[role] = { ...stored, provider, key_env };
  }
  return roles;
}

/** The settings in which a plan differs from a stored run. Only a run without any can go on under that plan. */
export async function changedSettings(run: Run, plan: RunPlan): Promise<string[]> {
  const roles = rolesToGoOnWith(run, plan);
  // Read as a launch reads it, since a run may be older than the pinning of presets.
  const stored = { ...run.config, solver: castOf(run.config.solver)[0].spec, roles };
  const planned = { ...plan.config, roles: await withStoredLookups(plan.config.roles, roles) };
  const keys = union(Object.keys(planned), INPUT_SETTINGS) as (keyof RunPlan['config'])[];
  const changed = keys.filter((key) => canonicalJson(stored[key]) !== canonicalJson(planned[key]));
  return [...(run.datasetId === plan.dataset.id ? [] : ['dataset']), ...changed];
}

export function routeOfPlan(id: string, plan: RunPlan, placement?: Placement): Promise<string> {
  const images = plan.attempts.map(({ task }) => task.image);
  return chooseRoute(runWork(id), variablesOf(plan.config.roles, plan.dataset.format), images, placement);
}

/** Stores a planned run and queues it. Null if a run has that id already. */
export async function storeRun(
  tx: Db,
  id: string,
  plan: RunPlan,
  options: LaunchOptions,
  route: string,
): Promise<Run | null> {
  const { concurrency = defaultConcurrency(), kind = 'run', fork, experiment, maxCost } = options;
  const { dataset, config, title, leftOut } = plan;
  const run = await insertRun(tx, {
    id,
    datasetId: dataset.id,
    kind,
    status: 'queued',
    config,
    title,
    labels: [...new Set([...plan.labels, ...(fork ? [...fork.labels, 'fork' as const] : [])])],
    leftOut,
    concurrency,
    route,
    ...(experiment ? { experimentId: experiment.id } : { maxCost }),
    createdAt: sql`clock_timestamp()`,
  });
  if (!run) return null;
  await storeInputs(tx, id, config, plan.inputs);
  await insertAttempts(tx, id, plan, options);
  if (options.removeImages) await askToRemoveImages(tx, id);
  await addJobs(tx, runWork(id));
  return run;
}

/** Resumes a stored run that has no `changedSettings`, with this launch's keys and workers. */
export async function relaunchRun(
  db: Db,
  stored: Run,
  plan: RunPlan,
  options: LaunchOptions,
  route: string,
): Promise<Run> {
  const { concurrency, maxCost } = options;
  await storeSecrets(db, stored.id, plan.inputs);
  if (options.removeImages) await askToRemoveImages(db, stored.id);
  return resumeRun(db, stored.id, {
    concurrency,
    maxCost,
    relaunch: { route, roles: rolesToGoOnWith(stored, plan) },
  });
}

/** Stores a run and queues it. Naming an existing run with the same configuration resumes it. */
export async function launchRun(db: Db, request: LaunchRequest): Promise<Run> {
  checkConcurrency(request.concurrency ?? defaultConcurrency());
  const plan = await planRun(db, request);
  const id = runIdFor(request.runId, request.fork ? 'fork' : plan.config.solver.name);
  const route = await routeOfPlan(id, plan, request.placement);
  const created = await db.transaction((tx) => storeRun(tx, id, plan, request, route));
  if (created) return created;
  const stored = await requireRun(db, id);
  const changed = await changedSettings(stored, plan);
  if (changed.length === 0) return relaunchRun(db, stored, plan, request, route);
  const message = `The run "${id}" exists with a different configuration (${changed.join(', ')}). Choose another run id.`;
  throw new PatchcourtError('run_exists', message);
}

interface ValidationRequest extends Pick<LaunchRequest, 'dataset' | 'concurrency' | 'placement'> {
  selection?: RunConfigInput['selection'];
  config?: RunConfigInput;
  withGold: boolean;
  repeat: number;
}

export function launchValidation(
  db: Db,
  { selection, withGold, repeat, config, ...request }: ValidationRequest,
): Promise<Run> {
  const solver = { name: 'validation', with_gold: withGold };
  const samples = repeat * (withGold ? 2 : 1);
  const withHeld = { ...(config?.selection ?? selection), include_held: true };
  return launchRun(db, {
    ...request,
    kind: 'validation',
    config: { ...config, selection: withHeld, solver, samples },
  });
}
