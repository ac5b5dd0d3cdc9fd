import path from 'node:path';
import { z } from 'zod';
import { runConfigSchema } from '@/server/domain/run-config';
import { parseSettings } from '@/server/domain/settings';
import { isObject } from '@/server/domain/json';
import { readJsonFile } from '@/server/files/json';
import { badFile } from '@/server/files/bytes';
import { foldKey, numberIn } from '@/server/files/fields';
import { parseMcpServers } from '@/server/files/mcp-config';
import { resolveUserPath } from '@/server/files/user-path';

/** A run's `config`, as `show --json` prints it, and the settings that a run does not freeze. */
const configFileSchema = z.looseObject({
  solver: z
    .preprocess((given) => (typeof given === 'string' ? { name: given } : given), z.unknown())
    .optional(),
  workers: z.number().int().min(1).optional(),
  max_cost: z.number().min(0).nullish(),
  remove_images: z.boolean().optional(),
  /** A folder, or the list of an earlier run. */
  files: z.union([z.string().min(1), z.array(z.unknown())]).optional(),
  mcp_config: z.string().min(1).optional(),
});

export const respellConfig = (given: unknown): unknown =>
  respell(runConfigSchema, respell(configFileSchema, given));

/** What a file's paths are relative to. Standard input lies in no folder. */
export const folderOf = (file: string): string => (file.startsWith('/dev/') ? '.' : path.dirname(file));

/** The file of `run --config`. */
export async function readConfigFile(file: string | undefined) {
  if (file === undefined) return parseConfig({}, '', '.');
  return parseConfig(respellConfig(await readJsonFile(file)), file, folderOf(file));
}

/** What such a file holds. Faults are blamed on `file`. */
export function parseConfig(given: unknown, file: string, folder: string) {
  const settings = parseSettings(configFileSchema, given, file);
  const { workers, max_cost, remove_images, files, mcp_config, mcp_servers, ...rest } = settings;
  if (mcp_config && mcp_servers)
    throw badFile(file, 'it has both "mcp_config" and "mcp_servers"; remove one');
  const layer = {
    ...rest,
    files: Array.isArray(files) ? files : undefined,
    mcp_servers: mcp_servers === undefined ? undefined : parseMcpServers(mcp_servers, file, process.env),
  };
  // Checked alone too, so that a fault is blamed on the file.
  parseSettings(runConfigSchema, layer, file);
  return {
    layer,
    workers,
    maxCost: max_cost ?? undefined,
    removeImages: remove_images,
    files: typeof files === 'string' ? resolveUserPath(folder, files) : undefined,
    mcpConfig: mcp_config && resolveUserPath(folder, mcp_config),
  };
}

const spellingOf = (given: string, names: readonly unknown[]): string =>
  names.find((name): name is string => typeof name === 'string' && foldKey(name) === foldKey(given)) ?? given;

/** A key that is there twice keeps its odd spelling, so that the schema refuses it by name. */
function withKeys(value: Record<string, unknown>, names: readonly unknown[]): [string, unknown][] {
  const taken = new Set(Object.keys(value));
  return Object.entries(value).map(([given, inner]) => {
    const name = spellingOf(given, names);
    const key = taken.has(name) ? given : name;
    taken.add(key);
    return [key, inner];
  });
}

/** Settings as the schema spells them: its keys and keywords from any case, and its numbers from text. */
export function respell(schema: unknown, value: unknown): unknown {
  const wrappers = [z.ZodOptional, z.ZodNullable, z.ZodDefault, z.ZodPrefault];
  if (wrappers.some((wrapper) => schema instanceof wrapper))
    return respell((schema as z.ZodOptional).unwrap(), value);
  if (schema instanceof z.ZodNumber) return numberIn(value);
  if (schema instanceof z.ZodEnum && typeof value === 'string') return spellingOf(value, schema.options);
  if (!isObject(value)) return value;
  if (schema instanceof z.ZodObject) {
    const entries = withKeys(value, Object.keys(schema.shape));
    return Object.fromEntries(entries.map(([key, inner]) => [key, respell(schema.shape[key], inner)]));
  }
  if (schema instanceof z.ZodRecord && schema.keyType instanceof z.ZodEnum) {
    const entries = withKeys(value, schema.keyType.options);
    return Object.fromEntries(entries.map(([key, inner]) => [key, respell(schema.valueType, inner)]));
  }
  return value;
}
