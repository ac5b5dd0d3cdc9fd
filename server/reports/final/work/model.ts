import { uniqBy } from 'es-toolkit';
import { z } from 'zod';
import type { Comparison } from '@/server/domain/comparison';
import { type RunFacts } from '@/server/domain/run-facts';

export const WORK = 'flipped.json';

const entrySchema = z.object({
  kind: z.enum(['heading', 'prompt', 'reply', 'call', 'result', 'note']),
  label: z.string(),
  text: z.string(),
});
export type Entry = z.infer<typeof entrySchema>;

export const shownAttemptSchema = z.object({
  task_id: z.string(),
  title: z.string(),
  /** The run's place in the report, from 0. */
  run: z.int().min(0),
  sample: z.int().min(0),
  outcome: z.string(),
});
export type ShownAttempt = z.infer<typeof shownAttemptSchema>;

/** `flipped.json`: what the HTML shows of the flipped tasks. A part is null if it was not asked for. */
export const workSchema = z.array(
  shownAttemptSchema.extend({
    diff: z.string().nullable(),
    transcript: z.array(entrySchema).nullable(),
    /** What was left out, and why. */
    notes: z.array(z.string()),
  }),
);
export type Work = z.infer<typeof workSchema>;

export interface WorkOptions {
  diffs?: boolean;
  transcripts?: boolean;
}

export const flipsIn = ({ tasks }: Pick<Comparison, 'tasks'>) =>
  tasks.flatMap(({ task_id, outcome, a, b }) =>
    outcome === 'only_a' || outcome === 'only_b'
      ? { task_id, outcome, attempt_a: a.attempt_id, attempt_b: b.attempt_id }
      : [],
  );

/** `a` and `b` are places among the report's runs. */
export interface Flips {
  a: number;
  b: number;
  flipped: ReturnType<typeof flipsIn>;
}

/** For each flipped task, an attempt of each run that it flipped between. It is typical of that run's samples. */
export function attemptsToShow(runs: readonly RunFacts[], pairs: readonly Flips[]): ShownAttempt[] {
  const tasks = runs.map((facts) => new Map(facts.tasks.map((task) => [task.task_id, task])));
  const shown = (run: number, task_id: string, id: number | null) => {
    const task = tasks[run]?.get(task_id);
    const attempt = task?.attempts.find((one) => one.id === id);
    if (!task || !attempt) return [];
    const { verdict, reason, sample, override } = attempt;
    const outcome = [
      verdict,
      verdict !== 'resolved' && reason,
      override && `overridden as ${override.verdict}`,
    ]
      .filter(Boolean)
      .join(', ')
      .replaceAll('_', ' ');
    return [{ index: task.index, attempt: { task_id, title: task.title, run, sample, outcome } }];
  };
  const all = pairs.flatMap(({ a, b, flipped }) =>
    flipped.flatMap((one) => [
      ...shown(a, one.task_id, one.attempt_a),
      ...shown(b, one.task_id, one.attempt_b),
    ]),
  );
  return uniqBy(all, ({ index, attempt }) => `${index} ${attempt.run}`)
    .sort((x, y) => x.index - y.index || x.attempt.run - y.attempt.run)
    .map(({ attempt }) => attempt);
}
