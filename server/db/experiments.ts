import { asc, eq, getTableColumns, sql } from 'drizzle-orm';
import { NotFoundError } from '@/server/domain/errors';
import type { AttemptStatus } from '@/server/domain/run';
import type { Db } from './client';
import type { Run } from './runs';
import { experimentArms, experiments, experimentTasks, runs, tasks } from './schema';

export type Experiment = typeof experiments.$inferSelect;
export type Arm = typeof experimentArms.$inferSelect & { run: Run };

export async function findExperiment(db: Db, id: string): Promise<Experiment | undefined> {
  const [experiment] = await db.select().from(experiments).where(eq(experiments.id, id));
  return experiment;
}

export async function requireExperiment(db: Db, id: string): Promise<Experiment> {
  const experiment = await findExperiment(db, id);
  if (!experiment) throw new NotFoundError('experiment', id, 1);
  return experiment;
}

/** Whoever changes its arms, or locks several of its runs, takes this lock before that of any run. */
export async function lockExperiment(tx: Db, id: string): Promise<Experiment> {
  const [experiment] = await tx.select().from(experiments).where(eq(experiments.id, id)).for('no key update');
  if (!experiment) throw new NotFoundError('experiment', id, 1);
  return experiment;
}

/** `lockExperiment` for a run's experiment, if it has one. */
export async function lockExperimentOf(tx: Db, runId: string): Promise<Experiment | undefined> {
  const own = tx.select({ id: runs.experimentId }).from(runs).where(eq(runs.id, runId));
  const [experiment] = await tx
    .select()
    .from(experiments)
    .where(eq(experiments.id, sql`(${own})`))
    .for('no key update');
  return experiment;
}

/** In the order in which they were given. */
export const armsOf = (db: Db, experimentId: string): Promise<Arm[]> =>
  db
    .select({ ...getTableColumns(experimentArms), run: runs })
    .from(experimentArms)
    .innerJoin(runs, eq(runs.id, experimentArms.runId))
    .where(eq(experimentArms.experimentId, experimentId))
    .orderBy(asc(experimentArms.position));

export async function armOfRun(db: Db, runId: string) {
  const [arm] = await db.select().from(experimentArms).where(eq(experimentArms.runId, runId));
  return arm;
}

/** The ids of its arms' runs. Throws if there is no such experiment. */
export async function runsOfExperiment(db: Db, id: string): Promise<string[]> {
  await requireExperiment(db, id);
  return (await armsOf(db, id)).map(({ runId }) => runId);
}

/** The names of its tasks, in the order in which the arms take them. */
export async function taskOrderOf(db: Db, experimentId: string): Promise<string[]> {
  const rows = await db
    .select({ name: tasks.name })
    .from(experimentTasks)
    .innerJoin(tasks, eq(tasks.id, experimentTasks.taskId))
    .where(eq(experimentTasks.experimentId, experimentId))
    .orderBy(asc(experimentTasks.place));
  return rows.map(({ name }) => name);
}

/** The cap that a run spends from: its experiment's, or else its own. */
export const capOf = async (db: Db, run: Pick<Run, 'experimentId' | 'maxCost'>): Promise<number | null> =>
  (run.experimentId ? await requireExperiment(db, run.experimentId) : run).maxCost;

export async function updateExperiment(tx: Db, id: string, change: Partial<Experiment>): Promise<void> {
  await tx.update(experiments).set(change).where(eq(experiments.id, id));
}

export async function updateArm(tx: Db, runId: string, change: Partial<Omit<Arm, 'run'>>): Promise<void> {
  await tx.update(experimentArms).set(change).where(eq(experimentArms.runId, runId));
}

/** Its arms' runs and their forks. */
export const runsUnderCap = (db: Db, experimentId: string): Promise<Run[]> =>
  db.select().from(runs).where(eq(runs.experimentId, experimentId)).orderBy(asc(runs.createdAt));

/**
 * Its arms, each with the place in the order of its first attempt in one of these statuses, or null if it has
 * none. Attempts that are only being graded again do not count.
 */
export async function armsWithPlaces(db: Db, experimentId: string, ...statuses: AttemptStatus[]) {
  const firsts = statuses.map(
    (status) => sql`(
      select place from experiment_tasks where experiment_id = ${experimentId} and task_id = (
        select task_id from attempts where run_id = runs.id and status = ${status} and rejudge_plan is null
        order by id limit 1))`,
  );
  return db
    .select({
      ...getTableColumns(experimentArms),
      run: runs,
      place: sql<number | null>`least(${sql.join(firsts, sql`, `)})`,
    })
    .from(experimentArms)
    .innerJoin(runs, eq(runs.id, experimentArms.runId))
    .where(eq(experimentArms.experimentId, experimentId))
    .orderBy(asc(experimentArms.position));
}
