import { groupBy, xor } from 'es-toolkit';
import { z } from 'zod';
import type { Db } from '@/server/db/client';
import { type Dataset, requireDataset } from '@/server/db/datasets';
import { type Arm, armsOf, type Experiment, findExperiment, taskOrderOf } from '@/server/db/experiments';
import { findRun, runIdFor } from '@/server/db/runs';
import { isExpectedError, PatchcourtError } from '@/server/domain/errors';
import { sha256 } from '@/server/domain/hash';
import { parseSettings } from '@/server/domain/settings';
import { listSome } from '@/server/domain/words';
import type { Placement } from '@/server/queue/route';
import { checkConcurrency } from '@/server/runs/control';
import { checkPriced } from '@/server/runs/freeze-roles';
import { changedSettings, defaultConcurrency, type LaunchRequest } from '@/server/runs/launch';
import { planRun, type RunPlan } from '@/server/runs/plan';
import { checkArmsPriced } from './control';

export const MOST_ARMS = 32;
/** With an arm's part, it must fit in a run's id. */
const LONGEST_ID = 60;
const LONGEST_SLUG = 32;

export const armName = z
  .string()
  .trim()
  .regex(/^\P{Cc}{1,120}$/u, 'must be one line of 1 to 120 characters');

export interface ArmRequest extends Pick<
  LaunchRequest,
  'config' | 'predictions' | 'files' | 'concurrency' | 'removeImages'
> {
  name: string;
}

export interface ExperimentRequest {
  /** Naming a stored experiment resumes it, and adds the arms that it lacks. */
  id?: string;
  /** A dataset's name or id. */
  dataset: string;
  arms: ArmRequest[];
  /** Default: the first arm. */
  baseline?: string;
  seed?: number;
  maxCost?: number;
  stopEarly?: boolean;
  placement?: Placement;
}

export interface PlannedArm {
  request: ArmRequest;
  plan: RunPlan;
  runId: string;
  concurrency: number;
  /** Where the experiment has this arm already. */
  stored?: Arm;
}

export interface ExperimentPlan extends Pick<
  Experiment,
  'id' | 'baseline' | 'seed' | 'maxCost' | 'stopEarly'
> {
  dataset: Dataset;
  isNew: boolean;
  arms: PlannedArm[];
  /** With the stored arms that the request does not name. */
  armCount: number;
  /** The tasks' names. */
  taskOrder: string[];
}

const refusal = (message: string) => new PatchcourtError('bad_settings', message);

export function experimentIdFor(given: string | undefined): string {
  if (given === undefined) return runIdFor(undefined, 'experiment');
  if (/^[A-Za-z0-9][\w.-]*$/.test(given) && given.length <= LONGEST_ID) return given;
  const rule = `up to ${LONGEST_ID} letters, digits, dots, hyphens and underscores, starting with a letter or digit`;
  throw new PatchcourtError('bad_experiment_id', `An experiment's id is ${rule}, not "${given}".`);
}

/** `ID-NAME`. A name that had to be changed for this gets a hash, so that two names never give one id. */
function runIdOf(experimentId: string, name: string): string {
  const slug = name.replace(/[^\w.-]+/g, '-').slice(0, LONGEST_SLUG);
  return `${experimentId}-${slug === name ? name : `${slug.replace(/^-|-$/g, '')}-${sha256(name).slice(0, 6)}`}`;
}

/** A shuffle that depends on nothing but the seed and the names. */
export function seededOrder(names: readonly string[], seed: number): string[] {
  return names
    .map((name) => ({ name, key: sha256(`${seed} ${name}`) }))
    .sort((a, b) => (a.key < b.key ? -1 : 1))
    .map(({ name }) => name);
}

/** Does the work for every arm, and then names all that were refused. */
async function forEachArm<T>(
  arms: readonly ArmRequest[],
  work: (arm: ArmRequest) => Promise<T>,
): Promise<T[]> {
  const results: T[] = [];
  const refused: { name: string; error: PatchcourtError }[] = [];
  for (const arm of arms) {
    try {
      results.push(await work(arm));
    } catch (error) {
      if (!isExpectedError(error)) throw error;
      refused.push({ name: arm.name, error });
    }
  }
  if (!refused[0]) return results;
  const lines = Object.entries(groupBy(refused, ({ error }) => error.message)).map(
    ([message, those]) =>
      `${those.length > 1 ? 'Arms' : 'Arm'} ${listSome(those.map(({ name }) => `"${name}"`))}: ${message}`,
  );
  throw new PatchcourtError(refused[0].error.code, lines.join('\n'));
}

