import { z } from 'zod';
import { PatchcourtError } from './errors';

export const LONGEST_REASON = 1000;
export const LONGEST_NOTE = 10_000;

const written = (noun: string, most: number) =>
  z
    .string()
    .trim()
    .min(1, `A ${noun} must not be empty`)
    .max(most, `A ${noun} has at most ${most} characters`);

export const reasonSchema = written('reason', LONGEST_REASON);
export const noteSchema = written('note', LONGEST_NOTE);

/** Lower case, so that "Flaky" and "flaky" are one tag, and one word, so that a list of them can be split. */
export const tagSchema = z
  .string()
  .trim()
  .toLowerCase()
  .normalize()
  .regex(
    /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.:/-]{0,49}$/u,
    'A tag is up to 50 letters, digits or any of _ . : / -, and starts with a letter or digit',
  );

/** Tags as people type them, between spaces or commas. */
export const splitTags = (typed: string): string[] => typed.split(/[\s,]+/).filter(Boolean);

/** What a person typed, or an error that is the schema's own sentence. */
export function parseTyped<T>(schema: z.ZodType<T>, given: unknown): T {
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  throw new PatchcourtError('usage', `${parsed.error.issues[0]?.message}.`);
}
