import { z } from 'zod';
import { attemptsIn, whyRunsFailed } from '@/server/analysis/causes';
import { pageOf } from '@/server/db/views/paging';
import { CAUSE_GROUPS, CAUSES, HABIT_GROUPS } from '@/server/domain/causes';
import { isOver } from '@/server/domain/run';
import { paged, procedure, router, text } from './trpc';

/** A large run is diagnosed over several requests, and the page fills in meanwhile. */
const WORK_MS = 1500;

const request = paged.pick({ page: true }).extend({
  runIds: z.array(text).min(1).max(100),
  allTasks: z.boolean().optional(),
  /** Which attempts to list, of one run or of all. */
  group: z
    .union([
      z.object({ by: z.enum(CAUSE_GROUPS), value: z.enum(CAUSES) }),
      z.object({ by: z.literal('tool'), value: z.string() }),
      z.object({ by: z.enum(['failed', ...HABIT_GROUPS]) }),
    ])
    .default({ by: 'failed' }),
  of: text.optional(),
});

export const whyRouter = router({
  /** The counts and one page of attempts, from one reading of the runs, so that they always agree. */
  get: procedure.input(request).query(async ({ ctx, input: { runIds, allTasks, group, of, page } }) => {
    const { attempts, ...report } = await whyRunsFailed(ctx.db, runIds, { allTasks, forMs: WORK_MS });
    const own = attempts.filter(({ run_id }) => of === undefined || run_id === of);
    return {
      ...report,
      isSettled: report.runs.every(({ status }) => isOver(status)),
      attempts: await pageOf(attemptsIn(own, group), page),
    };
  }),
});
