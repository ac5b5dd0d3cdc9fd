import { integer, pgTable } from 'drizzle-orm/pg-core';
import type { Diagnosis } from '@/server/domain/causes';
import { exactJson, ownerId } from './columns';
import { evaluations } from './turns';

/** What the rules for causes made of the attempt that ends with this evaluation. It is made when first asked for. */
export const diagnoses = pgTable('diagnoses', {
  evaluationId: ownerId(() => evaluations.id).primaryKey(),
  /** A row from other rules is made again. */
  rulesVersion: integer().notNull(),
  diagnosis: exactJson<Diagnosis>().notNull(),
});
