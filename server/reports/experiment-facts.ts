import { and, isNotNull } from 'drizzle-orm';
import type { Db } from '@/server/db/client';
import { armsOf, type Experiment, taskOrderOf } from '@/server/db/experiments';
import { finishedIn } from '@/server/db/run-summary';
import { attempts } from '@/server/db/schema';
import { workedMs } from '@/server/db/work-clock';
import type { Experiment as ExperimentFacts } from '@/server/domain/experiment';
import { runFacts } from './run-facts';

async function secondsOf(db: Db, runId: string): Promise<Map<number, number>> {
  const rows = await db
    .select({ id: attempts.id, ms: workedMs(attempts) })
    .from(attempts)
    .where(and(finishedIn(runId), isNotNull(attempts.startedAt)));
  return new Map(rows.map(({ id, ms }) => [id, ms / 1000]));
}

/** What `experimentResult` and the stopping rule read. */
export async function experimentFacts(
  db: Db,
  { id, baseline, stopEarly }: Experiment,
): Promise<ExperimentFacts> {
  const arms = (await armsOf(db, id)).map(async ({ name, late, stopped, run }) => ({
    name,
    late,
    stopped,
    facts: await runFacts(db, run),
    seconds: await secondsOf(db, run.id),
  }));
  return { baseline, stopEarly, arms: await Promise.all(arms), taskOrder: await taskOrderOf(db, id) };
}
