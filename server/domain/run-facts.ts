import { z } from 'zod';
import { ATTEMPT_STATUSES, LEFT_OUT_REASONS, RUN_KINDS, RUN_LABELS, RUN_STATUSES } from './run';
import { VERDICTS } from './verdict';

const verdict = z.enum(VERDICTS).nullable();

const scores = z.record(z.string(), z.number()).nullable();

/** Why a person decided something, who did, and when. */
const decisionSchema = z.object({ reason: z.string().min(1), by: z.string(), at: z.iso.datetime() });

export const OVERRIDE_VERDICTS = ['resolved', 'unresolved'] as const;

const attemptFactsSchema = z.object({
  id: z.number(),
  sample: z.number(),
  status: z.enum(ATTEMPT_STATUSES),
  /** Always the tested one. */
  verdict,
  /** A person's verdict. Only `bothFigures` counts it. */
  override: z.object({ verdict: z.enum(OVERRIDE_VERDICTS), ...decisionSchema.shape }).optional(),
  reason: z.string().nullable(),
  flags: z.array(z.string()),
  scores,
  /** Dollars. Null where unknown, as for recorded candidates. */
  cost: z.number().nullable(),
  tokens: z.number(),
  image_id: z.string().nullable(),
  /** Each turn's verdict, from the first. */
  turns: z.array(verdict),
  /** Each turn's scores, where a run may take several turns and any has scores. Read it with `scoresByTurn`. */
  turn_scores: z.array(scores).optional(),
  /** The last turn of a Duo. */
  duo: z
    .object({
      chosen: z.enum(['coder_a', 'coder_b']),
      selection: z.string().nullable(),
      coder_a: verdict,
      coder_b: verdict,
    })
    .nullable(),
});

/** All that comparisons and final reports know of a run. It is read from the database or from an evidence folder. */
export const runFactsSchema = z.object({
  run: z.object({
    id: z.string(),
    kind: z.enum(RUN_KINDS),
    title: z.string(),
    status: z.enum(RUN_STATUSES),
    labels: z.array(z.enum(RUN_LABELS)),
    config: z.record(z.string(), z.unknown()),
    left_out: z.array(z.object({ reason: z.enum(LEFT_OUT_REASONS), task_ids: z.array(z.string()) })),
    created_at: z.iso.datetime(),
    finished_at: z.iso.datetime().nullable(),
  }),
  dataset: z.object({ name: z.string(), format: z.string(), content_hash: z.string() }),
  /** The run's tasks, in dataset order. */
  tasks: z.array(
    z.object({
      index: z.number(),
      task_id: z.string(),
      task_hash: z.string(),
      title: z.string(),
      labels: z.record(z.string(), z.string()),
      /** Set where a person found the task unfair. Only `bothFigures` leaves it out. */
      excluded: decisionSchema.optional(),
      attempts: z.array(attemptFactsSchema),
    }),
  ),
});

export type RunFacts = z.infer<typeof runFactsSchema>;
export type TaskFacts = RunFacts['tasks'][number];
export type AttemptFacts = TaskFacts['attempts'][number];
export type Override = NonNullable<AttemptFacts['override']>;
export type Exclusion = NonNullable<TaskFacts['excluded']>;

/** One entry for each graded turn, from the first. */
export const scoresByTurn = ({ turns, turn_scores, scores }: AttemptFacts): AttemptFacts['scores'][] =>
  turn_scores ?? turns.map((_, i) => (i === turns.length - 1 ? scores : null));
