import { eq, sql } from 'drizzle-orm';
import { z } from 'zod';
import { PatchcourtError } from '@/server/domain/errors';
import { parseTyped, reasonSchema } from '@/server/domain/notes';
import { OVERRIDE_VERDICTS } from '@/server/domain/run-facts';
import { announce } from '../changes';
import type { Db } from '../client';
import { requireRun } from '../runs';
import { attempts, evaluations, overrides } from '../schema';
import { type AttemptName, requireAttempt } from './subject';

/**
 * An override stands while its attempt has the candidate and the tested verdict that the person saw. So it
 * outlasts a rejudge that changes nothing, and never passes to a result that nobody looked at.
 */
export const overrideStands = sql<boolean>`(${attempts.status} = 'finished' and exists (
  select from ${evaluations} judged, ${evaluations} counted
  where judged.id = ${overrides.evaluationId} and counted.id = ${attempts.evaluationId}
    and (judged.id = counted.id
      or (judged.candidate_id = counted.candidate_id and judged.verdict is not distinct from counted.verdict))))`;

export const overrideSchema = z.object({
  verdict: z.enum(OVERRIDE_VERDICTS),
  reason: reasonSchema,
  /** The grading that was on the screen. */
  evaluationId: z.int().optional(),
});

const refusal = (message: string) => new PatchcourtError('cannot_override', message);

/** Replaces an earlier override of the attempt. */
export function overrideVerdict(
  db: Db,
  name: AttemptName,
  given: z.input<typeof overrideSchema>,
  author: string,
) {
  const { verdict, reason, evaluationId: seen } = parseTyped(overrideSchema, given);
  return db.transaction(async (tx) => {
    if ((await requireRun(tx, name.runId)).kind === 'validation')
      throw refusal(`"${name.runId}" is a validation, which has no rate. Exclude an unfair task instead.`);
    const { id: attemptId, evaluationId, status, verdict: tested, sample } = await requireAttempt(tx, name);
    if (status !== 'finished' || evaluationId === null)
      throw refusal(`This attempt is ${status}, so it has no verdict to override.`);
    if (seen !== undefined && seen !== evaluationId)
      throw refusal('This attempt has been graded again. Look at its new result first.');
    if (verdict === tested) throw refusal(`Its tested verdict is ${tested} already.`);
    const row = { evaluationId, verdict, reason, author, createdAt: new Date() };
    await tx
      .insert(overrides)
      .values({ attemptId, ...row })
      .onConflictDoUpdate({ target: overrides.attemptId, set: row });
    await announce(tx, { runId: name.runId, what: 'attempt' });
    return { sample, tested, verdict, reason };
  });
}

export function removeOverride(db: Db, name: AttemptName) {
  return db.transaction(async (tx) => {
    const { id, sample, verdict: tested } = await requireAttempt(tx, name);
    const removed = await tx.delete(overrides).where(eq(overrides.attemptId, id)).returning();
    if (removed.length === 0) throw new PatchcourtError('not_overridden', 'This attempt has no override.');
    await announce(tx, { runId: name.runId, what: 'attempt' });
    return { sample, tested };
  });
}
