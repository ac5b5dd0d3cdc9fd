import { and, eq, isNotNull, or } from 'drizzle-orm';
import { groupBy, omit } from 'es-toolkit';
import type { Db } from '@/server/db/client';
import { capOf } from '@/server/db/experiments';
import type { Run } from '@/server/db/runs';
import { modelCalls } from '@/server/db/schema';
import { isExpectedError, PatchcourtError } from '@/server/domain/errors';
import { type ModelRole, type ModelSettings, type Roles, withHelpers } from '@/server/domain/model-settings';
import { namesKeyFault, type ProviderChange, suggestedCap } from '@/server/domain/run';
import {
  chargeEarlierCalls,
  listProviders,
  type Provider,
  resolveModel,
  saveProvider,
} from '@/server/models';
import { makerOf, urlOf } from '@/server/models/base-url';
import { nameOf, openEndpoint } from '@/server/models/endpoint';
import { RunBlocked } from '@/server/models/model';
import { checkKeyVariable, KEY_PATTERN } from '@/server/models/providers';
import { ownWorkerRoute } from '@/server/queue/queue';
import { agentProtocol, castOf, currentPrice, overlay } from './freeze-roles';

/** What a run is given when it goes on. Its models stay the same. */
export interface Credentials {
  /** A saved provider to move to. */
  provider?: string;
  /** Saved for the URL that the roles call. */
  key?: string;
  keyEnv?: string;
  /** Who gets them, where the roles use several providers. */
  roles?: ModelRole[];
}

const refuse = (message: string) => new PatchcourtError('bad_credentials', message);

export const missingKeyVariable = (roles: Roles): string | undefined =>
  Object.values(roles).find(({ key_env }) => key_env && !process.env[key_env])?.key_env;

const isBlamed = (settings: ModelSettings, reason: string | null): boolean =>
  [`${nameOf({ settings, baseUrl: urlOf(settings) })} `, settings.key_env].some(
    (name) => name && reason?.includes(name),
  );

/** The roles, grouped by the provider and key that they share. `blamed`: the reason of the pause names it. */
function endpointsOf({ config, statusReason }: Pick<Run, 'config' | 'statusReason'>) {
  const groups = groupBy(Object.entries(config.roles), ([, settings]) =>
    JSON.stringify([settings.provider, urlOf(settings), settings.key_env]),
  );
  return Object.values(groups).map((group) => {
    const settings = group[0]?.[1] ?? {};
    return {
      roles: group.map(([role]) => role as ModelRole),
      settings,
      blamed: isBlamed(settings, statusReason),
    };
  });
}

/** A key must reach only the server that it was meant for, so an unclear choice is refused. */
function recipients(run: Run, { roles: named = [], key }: Credentials): ModelRole[] {
  const endpoints = endpointsOf(run);
  if (endpoints.length === 0) throw refuse(`The run "${run.id}" calls no model.`);
  const unknown = named.find((role) => !run.config.roles[role]);
  if (unknown) throw refuse(`The run "${run.id}" has no model as ${unknown}.`);
  const meant = endpoints.filter(({ roles, blamed }) =>
    named.length > 0 ? roles.some((role) => named.includes(role)) : blamed || endpoints.length === 1,
  );
  if (named.length > 0) {
    if (key && new Set(meant.map(({ settings }) => urlOf(settings))).size > 1)
      throw refuse('These roles call different servers, and a key belongs to one.');
    return named;
  }
  if (meant.length === 1 && meant[0]) return meant[0].roles;
  const choices = endpoints.map(({ roles, settings }) => `${roles.join(', ')} at ${urlOf(settings)}`);
  throw refuse(`This run uses several providers (${choices.join('; ')}). Name the roles with --role.`);
}

/** The saved provider whose key may go to these settings' URL: their own, or as a launch would choose. */
function keyHolder(settings: ModelSettings, saved: readonly Provider[]): Provider | undefined {
  const there = saved.filter(({ base_url, has_saved_key }) => has_saved_key && base_url === urlOf(settings));
  return there.find(({ name }) => name === settings.provider) ?? there.find((one) => one.default) ?? there[0];
}

