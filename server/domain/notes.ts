import { z } from 'zod';

export const LONGEST_REASON = 1000;
export const LONGEST_NOTE = 10_000;

const written = (most: number) =>
  z.string().trim().min(1, 'must not be empty').max(most, `must have at most ${most} characters`);

export const reasonSchema = written(LONGEST_REASON);
export const noteSchema = written(LONGEST_NOTE);

/** Lower case, so that "Flaky" and "flaky" are one tag, and one word, so that a list of them can be split. */
export const tagSchema = z
  .string()
  .trim()
  .toLowerCase()
  .normalize()
  .regex(
    /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.:/-]{0,49}$/u,
    'a tag is up to 50 letters, digits or any of _ . : / -, and starts with a letter or digit',
  );

/** Tags as people type them, between spaces or commas. */
export const splitTags = (typed: string): string[] => typed.split(/[\s,]+/).filter(Boolean);
