import { z } from 'zod';
import { compareRuns, OUTCOMES } from '@/server/domain/comparison';
import { isResolved } from '@/server/domain/comparison/side';
import { OVERRIDE_VERDICTS, type RunFacts, runFactsSchema, type TaskFacts } from '@/server/domain/run-facts';
import { sideBySide } from '@/server/domain/scoreboard/side-by-side';
import { tableOfChart } from '@/server/domain/scoreboard/wording';
import { VERDICTS } from '@/server/domain/verdict';
import { scoreboardsOf } from '../run-facts';

const amount = z.object({ value: z.number().nullable(), unit: z.enum(['percent', 'decimal', 'count']) });

const tableSchema = z.object({
  key: z.string(),
  title: z.string(),
  detail: z.string().optional(),
  columns: z.array(z.string()),
  rows: z.array(z.array(z.union([z.string(), z.null(), amount]))).min(1),
});

const ownMetricsSchema = z.object({
  title: z.string(),
  tables: z.array(tableSchema),
  notes: z.array(z.string()),
});
export type OwnMetrics = z.infer<typeof ownMetricsSchema>;

/** Both runs' scoreboards, if the benchmark has one. Tables of attempts are left out: the task list covers them. */
export function ownMetrics(a: RunFacts, b: RunFacts): OwnMetrics | null {
  const boards = scoreboardsOf(a, b);
  if (!boards) return null;
  const { title, tables, charts, notes } = sideBySide(boards.a, boards.b);
  const all = [...tables, ...charts.map(tableOfChart)];
  return { title, tables: all.flatMap((table) => tableSchema.safeParse(table).data ?? []), notes };
}

export const REPORT_SCHEMA = 'patchcourt.final_report.v1';
export const REPORT = 'report.json';
export const SIDES = ['a', 'b'] as const;
export type SideKey = (typeof SIDES)[number];
export type Both<T> = Record<SideKey, T>;
/** Of one of two runs, or of an experiment's arm by its place from 1. */
export const factsFile = (run: SideKey | number): string => `facts-${run}.json`;

const both = <T extends z.ZodType>(schema: T) => z.object({ a: schema, b: schema });
const count = z.number().int().min(0);
const hash = z.string().regex(/^[0-9a-f]{64}$/);
const interval = z.tuple([z.number(), z.number()]);
const text = (most: number) =>
  z.string().max(most, `is longer than ${most.toLocaleString('en-US')} characters`);

/** What a person supplies. The limits keep the result and its cautions on the first page. */
export const presentationSchema = z.object({
  title: text(200),
  name_a: text(100),
  name_b: text(100),
  author: text(300),
  date: text(100),
  notes: text(100_000),
});
export type Presentation = z.infer<typeof presentationSchema>;

export const backingSchema = z.object({
  facts_sha256: hash,
  evidence_manifest_sha256: hash,
  evidence_files: count,
  verdicts_derived: count,
});
export type Backing = z.infer<typeof backingSchema>;

const conclusion = z.enum(['better', 'worse', 'inconclusive']);

/** Optional fields are missing from reports that earlier versions wrote. */
const resultSchema = z.looseObject({
  difference: z.number(),
  standard_error: z.number().nullable(),
  degrees_of_freedom: z.number().nullish(),
  interval,
  task_interval: interval.optional(),
  p_value: z.number(),
  test: z.string(),
  clusters: count.nullable(),
  detectable_gap: z.number(),
  conclusion,
});

const sideSchema = z.looseObject({
  tasks: count,
  attempts: count,
  resolved: count,
  flagged: count,
  rate: z.number(),
  interval,
  scores: z.record(z.string(), z.number()),
  tokens: count,
  cost: z.number().nullable(),
  cost_per_attempt: z.number().nullable(),
  cost_per_resolved: z.number().nullable(),
  by_turn: z.array(z.looseObject({ turn: count, rate: z.number() })),
  spend_curve: z.array(z.looseObject({ cap: z.number(), rate: z.number() })).nullable(),
  duo: z.record(z.string(), z.number()).nullable(),
});

const decision = z.looseObject({ task_id: z.string(), reason: z.string(), by: z.string(), at: z.string() });