function checkSameExperiment(stored: Experiment, request: ExperimentRequest, dataset: Dataset): void {
  const { baseline = stored.baseline, seed = stored.seed, stopEarly = stored.stopEarly } = request;
  const changed = Object.entries({
    dataset: dataset.id !== stored.datasetId,
    baseline: baseline !== stored.baseline,
    seed: seed !== stored.seed,
    stop_early: stopEarly !== stored.stopEarly,
  }).flatMap(([name, differs]) => (differs ? name : []));
  if (changed.length === 0) return;
  const message = `The experiment "${stored.id}" exists with different settings (${changed.join(', ')}). Choose another id.`;
  throw new PatchcourtError('experiment_exists', message);
}

/** Returns the baseline's name. `all` also has the stored arms. */
function checkNames(given: readonly string[], all: readonly string[], baseline = all[0] ?? ''): string {
  const twice = given.find((name, i) => given.indexOf(name) < i);
  if (twice !== undefined) throw refusal(`Two arms have the name "${twice}".`);
  if (all.length < 2) throw refusal('An experiment needs at least two arms.');
  if (all.length > MOST_ARMS)
    throw refusal(`An experiment has at most ${MOST_ARMS} arms, not ${all.length}.`);
  if (all.includes(baseline)) return baseline;
  throw refusal(`The baseline "${baseline}" is not an arm. The arms are ${listSome(all, MOST_ARMS)}.`);
}

const tasksOf = ({ attempts }: RunPlan): string[] => [...new Set(attempts.map(({ task }) => task.name))];

async function checkStoredArm({ run }: Arm, plan: RunPlan): Promise<void> {
  const changed = await changedSettings(run, plan);
  if (changed.length === 0) return;
  throw new PatchcourtError(
    'arm_changed',
    `It exists with a different configuration (${changed.join(', ')}). Give it a new name to add it as a further arm.`,
  );
}

/** Works out and checks every arm, and stores nothing. */
export async function planExperiment(db: Db, request: ExperimentRequest): Promise<ExperimentPlan> {
  const id = experimentIdFor(request.id);
  const dataset = await requireDataset(db, request.dataset);
  const stored = await findExperiment(db, id);
  if (stored) checkSameExperiment(stored, request, dataset);
  const storedArms = stored ? await armsOf(db, id) : [];
  const requests = request.arms.map((arm) => ({
    ...arm,
    name: parseSettings(armName, arm.name, "an arm's name"),
  }));
  const names = requests.map(({ name }) => name);
  const allNames = [...new Set([...storedArms.map(({ name }) => name), ...names])];
  const baseline = checkNames(names, allNames, stored?.baseline ?? request.baseline?.trim());

  const arms = await forEachArm(requests, async (arm): Promise<PlannedArm> => {
    const plan = await planRun(db, { ...arm, dataset: dataset.id });
    const { concurrency = Math.ceil(defaultConcurrency() / allNames.length) } = arm;
    checkConcurrency(concurrency);
    const own = storedArms.find(({ name }) => name === arm.name);
    const runId = own?.runId ?? runIdOf(id, arm.name);
    if (own) await checkStoredArm(own, plan);
    else if (await findRun(db, runId).then((run) => run && run.experimentId !== id))
      throw new PatchcourtError('run_exists', `The run "${runId}" exists. Choose another id or name.`);
    return { request: arm, plan, runId, concurrency, stored: own };
  });

  const added = arms.filter((arm) => !arm.stored);
  const maxCost = request.maxCost ?? stored?.maxCost ?? null;
  if (maxCost !== null) {
    checkPriced(...added.map(({ plan }) => plan.config.roles));
    await checkArmsPriced(db, storedArms);
  }
  const seed = stored?.seed ?? request.seed ?? parseInt(sha256(id).slice(0, 7), 16);
  const first = arms.find((arm) => arm.request.name === baseline);
  const taskOrder = stored ? await taskOrderOf(db, id) : seededOrder(first ? tasksOf(first.plan) : [], seed);
  for (const arm of added) {
    const differing = xor(tasksOf(arm.plan), taskOrder);
    if (differing.length === 0) continue;
    throw new PatchcourtError(
      'different_tasks',
      `All arms need the same tasks, but only one of "${baseline}" and "${arm.request.name}" has ${listSome(differing)}. Give them the same selection.`,
    );
  }
  const stopEarly = stored?.stopEarly ?? request.stopEarly ?? false;
  return {
    id,
    dataset,
    baseline,
    seed,
    maxCost,
    stopEarly,
    isNew: !stored,
    arms,
    armCount: allNames.length,
    taskOrder,
  };
}
