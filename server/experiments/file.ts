import { existsSync } from 'node:fs';
import { omit } from 'es-toolkit';
import { z } from 'zod';
import { solvers } from '@/server/benchmarks';
import { isExpectedError, PatchcourtError } from '@/server/domain/errors';
import { isObject } from '@/server/domain/json';
import type { ModelRole } from '@/server/domain/model-settings';
import { mergeLayers, parseSettings } from '@/server/domain/settings';
import { badFile } from '@/server/files/bytes';
import { textOrNumber } from '@/server/files/fields';
import { readSettingsFile } from '@/server/files/settings-file';
import { resolveUserPath } from '@/server/files/user-path';
import { folderOf, parseConfig, respell, respellConfig } from '@/server/runs/config-file';
import { overlay } from '@/server/runs/freeze-roles';
import { agentNamed, isAgentFile } from '@/server/solvers/external/agent-file';
import { type Combination, expandMatrix } from './matrix';

type Settings = Record<string, unknown>;

const settings = z.record(z.string(), z.unknown());

const fileSchema = z.strictObject({
  id: textOrNumber.optional(),
  dataset: z.string().min(1),
  baseline: textOrNumber.optional(),
  seed: z.number().int().optional(),
  max_cost: z.number().min(0).nullish(),
  stop_early: z.boolean().optional(),
  workers: z.number().int().min(1).optional(),
  defaults: settings.nullish(),
  arms: z
    .union([z.record(z.string(), settings.nullable()), z.array(z.looseObject({ name: textOrNumber }))], {
      error: "must give each arm's name, with an object of its settings",
    })
    .optional(),
  matrix: settings.optional(),
});

/** What an arm may have besides the settings of `run --config`. Each is the flag of that name. */
const flagsSchema = z.looseObject({
  model: z.string().min(1).optional(),
  agent: z.string().min(1).optional(),
  predictions: z.string().min(1).optional(),
});

const refusal = (message: string) => new PatchcourtError('bad_settings', message);

/** Those of the earlier layers' roles that this solver has a use for. So `defaults` may name a model beside a `golden` arm. */
function rolesFor(solverName: unknown, roles: Settings): Settings {
  const solver = solvers.find(({ name, aliases }) =>
    [name, ...(aliases ?? [])].includes(solverName as string),
  );
  if (!solver || solver.parts) return roles;
  const ofDuo: ModelRole[] = ['coder_a', 'coder_b', 'adjudicator'];
  return omit(roles, solver.usesModel ? ofDuo : [...ofDuo, 'executor', 'proposer']);
}

const objectOr = (value: unknown): Settings => (isObject(value) ? value : {});

/** One layer over those before it. What replaces a solver, a model or a server also drops the settings of the old one. */
function layOver(base: Settings, given: Settings, folder: string): Settings {
  const { model, agent, ...rest } = parseSettings(flagsSchema, respell(flagsSchema, given), 'it');
  const own = objectOr(respellConfig(rest));
  // YAML reads the name of the null solver as no value.
  if (own.solver === null || typeof own.solver === 'string') own.solver = { name: own.solver ?? 'null' };
  if (agent !== undefined) {
    if ((objectOr(own.solver).name ?? 'external') !== 'external')
      throw refusal('"agent" needs the solver external');
    const named = agentNamed(isAgentFile(agent) ? resolveUserPath(folder, agent) : agent);
    own.solver = mergeLayers({ name: 'external' }, named, objectOr(own.solver));
  }
  const layer = mergeLayers(own, { roles: { executor: { model } } });
  const [before, now] = [objectOr(base.solver).name, objectOr(layer.solver).name];
  const replacesSolver = agent !== undefined || (now !== undefined && now !== before);
  const roles = Object.entries(objectOr(base.roles)).map(([role, earlier]) => {
    const later = objectOr(layer.roles)[role];
    return [role, isObject(earlier) && isObject(later) ? overlay(earlier, later) : earlier];
  });
  const kept = replacesSolver ? omit(base, ['solver']) : base;
  return mergeLayers(
    { ...kept, ...(roles.length > 0 && { roles: Object.fromEntries(roles) as Settings }) },
    layer,
  );
}

function armOf({ name, layers }: Combination, defaults: Settings, file: string) {
  const folder = folderOf(file);
  const over = (base: Settings) => layers.reduce((merged, layer) => layOver(merged, layer, folder), base);
  const base = layOver({}, defaults, folder);
  const roles = isObject(base.roles)
    ? rolesFor(objectOr(over(base).solver).name ?? 'null', base.roles)
    : base.roles;
  const { predictions, ...config } = over({ ...base, roles });
  const { maxCost, ...arm } = parseConfig(config, 'it', folder);
  if (maxCost !== undefined)
    throw refusal('the arms share one cap, so put "max_cost" at the top of the file');
  return {
    name,
    ...arm,
    predictions: typeof predictions === 'string' ? resolveUserPath(folder, predictions) : undefined,
  };
}

/** Blames the file, and this part of it, for what `read` refuses. */
function within<T>(file: string, part: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!isExpectedError(error)) throw error;
    throw badFile(file, part + error.message.replace(/^(Bad settings for )?it: /, '').replace(/\.$/, ''));
  }
}

function combinationsOf(name: string, { matrix, ...own }: Settings): Combination[] {
  if (matrix === undefined) return [{ name, layers: [own] }];
  if (!isObject(matrix)) throw refusal('matrix must be an object of lists');
  return expandMatrix(matrix).map((one) => ({ name: `${name}-${one.name}`, layers: [own, ...one.layers] }));
}

/** A file or folder beside the experiment's file, or else a name or an address. */
function datasetOf(given: string, folder: string): string {
  const place = resolveUserPath(folder, given);
  return /^[.~/]/.test(given) || existsSync(place) ? place : given;
}

/** An experiment's file, in JSON or YAML, with `defaults` laid under each arm and every `matrix` expanded. */
export async function readExperimentFile(file: string) {
  const given = parseSettings(fileSchema, respell(fileSchema, await readSettingsFile(file)), file);
  const { arms = {}, matrix, workers } = given;
  const named: [string, Settings][] = Array.isArray(arms)
    ? arms.map(({ name, ...own }) => [name, own])
    : Object.entries(arms).map(([name, own]) => [name, own ?? {}]);
  const combinations = [
    ...named.flatMap(([name, own]) => within(file, `arm "${name}": `, () => combinationsOf(name, own))),
    ...(matrix ? within(file, '', () => expandMatrix(matrix)) : []),
  ];
  if (combinations.length === 0) throw badFile(file, 'it has neither "arms" nor a "matrix"');
  const defaults = { workers, ...given.defaults };
  return {
    id: given.id,
    dataset: datasetOf(given.dataset, folderOf(file)),
    baseline: given.baseline,
    seed: given.seed,
    maxCost: given.max_cost ?? undefined,
    stopEarly: given.stop_early,
    arms: combinations.map((one) => within(file, `arm "${one.name}": `, () => armOf(one, defaults, file))),
  };
}