/** The result again, with people's overrides and exclusions. */
const adjustedSchema = z.looseObject({
  summary: z.string(),
  sentence: z.string(),
  overrides: z.array(
    decision.extend({
      run_id: z.string(),
      sample: count,
      tested: z.enum(VERDICTS).nullable(),
      verdict: z.enum(OVERRIDE_VERDICTS),
    }),
  ),
  excluded: z.array(decision),
  paired: count,
  difference: z.number(),
  interval,
  conclusion,
  on_these_repositories: conclusion,
  a: z.object({ rate: z.number().nullable() }),
  b: z.object({ rate: z.number().nullable() }),
});
export type Adjusted = z.infer<typeof adjustedSchema>;

const comparisonSchema = resultSchema.extend({
  sentence: z.string(),
  paired: count,
  both: count,
  only_a: count,
  only_b: count,
  neither: count,
  warnings: z.array(z.looseObject({ code: z.string(), unfair: z.boolean(), message: z.string() })),
  a: sideSchema,
  b: sideSchema,
  differences: z.array(
    z.looseObject({ setting: z.string(), a: z.unknown(), b: z.unknown(), unfair: z.boolean() }),
  ),
  technical_failures: both(
    z.array(z.looseObject({ task_id: z.string(), sample: count, reason: z.string().nullable() })),
  ),
  counting_failures: resultSchema,
  adjusted: adjustedSchema.optional(),
  without_failures: resultSchema.extend({ tasks: count, on_these_repositories: conclusion }).nullish(),
  tasks: z.array(z.looseObject({ task_id: z.string(), index: count, outcome: z.enum(OUTCOMES) })),
});

const tallySchema = z.object({
  resolved: count,
  unresolved: count,
  technical_failure: count,
  /** Why its unresolved attempts are. */
  reasons: z.array(z.string()),
});
export type Tally = z.infer<typeof tallySchema>;

/** `report.json`. Every other format is drawn from it alone. */
export const reportSchema = z.object({
  schema: z.literal(REPORT_SCHEMA),
  patchcourt: z.string(),
  presentation: presentationSchema,
  dataset: runFactsSchema.shape.dataset.extend({ task_count: count }),
  runs: both(runFactsSchema.shape.run.extend({ image_ids: z.array(z.string()) })),
  backing: both(backingSchema),
  comparison: comparisonSchema,
  scoreboard: ownMetricsSchema.nullable(),
  census: z.array(z.object({ index: count, task_id: z.string(), a: tallySchema, b: tallySchema })),
});
export type Report = z.infer<typeof reportSchema>;

export function tally({ attempts }: Pick<TaskFacts, 'attempts'>): Tally {
  const unresolved = attempts.filter(({ verdict }) => verdict === 'unresolved');
  return {
    resolved: attempts.filter(isResolved).length,
    unresolved: unresolved.length,
    technical_failure: attempts.filter(({ verdict }) => verdict === 'technical_failure').length,
    reasons: [...new Set(unresolved.flatMap(({ reason }) => reason ?? []))],
  };
}

export function describeRun({ run, tasks }: RunFacts) {
  const images = tasks.flatMap(({ attempts }) => attempts.flatMap(({ image_id }) => image_id ?? []));
  return { ...run, image_ids: [...new Set(images)].sort() };
}

type Given = Pick<Report, 'patchcourt' | 'presentation' | 'backing'>;

/** The numbers come from `facts` alone: the names reach only the sentence. */
export function buildReport({ a, b }: Both<RunFacts>, datasetTasks: number, given: Given) {
  const { patchcourt, presentation, backing } = given;
  const comparison = compareRuns(a, b, [presentation.name_a, presentation.name_b]);
  const inB = new Map(b.tasks.map((task) => [task.task_id, task]));
  const report = reportSchema.parse({
    schema: REPORT_SCHEMA,
    patchcourt,
    presentation,
    backing,
    comparison,
    dataset: { ...a.dataset, task_count: datasetTasks },
    runs: { a: describeRun(a), b: describeRun(b) },
    scoreboard: ownMetrics(a, b),
    census: a.tasks.map((task) => ({
      index: task.index,
      task_id: task.task_id,
      a: tally(task),
      b: tally(inB.get(task.task_id) ?? { attempts: [] }),
    })),
  });
  return { report, comparison };
}
