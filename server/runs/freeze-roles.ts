import { omitBy } from 'es-toolkit';
import { resolveSolver } from '@/server/benchmarks';
import type { Db } from '@/server/db/client';
import type { Run } from '@/server/db/runs';
import { isExpectedError, PatchcourtError } from '@/server/domain/errors';
import {
  type BenchmarkRole,
  type ModelRole,
  type ModelSettings,
  type ProtocolName,
  type Roles,
  withHelpers,
} from '@/server/domain/model-settings';
import type { RunConfig, SolverSpec } from '@/server/domain/run-config';
import { chargeEarlierCalls, resolveModel } from '@/server/models';
import type { Solver } from '@/server/solvers/solver';

export interface Cast {
  role: ModelRole;
  solver: Solver;
  /** With defaults filled in, and under the solver's own name. */
  spec: SolverSpec;
}

/** The solver, then those it delegates to, each in the role whose model it would call. */
export function castOf(given: SolverSpec, role: ModelRole = 'executor'): [Cast, ...Cast[]] {
  const { solver, settings } = resolveSolver(given);
  const parts = Object.entries(solver.parts?.(settings) ?? {}).flatMap(([part, spec]) =>
    castOf(spec, part as ModelRole),
  );
  const spec = {
    name: solver.name,
    ...(given.title !== undefined && { title: given.title }),
    ...(settings as object),
    ...Object.fromEntries(parts.map((part) => [part.role, part.spec])),
  };
  return [{ role: parts.length > 0 ? 'adjudicator' : role, solver, spec }, ...parts];
}

/** The one protocol that the role's agent speaks, if it is such an agent. */
export function agentProtocol(cast: readonly Cast[], role: string): ProtocolName | undefined {
  const part = cast.find((each) => each.role === role);
  return part?.solver.protocol?.(resolveSolver(part.spec).settings);
}

const without = (settings: ModelSettings, keys: readonly (keyof ModelSettings)[]): ModelSettings =>
  omitBy(settings, (value, key) => value === undefined || keys.includes(key));

/** `own` over `base`, without what belongs to an endpoint or a model that it replaces. */
export function overlay(base: ModelSettings, own: ModelSettings): ModelSettings {
  const replaces = (key: keyof ModelSettings) => own[key] !== undefined && own[key] !== base[key];
  const movesAway = replaces('provider') || replaces('base_url');
  const notItsOwn: (keyof ModelSettings)[] = [
    ...(movesAway ? (['provider', 'base_url', 'key_env', 'protocol', 'price', 'helpers'] as const) : []),
    ...(replaces('model') ? (['price', 'context_window'] as const) : []),
  ];
  return { ...without(base, notItsOwn), ...without(own, []) };
}

/** A simulated user is part of the test, so it must not change with how the agent is tuned. */
const TUNING = ['prompt', 'temperature', 'top_p', 'reasoning_effort', 'max_output_tokens'] as const;

/** The executor's prompt is a coder's, so the other roles do not take it. The judge follows the user. */
function inherited(role: ModelRole, roles: Roles): ModelSettings {
  const { executor = {}, [role]: own = {} } = roles;
  if (role === 'judge') return overlay(inherited('user', roles), own);
  if (role === 'user') return overlay(without(executor, TUNING), own);
  return overlay(without(executor, role === 'adjudicator' || role === 'proposer' ? ['prompt'] : []), own);
}

/** Complete settings for exactly the roles that call a model. */
export async function freezeRoles(
  db: Db,
  { roles, seed, proposer }: RunConfig,
  cast: readonly Cast[],
  ofBenchmark: readonly BenchmarkRole[] = [],
): Promise<Roles> {
  const used = [
    ...cast.filter(({ solver }) => solver.usesModel).map(({ role }) => role),
    ...(roles.proposer && proposer !== false ? ['proposer' as const] : []),
    ...ofBenchmark,
  ];
  const idle = (Object.keys(roles) as ModelRole[]).filter(
    (role) => !used.includes(role) && (role !== 'executor' || used.length === 0),
  );
  if (idle.length > 0) {
    const fix = idle.includes('executor')
      ? 'Choose --solver agent, duo or external.'
      : 'Remove those settings.';
    throw new PatchcourtError(
      'bad_settings',
      `The ${cast[0]?.solver.name} solver calls no model as ${idle.join(' or ')}. ${fix}`,
    );
  }
  const helped = cast.filter(({ solver }) => solver.usesHelpers).map(({ role }) => role);
  const unhelped = (Object.keys(roles) as ModelRole[]).find(
    (role) =>
      roles[role]?.helpers?.length && (role === 'executor' ? helped.length === 0 : !helped.includes(role)),
  );
  if (unhelped) {
    throw new PatchcourtError(
      'bad_settings',
      `Only an external agent calls helper models, and the ${unhelped} is none. Choose one with --agent, or name no helper.`,
    );
  }
  const frozen: Roles = {};
  for (const role of used) {
    const settings = without(inherited(role, roles), helped.includes(role) ? [] : ['helpers']);
    const seeded = { ...(seed !== null && { seed }), ...settings };
    frozen[role] = await resolveModel(db, seeded, process.env, agentProtocol(cast, role));
  }
  return frozen;
}

/** A role's frozen price, or else the one that a launch would find now. */
export async function currentPrice(db: Db, settings: ModelSettings): Promise<ModelSettings['price']> {
  try {
    return settings.price ?? (await resolveModel(db, settings)).price;
  } catch (error) {
    // Its provider is gone, which the run says for itself.
    if (isExpectedError(error)) return undefined;
    throw error;
  }
}

/** Gives a run's roles the prices that they lacked, at which their earlier calls then count against the cap. */
export async function fillPrices(db: Db, { id, config }: Run): Promise<Roles> {
  const roles = { ...config.roles };
  for (const [role, settings] of Object.entries(roles) as [ModelRole, ModelSettings][]) {
    const prices = await Promise.all(withHelpers(settings).map((each) => currentPrice(db, each)));
    const [own, ...ofHelpers] = prices.map((price) => price && { price });
    const helpers = settings.helpers?.map((helper, i) => ({ ...helper, ...ofHelpers[i] }));
    roles[role] = { ...settings, ...own, ...(helpers && { helpers }) };
    await chargeEarlierCalls(db, id, role, settings, roles[role]);
  }
  return roles;
}

/** A cap that cannot be measured would not hold. */
export function checkModelsPriced(models: readonly ModelSettings[]): void {
  const unpriced = [...new Set(models.flatMap(({ model = '', price }) => (price ? [] : model)))];
  if (unpriced.length === 0) return;
  const fix = `patchcourt price set ${unpriced[0]} --input DOLLARS --output DOLLARS`;
  throw new PatchcourtError(
    'unknown_price',
    `A cost limit needs the price of ${unpriced.join(' and of ')} for a million tokens. Add it under Settings, Prices, or run: ${fix}`,
  );
}

export const checkPriced = (...casts: Roles[]): void =>
  checkModelsPriced(casts.flatMap((roles) => Object.values(roles)).flatMap(withHelpers));
