import { and, desc, eq, inArray, isNotNull, sql } from 'drizzle-orm';
import { pick, sum, sumBy, uniqBy } from 'es-toolkit';
import { isCoder } from '@/server/attempts/budget';
import { benchmarkFor } from '@/server/benchmarks';
import type { Db } from '@/server/db/client';
import { countsOf } from '@/server/db/run-summary';
import { attempts, modelCalls, runs } from '@/server/db/schema';
import type { Usage } from '@/server/domain/conversation';
import { detectableGap } from '@/server/domain/experiment/detectable-gap';
import type { ModelRole } from '@/server/domain/model-settings';
import { costOf, dollars } from '@/server/domain/pricing';
import { listSome } from '@/server/domain/words';
import type { RunPlan } from '@/server/runs/plan';
import { checkModelsAndPrices, estimateRun, preflight, type PreflightCheck } from '@/server/runs/preflight';
import type { ExperimentPlan, PlannedArm } from './plan';

/** What an estimate rests on, from best to worst. */
const BASES = {
  same_setup: 'earlier runs of the same set-up',
  other_models: 'the tokens that other models used on this dataset',
  assumed: 'assumed token counts, so it may be several times off',
};
type Basis = keyof typeof BASES;

/** A role's calls in one attempt, and the size of each. */
type Use = { calls: number } & Usage;

const use = (calls: number, input: number, cachedInput: number, output: number): Use => ({
  calls,
  input,
  cachedInput,
  cacheWrite: 0,
  output,
  reasoning: 0,
});

/** For one turn, where nothing has run yet. */
const ASSUMED = {
  oneReply: use(1, 2000, 0, 1000),
  oneFile: use(5, 1500, 2000, 600),
  agent: use(30, 2000, 18_000, 400),
};

function assumedUse({ config, dataset }: RunPlan, role: ModelRole): Use {
  const { answer, runs: own } = benchmarkFor(dataset.format);
  const isOneReply = config.solver.name === 'chat' || !(isCoder(role) || role === 'user');
  const each = isOneReply
    ? ASSUMED.oneReply
    : own?.gradesQuickly || answer === 'code'
      ? ASSUMED.oneFile
      : ASSUMED.agent;
  return { ...each, calls: each.calls * config.max_turns };
}

const RECENT_RUNS = 50;
const RECENT_ATTEMPTS = 500;

/** By role, in recent attempts on this dataset with the same kind of solver. */
async function earlierUse(db: Db, { config, dataset }: RunPlan): Promise<Map<string, Use>> {
  const recent = await db
    .select({ id: runs.id, config: runs.config })
    .from(runs)
    .where(and(eq(runs.kind, 'run'), eq(runs.datasetId, dataset.id)))
    .orderBy(desc(runs.createdAt))
    .limit(RECENT_RUNS);
  const alike = recent.filter(
    (run) => run.config.solver.name === config.solver.name && run.config.max_turns === config.max_turns,
  );
  const finished = db
    .select({ id: attempts.id })
    .from(attempts)
    .where(
      and(
        inArray(
          attempts.runId,
          alike.map(({ id }) => id),
        ),
        eq(attempts.status, 'finished'),
      ),
    )
    .orderBy(desc(attempts.id))
    .limit(RECENT_ATTEMPTS);
  const mean = (name: keyof Usage) => sql<number>`coalesce(avg(${modelCalls[name]}), 0)::float8`;
  const rows = await db
    .select({
      role: modelCalls.role,
      calls: sql<number>`count(*)::float8 / count(distinct ${modelCalls.attemptId})`,
      input: mean('input'),
      cachedInput: mean('cachedInput'),
      cacheWrite: mean('cacheWrite'),
      output: mean('output'),
      reasoning: mean('reasoning'),
    })
    .from(modelCalls)
    .where(and(inArray(modelCalls.attemptId, finished), isNotNull(modelCalls.input)))
    .groupBy(modelCalls.role);
  return new Map(rows.map((row) => [row.role, row]));
}