/** Where a key given for these settings is saved: in their own provider, or in a new one named for the host. */
function providerNameFor(settings: ModelSettings, saved: readonly Provider[]): string {
  const url = urlOf(settings);
  const own = saved.find(({ name, base_url }) => name === settings.provider && base_url === url);
  if (own) return own.name;
  const host = new URL(url).host
    .replace(/[^\w.]+/g, '-')
    .replace(/^\W+/, '')
    .slice(0, 56);
  let name = host;
  for (let n = 2; saved.some((provider) => provider.name === name); n++) name = `${host}-${n}`;
  return name;
}

const usingProvider = (settings: ModelSettings, provider: string): ModelSettings => ({
  ...omit(settings, ['key_env']),
  provider,
});

/** Takes the key that is saved for the settings' URL, if there is one. */
export async function withSavedKey(db: Db, settings: ModelSettings): Promise<ModelSettings> {
  const holder = keyHolder(settings, await listProviders(db));
  return holder ? usingProvider(settings, holder.name) : settings;
}

async function moveTo(db: Db, { config }: Run, role: ModelRole, provider: string): Promise<ModelSettings> {
  const settings = config.roles[role] ?? {};
  const saved = (await listProviders(db)).find(({ name }) => name === provider);
  const staysAtUrl = saved?.base_url === urlOf(settings);
  // Also where the name is the same, since that provider may have moved.
  const helpers = settings.helpers?.map((helper) => omit(helper, ['price']));
  const bare = overlay({ ...settings, provider: undefined }, { provider, helpers });
  const resolved = await resolveModel(
    db,
    staysAtUrl ? usingProvider(settings, provider) : bare,
    process.env,
    agentProtocol(castOf(config.solver), role),
  );
  // Defaults that are found now are for new runs.
  const { reasoning_effort, context_window } = settings;
  return { ...resolved, reasoning_effort, context_window };
}

function answeredCalls(db: Db, runId: string, role: ModelRole): Promise<number> {
  const { failed, output } = modelCalls;
  const answered = or(eq(failed, false), isNotNull(output));
  return db.$count(modelCalls, and(eq(modelCalls.runId, runId), eq(modelCalls.role, role), answered));
}

/** A key that works is kept. One that is missing or refused gives way to a key saved or exported since. */
async function findKey(db: Db, run: Run, role: ModelRole, settings: ModelSettings, fromEnvironment: boolean) {
  const { key_env: variable, provider } = settings;
  const saved = await listProviders(db);
  const own = saved.find(({ name, base_url }) => name === provider && base_url === urlOf(settings));
  const isInDoubt =
    (variable ? !process.env[variable] : provider && !own) ||
    (run.statusReason && namesKeyFault(run.statusReason)
      ? isBlamed(settings, run.statusReason)
      : !variable && (await answeredCalls(db, run.id, role)) === 0);
  if (!isInDoubt) return settings;
  const holder = keyHolder(settings, saved);
  if (holder) return usingProvider(settings, holder.name);
  if (own?.key_env) return { ...settings, key_env: own.key_env };
  // A browser may have chosen a provider's URL, so that never gets a key from the environment unasked.
  if (!fromEnvironment || provider || variable) return settings;
  const { key_env } = await resolveModel(db, settings);
  return key_env ? { ...settings, key_env } : settings;
}

async function give(
  db: Db,
  run: Run,
  roles: Roles,
  to: readonly ModelRole[],
  { provider, key, keyEnv }: Credentials,
) {
  checkKeyVariable(keyEnv);
  if (keyEnv !== undefined && !KEY_PATTERN.test(process.env[keyEnv]?.trim() ?? ''))
    throw refuse('The variable that --key-env names holds no key here.');
  if ([provider, key, keyEnv].filter((given) => given !== undefined).length !== 1)
    throw refuse('Give one of a provider, a key and a variable.');
  let holder: string | undefined;
  for (const role of to) {
    const settings = roles[role] ?? {};
    if (keyEnv !== undefined) roles[role] = { ...settings, key_env: keyEnv };
    else if (provider !== undefined) roles[role] = await moveTo(db, run, role, provider);
    else {
      holder ??= providerNameFor(settings, await listProviders(db));
      // A provider without a protocol is taken to imitate OpenAI.
      const isOwnApi = holder !== settings.provider && makerOf(settings) !== makerOf({});
      const protocol = isOwnApi ? settings.protocol : undefined;
      await saveProvider(db, { name: holder, base_url: urlOf(settings), key, protocol });
      roles[role] = usingProvider(settings, holder);
    }
  }
}

