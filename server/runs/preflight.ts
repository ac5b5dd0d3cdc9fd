import { and, desc, eq, inArray, isNotNull, ne } from 'drizzle-orm';
import { groupBy } from 'es-toolkit';
import type { Db } from '@/server/db/client';
import { attempts, runs } from '@/server/db/schema';
import { workedMs } from '@/server/db/work-clock';
import { liveWorkers } from '@/server/db/workers';
import { mean } from '@/server/domain/comparison/paired';
import { messageOf } from '@/server/domain/errors';
import { withHelpers } from '@/server/domain/model-settings';
import { describeBytes, listSome, plural } from '@/server/domain/words';
import { describeDisk, FREE_SPACE_ADVICE, measureDisk } from '@/server/images/disk-space';
import type { ImageTools } from '@/server/images/pulled-images';
import { testConnection } from '@/server/models';
import { engineAdvice, findEngine, isEngineNamed, requireEngine } from '@/server/sandbox/backends';
import type { Engine } from '@/server/sandbox/engine';
import {
  canonicalName,
  describeImage,
  DOCKER_HUB,
  type ImageSource,
  isPulled,
  namesOf,
  registryOf,
} from '@/server/sandbox/image-source';
import { reserveBytes } from '@/server/sandbox/images';
import type { RunPlan } from './plan';

export interface PreflightCheck {
  name: string;
  status: 'ok' | 'warning' | 'failed';
  detail: string;
}

const MAX_REGISTRY_QUERIES = 10;

/** Docker Hub counts each question as a pull, and allows few. */
function worthAsking(references: string[]): string[] {
  const firstOnHub = references.find((one) => registryOf(one) === DOCKER_HUB);
  return references
    .filter((one) => one === firstOnHub || registryOf(one) !== DOCKER_HUB)
    .slice(0, MAX_REGISTRY_QUERIES);
}

async function missingFrom(engine: Engine, needed: ImageSource[]): Promise<ImageSource[]> {
  const held = new Set(
    (await engine.images.list()).flatMap(({ id, names }) => [id, ...names].map(canonicalName)),
  );
  return needed.filter((source) => !namesOf(source).some((name) => held.has(canonicalName(name))));
}

async function checkImages(
  engine: Engine,
  neededCount: number,
  missing: ImageSource[],
  asksRegistries: boolean,
): Promise<PreflightCheck> {
  const name = 'Images';
  if (missing.length === 0) return { name, status: 'ok', detail: `${plural(neededCount, 'image')} present` };
  const toPull = missing.filter(isPulled).map(describeImage);
  const asked = asksRegistries ? worthAsking(toPull) : [];
  const causes = await Promise.all(asked.map((reference) => engine.images.whyUnpullable(reference)));
  const passing = causes.filter((cause) => cause?.reason === 'limit' || cause?.reason === 'outage');
  const lasting = causes.map((cause) => (passing.includes(cause) ? null : cause));
  const refused = asked.filter((_reference, i) => lasting[i]);
  if (refused.length > 0) {
    const fix = 'Check the name and --image-repository, run docker login, or load the image into the engine.';
    const detail = `The engine cannot pull ${listSome(refused)} (${lasting.find(Boolean)?.message}). ${fix}`;
    return { name, status: 'failed', detail };
  }
  if (passing[0]) {
    const detail = `The registry gives no images just now (${passing[0].message}). The run will wait for it.`;
    return { name, status: 'warning', detail };
  }
  const toLoad = missing.filter(({ kind }) => kind === 'saved').length;
  const counts = {
    present: neededCount - missing.length,
    'to pull': toPull.length,
    'to load': toLoad,
    'to build': missing.length - toPull.length - toLoad,
  };
  const parts = Object.entries(counts).flatMap(([what, count]) => (count > 0 ? [`${count} ${what}`] : []));
  const found = asked.length > 0 ? `. Their registry has the ${asked.length} that it was asked for.` : '';
  const detail = `${parts.join(', ')}: ${listSome(missing.map(describeImage), 1)}${found}`;
  return { name, status: asked.length === missing.length ? 'ok' : 'warning', detail };
}

async function checkDisk(tools: ImageTools, fetches: boolean): Promise<PreflightCheck> {
  const name = 'Disk';
  const free = await measureDisk(tools);
  if (fetches && free !== null && free < reserveBytes()) {
    const state = `${describeBytes(free)} free on the engine, and a pull or build needs ${describeBytes(reserveBytes())}.`;
    return { name, status: 'failed', detail: `${state} ${FREE_SPACE_ADVICE}` };
  }
  try {
    const detail = describeDisk(free);
    if (free !== null) return { name, status: 'ok', detail };
    return { name, status: 'warning', detail: `${detail}. The engine's is measured once it holds an image.` };
  } catch (error) {
    return { name, status: 'failed', detail: messageOf(error) };
  }
}

/** Whether the engine has or can get the run's images, and has room for them. */
async function checkImagesAndDisk(tools: ImageTools, plan: RunPlan, asksRegistries: boolean) {
  const needed = new Map(plan.attempts.map(({ task }) => [describeImage(task.image), task.image]));
  const missing = await missingFrom(tools.engine, [...needed.values()]);
  return Promise.all([
    checkImages(tools.engine, needed.size, missing, asksRegistries),
    checkDisk(tools, missing.length > 0),
  ]);
}

function describeEngine({ product, version, cpus, host }: Engine): PreflightCheck {
  const place = host.startsWith('unix://') ? '' : ` at ${host}`;
  return { name: 'Engine', status: 'ok', detail: `${product} ${version}${place}, ${plural(cpus, 'CPU')}` };
}

