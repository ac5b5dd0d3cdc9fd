import { omit } from 'es-toolkit';
import { z } from 'zod';
import { compareRuns, pairUp } from '@/server/domain/comparison';
import { describeSide, isGraded, isJudged } from '@/server/domain/comparison/side';
import { type Arm, type Experiment, experimentResult } from '@/server/domain/experiment';
import { sharedFacts, STOP_REASONS } from '@/server/domain/experiment/arms';
import type { RunFacts } from '@/server/domain/run-facts';
import { backingSchema, describeRun, ownMetrics, presentationSchema, tally } from './model';
import { type Flips, flipsIn } from './work/model';

export const EXPERIMENT_REPORT_SCHEMA = 'patchcourt.experiment_report.v1';

/** The part of an experiment's `report.json` that does not follow from the fact reports. */
export const givenSchema = z.object({
  schema: z.literal(EXPERIMENT_REPORT_SCHEMA),
  patchcourt: z.string(),
  presentation: presentationSchema.omit({ name_a: true, name_b: true }),
  experiment: z.object({
    id: z.string(),
    stop_early: z.boolean(),
    baseline: z.string(),
    task_order: z.array(z.string()),
    /** In the order in which they were added. */
    arms: z.array(
      z.object({
        name: z.string(),
        late: z.boolean(),
        stopped: z
          .object({ reason: z.enum(STOP_REASONS), by: z.string().nullable(), tasks: z.int().min(0) })
          .nullable(),
        /** How long each attempt worked, by its id. */
        seconds: z.record(z.string(), z.number()),
        backing: backingSchema,
      }),
    ),
  }),
});
export type Given = z.infer<typeof givenSchema>;

/** `facts` has a run for each arm, in their order. */
export function experimentOf({ experiment }: Given, facts: readonly RunFacts[]): Experiment {
  const arms = experiment.arms.flatMap(({ name, late, stopped, seconds }, i) => {
    const byId = new Map(Object.entries(seconds).map(([id, value]) => [Number(id), value]));
    return facts[i] ? { name, late, stopped, seconds: byId, facts: facts[i] } : [];
  });
  return {
    arms,
    baseline: experiment.baseline,
    taskOrder: experiment.task_order,
    stopEarly: experiment.stop_early,
  };
}

function againstBaseline(experiment: Experiment, arm: Arm) {
  const baseline = experiment.arms.find(({ name }) => name === experiment.baseline);
  const shared = baseline && baseline !== arm ? sharedFacts(experiment, baseline, arm) : null;
  if (!shared || pairUp(...shared, isJudged).length === 0) return { flipped: [], scoreboard: null };
  return { flipped: flipsIn(compareRuns(...shared)), scoreboard: ownMetrics(...shared) };
}

function describeArm(experiment: Experiment, arm: Arm) {
  const { name, facts } = arm;
  const judged = facts.tasks.filter(({ attempts }) => attempts.some(isJudged));
  return {
    name,
    run: describeRun(facts),
    figures: describeSide(facts, judged),
    technical_failures: judged.flatMap(({ task_id, attempts }) =>
      attempts
        .filter((one) => isJudged(one) && !isGraded(one))
        .map(({ sample, reason }) => ({ task_id, sample, reason })),
    ),
    ...againstBaseline(experiment, arm),
  };
}

/** An experiment's `report.json`. Every other format is drawn from it alone. */
export function buildExperimentReport(facts: [RunFacts, ...RunFacts[]], datasetTasks: number, given: Given) {
  const experiment = experimentOf(given, facts);
  const byId = facts.map(({ tasks }) => new Map(tasks.map((task) => [task.task_id, task])));
  return {
    ...given,
    dataset: { ...facts[0].dataset, task_count: datasetTasks },
    result: omit(experimentResult(experiment), ['grid']),
    arms: experiment.arms.map((arm) => describeArm(experiment, arm)),
    census: facts[0].tasks.map(({ index, task_id }) => ({
      index,
      task_id,
      arms: byId.map((tasks) => tally(tasks.get(task_id) ?? { attempts: [] })),
    })),
  };
}

export type ExperimentReport = ReturnType<typeof buildExperimentReport>;

export function flipsOfArms({ arms, experiment }: ExperimentReport): Flips[] {
  const a = arms.findIndex(({ name }) => name === experiment.baseline);
  return arms.flatMap(({ flipped }, b) => (b === a ? [] : { a, b, flipped }));
}