/** The run with the credentials that it goes on with, and with any change of provider on record. */
export async function renewCredentials(
  db: Db,
  run: Run,
  credentials: readonly Credentials[],
  fromEnvironment = false,
): Promise<Run> {
  const roles = { ...run.config.roles };
  const given: ModelRole[] = [];
  for (const one of credentials) {
    const to = recipients(run, one);
    if (to.some((role) => given.includes(role))) throw refuse('A role is named twice.');
    await give(db, run, roles, to, one);
    given.push(...to);
  }
  const changes: ProviderChange[] = [];
  const place = (settings: ModelSettings) => ({
    provider: settings.provider ?? null,
    base_url: urlOf(settings),
  });
  for (const [role, before] of Object.entries(run.config.roles) as [ModelRole, ModelSettings][]) {
    if (!given.includes(role)) roles[role] = await findKey(db, run, role, before, fromEnvironment);
    // A move may bring the role's first price, which `fillPrices` would not see as new.
    await chargeEarlierCalls(db, run.id, role, before, roles[role] ?? before);
    const [from, to] = [place(before), place(roles[role] ?? before)];
    if (from.provider === to.provider && from.base_url === to.base_url) continue;
    const calls = await answeredCalls(db, run.id, role);
    changes.push({ at: new Date().toISOString(), role, from, to, calls_before: calls });
  }
  const isMixed = changes.some(
    ({ from, to, calls_before }) => calls_before > 0 && from.base_url !== to.base_url,
  );
  return {
    ...run,
    config: { ...run.config, roles },
    providerChanges: [...run.providerChanges, ...changes],
    labels: isMixed ? [...new Set([...run.labels, 'provider_changed' as const])] : run.labels,
  };
}

/** Whether the run would only pause again, or be refused, without another key. */
async function lacksKey(db: Db, run: Run, settings: ModelSettings): Promise<boolean> {
  const found = await withSavedKey(db, settings);
  // Shared workers may have a variable that this server has not.
  if (found.key_env && run.route !== ownWorkerRoute(run.id)) return false;
  try {
    await openEndpoint(db, found, process.env);
    return false;
  } catch (error) {
    if (error instanceof RunBlocked) return true;
    throw error;
  }
}

/** The other saved providers that these models could move to. Under a cost limit, one needs their prices. */
async function otherProviders(db: Db, run: Run, roles: ModelRole[], saved: readonly Provider[]) {
  const models = roles.map((role) => run.config.roles[role] ?? {});
  const isLimited = (await capOf(db, run)) !== null || run.config.max_attempt_cost !== null;
  const others = [];
  for (const { name, base_url: url, key_env } of saved) {
    const isCurrent = models.every((settings) => settings.provider === name && urlOf(settings) === url);
    if (isCurrent || (key_env && !process.env[key_env])) continue;
    try {
      const moved = await Promise.all(roles.map((role) => moveTo(db, run, role, name)));
      others.push({
        name,
        url,
        lacksPrice: isLimited && moved.flatMap(withHelpers).some(({ price }) => !price),
      });
    } catch (error) {
      if (!isExpectedError(error)) throw error;
    }
  }
  return others;
}

/** What the page may offer for a run to go on. It holds no key. */
export async function restartOptions(db: Db, run: Run) {
  const saved = await listProviders(db);
  const reason = run.statusReason ?? '';
  // An imported run is only ever graded again, which calls no model.
  const inUse = run.kind === 'import' ? [] : endpointsOf(run);
  const endpoints = [];
  const unpriced = new Set<string>();
  for (const { roles, settings, blamed } of inUse) {
    const models = roles.map((role) => run.config.roles[role] ?? {});
    const keyIsMissing = await lacksKey(db, run, settings);
    const keyProvider = providerNameFor(settings, saved);
    endpoints.push({
      roles,
      provider: settings.provider ?? null,
      url: urlOf(settings),
      keyIsMissing,
      needsKey: keyIsMissing || (blamed && namesKeyFault(reason)),
      keyProvider,
      others: await otherProviders(db, run, roles, saved),
      replacesKey: saved.some(
        ({ name, has_saved_key, key_env }) => name === keyProvider && (has_saved_key || key_env),
      ),
    });
    for (const model of models.flatMap(withHelpers)) {
      if (!(await currentPrice(db, model))) unpriced.add(model.model ?? '');
    }
  }
  return { endpoints, unpriced: [...unpriced], suggestedCap: suggestedCap(reason) };
}