/** A command's run goes to the engine that it names. Any other run may go to another worker's. */
async function checkEngine(db: Db, plan: RunPlan, decisive: boolean): Promise<PreflightCheck[]> {
  const name = 'Engine';
  const able = (await liveWorkers(db)).filter(({ engineId, runId }) => engineId && !runId);
  let engine: Engine | null;
  try {
    engine = await (decisive && (isEngineNamed() || able.length === 0) ? requireEngine() : findEngine());
  } catch (error) {
    return [{ name, status: 'failed', detail: messageOf(error) }];
  }
  if (engine) return [describeEngine(engine), ...(await checkImagesAndDisk({ db, engine }, plan, decisive))];
  return [
    able.length > 0
      ? { name, status: 'ok', detail: `On ${listSome(able.map(({ host }) => host))}` }
      : { name, status: 'failed', detail: engineAdvice() },
    { name: 'Images', status: 'warning', detail: 'Not checked: this host has no engine.' },
  ];
}

/** Asks each endpoint for its list of models, which spends nothing. */
async function checkModels(db: Db, plan: RunPlan): Promise<PreflightCheck[]> {
  const endpoints = groupBy(Object.values(plan.config.roles), (role) => `${role.provider} ${role.base_url}`);
  const checks = Object.values(endpoints).map(async (roles): Promise<PreflightCheck> => {
    const name = 'Model';
    const { ok, message, models } = await testConnection(db, { ...roles[0], model: '' });
    if (!ok) return { name, status: 'failed', detail: `${message} Check the provider's URL and key.` };
    const wanted = [...new Set(roles.flatMap(withHelpers).map(({ model }) => model ?? ''))];
    // Anthropic lists some models only with their date, and takes them without.
    const listed = models.flatMap((model) => [model, model.replace(/-\d{8}$/, '')]);
    const unlisted = wanted.filter((model) => !listed.includes(model));
    const place = roles[0]?.provider ?? roles[0]?.base_url;
    return unlisted.length === 0
      ? { name, status: 'ok', detail: `${place} lists ${wanted.join(', ')}` }
      : { name, status: 'warning', detail: `${place} answers, but does not list ${unlisted.join(', ')}` };
  });
  return Promise.all(checks);
}

function checkPrices({ config }: RunPlan): PreflightCheck[] {
  const unpriced = new Set(
    Object.values(config.roles)
      .flatMap(withHelpers)
      .flatMap(({ model = '', price }) => (price ? [] : [model])),
  );
  const detail = `None is saved for ${[...unpriced].join(', ')}, so costs are unknown unless the provider reports them.`;
  return unpriced.size > 0 ? [{ name: 'Price', status: 'warning', detail }] : [];
}

export const checkModelsAndPrices = async (db: Db, plan: RunPlan): Promise<PreflightCheck[]> => [
  ...(await checkModels(db, plan)),
  ...checkPrices(plan),
];

/**
 * What would stop or slow this run, as far as this host can tell. A `decisive` one, on which a command
 * refuses, also asks the registries; the launch form repeats its own too often for that.
 */
export async function preflight(db: Db, plan: RunPlan, { decisive = false } = {}): Promise<PreflightCheck[]> {
  const [engine, models] = await Promise.all([
    checkEngine(db, plan, decisive),
    checkModelsAndPrices(db, plan),
  ]);
  const cautions = plan.cautions.map((detail) => ({ name: 'Tasks', status: 'warning' as const, detail }));
  return [...engine, ...models, ...cautions];
}

const RECENT_RUNS = 20;
const RECENT_ATTEMPTS = 500;

export interface Estimate {
  ms: number;
  /** Null where any of the attempts that it rests on has an unknown cost. */
  cost: number | null;
  basis: { attempts: number; runs: number; sameDataset: boolean };
}

async function recentAttempts(db: Db, { title, config, dataset }: RunPlan, sameDataset: boolean) {
  const similar = await db
    .select({ id: runs.id, config: runs.config })
    .from(runs)
    .where(
      and(eq(runs.kind, 'run'), eq(runs.title, title), (sameDataset ? eq : ne)(runs.datasetId, dataset.id)),
    )
    .orderBy(desc(runs.createdAt))
    .limit(RECENT_RUNS);
  const ids = similar.filter((run) => run.config.max_turns === config.max_turns).map(({ id }) => id);
  const { runId, startedAt, finishedAt, cost, unpricedCalls } = attempts;
  return db
    .select({ runId, ms: workedMs(attempts), cost, unpricedCalls })
    .from(attempts)
    .where(
      and(
        inArray(runId, ids),
        eq(attempts.status, 'finished'),
        isNotNull(startedAt),
        isNotNull(finishedAt),
        ne(attempts.reason, 'provider_fault'),
      ),
    )
    .orderBy(desc(attempts.id))
    .limit(RECENT_ATTEMPTS);
}

/** From recent attempts with the same solver, models and turn limit, on this dataset if there are any. */
export async function estimateRun(db: Db, plan: RunPlan, concurrency: number): Promise<Estimate | null> {
  for (const sameDataset of [true, false]) {
    const seen = await recentAttempts(db, plan, sameDataset);
    if (seen.length === 0) continue;
    const eachMs = mean(seen.map(({ ms }) => ms));
    const isPriced = seen.every(({ unpricedCalls }) => unpricedCalls === 0);
    return {
      ms: eachMs * Math.ceil(plan.attemptCount / concurrency),
      cost: isPriced ? mean(seen.map(({ cost }) => cost)) * plan.attemptCount : null,
      basis: { attempts: seen.length, runs: new Set(seen.map(({ runId }) => runId)).size, sameDataset },
    };
  }
  return null;
}