/** Null where a model has no price. */
async function costFromTokens(db: Db, plan: RunPlan): Promise<{ each: number; basis: Basis } | null> {
  const earlier = await earlierUse(db, plan);
  const roles = Object.entries(plan.config.roles);
  if (roles.some(([, { price }]) => !price)) return null;
  const each = sumBy(roles, ([role, { price }]) => {
    const { calls, ...usage } = earlier.get(role) ?? assumedUse(plan, role as ModelRole);
    return calls * (costOf(usage, price) ?? 0);
  });
  return {
    each: Math.min(each, plan.config.max_attempt_cost ?? each),
    basis: earlier.size > 0 ? 'other_models' : 'assumed',
  };
}

async function previewArm(db: Db, { request, plan, runId, concurrency, stored }: PlannedArm) {
  const attemptCount = !stored ? plan.attemptCount : stored.stopped ? 0 : (await countsOf(db, runId)).pending;
  const estimate = await estimateRun(db, { ...plan, attemptCount }, concurrency);
  const isFree = attemptCount === 0 || Object.keys(plan.config.roles).length === 0;
  // Another dataset's tasks may be of a quite different size.
  const known = estimate?.basis.sameDataset ? estimate.cost : null;
  const fromTokens = isFree || known !== null ? null : await costFromTokens(db, plan);
  const seen = known ?? (fromTokens?.basis === 'other_models' ? null : (estimate?.cost ?? null));
  return {
    name: request.name,
    runId,
    isNew: !stored,
    ...pick(plan, ['title', 'labels']),
    concurrency,
    /** Those that are still to do. */
    attemptCount,
    estimate,
    /** Dollars. Null where a model has no price. */
    cost: isFree ? 0 : (seen ?? (fromTokens && fromTokens.each * attemptCount)),
    costBasis: isFree ? null : seen === null ? (fromTokens?.basis ?? null) : ('same_setup' as const),
  };
}

type ArmPreview = Awaited<ReturnType<typeof previewArm>>;

function costInWords(arms: readonly ArmPreview[], { maxCost, stopEarly }: ExperimentPlan): string {
  const unknown = arms.filter(({ cost }) => cost === null).map(({ name }) => name);
  const total = Number(sumBy(arms, ({ cost }) => cost ?? 0).toPrecision(2));
  const basis = (Object.keys(BASES) as Basis[]).findLast((one) =>
    arms.some(({ costBasis }) => costBasis === one),
  );
  const sentences = [
    basis &&
      `${unknown.length > 0 ? 'The arms with a price' : 'It'} will cost about ${dollars(total)}${stopEarly ? ' unless it stops early' : ''}, going by ${BASES[basis]}.`,
    unknown.length > 0 && `The cost of ${listSome(unknown)} is unknown, for want of a price.`,
    !basis && unknown.length === 0 && 'It calls no model, so it costs nothing.',
    basis &&
      maxCost !== null &&
      total > maxCost &&
      `That is more than the cap of ${dollars(maxCost)}, at which all arms pause.`,
  ];
  return sentences.filter(Boolean).join(' ');
}

/** What can be said before launch: the gap that this many tasks can detect, and about what they will cost. */
export async function previewExperiment(db: Db, plan: ExperimentPlan) {
  const arms = await Promise.all(plan.arms.map((arm) => previewArm(db, arm)));
  const costs = arms.flatMap(({ cost }) => cost ?? []);
  const taskCount = plan.taskOrder.length;
  return {
    taskCount,
    attemptCount: sumBy(arms, ({ attemptCount }) => attemptCount),
    leftOut: plan.arms[0]?.plan.leftOut ?? [],
    detectableGap: detectableGap({ tasks: taskCount, arms: plan.armCount, stopEarly: plan.stopEarly }),
    /** `total` is null where any arm's cost is unknown. */
    cost: { total: costs.length === arms.length ? sum(costs) : null, sentence: costInWords(arms, plan) },
    arms,
  };
}

export type Preview = Awaited<ReturnType<typeof previewExperiment>>;

/** Every arm's checks, without repeats. */
export async function preflightExperiment(db: Db, { arms }: ExperimentPlan, options = { decisive: false }) {
  const checks: PreflightCheck[] = [];
  // The arms share their tasks, so the engine, images and disk are checked once.
  for (const [i, { plan }] of arms.entries())
    checks.push(...(i === 0 ? await preflight(db, plan, options) : await checkModelsAndPrices(db, plan)));
  return uniqBy(checks, ({ name, detail }) => `${name} ${detail}`);
}
