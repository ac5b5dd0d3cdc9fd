import { readFileSync } from 'node:fs';
import path from 'node:path';
import { parse, YAMLParseError } from 'yaml';
import { z } from 'zod';
import { mergeLayers, parseSettings } from '@/server/domain/settings';
import { badFile, readFailure } from '@/server/files/bytes';
import { definitionSchema } from './definition';

const fileSchema = definitionSchema.extend({
  title: z.string().optional(),
  preset: z.string().optional(),
  /** A script beside the file, which joins `files`. */
  launcher: z
    .string()
    .regex(/^\w[\w.-]*$/, 'must name a file in the same folder')
    .optional(),
});

type AgentFile = Omit<z.infer<typeof fileSchema>, 'launcher'>;

function read<T>(file: string, as: (text: string) => T): T {
  try {
    return as(readFileSync(file, 'utf8'));
  } catch (error) {
    // The parser goes on to quote the line.
    throw error instanceof YAMLParseError
      ? badFile(file, error.message.replace(/:\n.*/s, ''))
      : readFailure(file, error);
  }
}

/** The solver's settings in a YAML or JSON file, be it a preset's or a user's. */
export function readAgentFile(file: string): AgentFile {
  const { launcher, ...settings } = parseSettings(fileSchema, read<unknown>(file, parse), file);
  if (launcher === undefined) return settings;
  return mergeLayers(settings, {
    files: { [launcher]: read(path.join(path.dirname(file), launcher), String) },
  });
}

export const isAgentFile = (given: string): boolean => /\.(ya?ml|json)$/.test(given);

/** The solver's settings for what `--agent` names: a file, or else a preset. */
export const agentNamed = (given: string): AgentFile =>
  isAgentFile(given) ? readAgentFile(given) : { preset: given };
