import { and, eq, inArray, isNull } from 'drizzle-orm';
import { difference, uniq } from 'es-toolkit';
import { z } from 'zod';
import { NotFoundError, PatchcourtError } from '@/server/domain/errors';
import { noteSchema, parseTyped, tagSchema } from '@/server/domain/notes';
import type { Db } from '../client';
import { notes } from '../schema';
import { announceTask, lockTask, requireAttempt, type Subject } from './subject';

async function placeOf(tx: Db, subject: Subject) {
  if (!('runId' in subject)) return { taskId: await lockTask(tx, subject), runId: null, attemptId: null };
  const { id, taskId, runId } = await requireAttempt(tx, subject);
  return { taskId, runId, attemptId: id };
}

const tagsAt = ({ taskId, attemptId }: Awaited<ReturnType<typeof placeOf>>) =>
  and(
    eq(notes.kind, 'tag'),
    eq(notes.taskId, taskId),
    attemptId === null ? isNull(notes.runId) : eq(notes.attemptId, attemptId),
  );

const remarksSchema = z
  .object({ note: noteSchema.optional(), tags: z.array(tagSchema).max(50).default([]) })
  .refine(({ note, tags }) => note !== undefined || tags.length > 0, 'Give a note or a tag');

/** Returns the rows that were added. A tag that is there already is left as it is. */
export function addRemarks(db: Db, subject: Subject, given: z.input<typeof remarksSchema>, author: string) {
  const { note, tags } = parseTyped(remarksSchema, given);
  return db.transaction(async (tx) => {
    const place = await placeOf(tx, subject);
    const present = (await tx.select().from(notes).where(tagsAt(place))).map(({ text }) => text);
    const rows = [
      ...(note === undefined ? [] : [{ kind: 'note' as const, text: note }]),
      ...difference(uniq(tags), present).map((text) => ({ kind: 'tag' as const, text })),
    ].map((row) => ({ ...row, ...place, author }));
    if (rows.length === 0) return [];
    await announceTask(tx, place.taskId);
    return tx.insert(notes).values(rows).returning({ id: notes.id, kind: notes.kind, text: notes.text });
  });
}

/** Removes all of the tags, or none. */
export function removeTags(db: Db, subject: Subject, given: readonly string[]): Promise<void> {
  const tags = parseTyped(z.array(tagSchema), given);
  return db.transaction(async (tx) => {
    const place = await placeOf(tx, subject);
    const removed = await tx
      .delete(notes)
      .where(and(tagsAt(place), inArray(notes.text, tags)))
      .returning();
    const absent = tags.find((tag) => !removed.some(({ text }) => text === tag));
    if (absent) throw new PatchcourtError('unknown_tag', `It has no tag "${absent}".`);
    await announceTask(tx, place.taskId);
  });
}

/** Removes a note or a tag. */
export function removeNote(db: Db, id: number): Promise<void> {
  return db.transaction(async (tx) => {
    const [removed] = await tx.delete(notes).where(eq(notes.id, id)).returning();
    if (!removed) throw new NotFoundError('note', String(id));
    await announceTask(tx, removed.taskId);
  });
}
