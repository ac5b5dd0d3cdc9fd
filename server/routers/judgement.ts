import { z } from 'zod';
import { requireDataset } from '@/server/db/datasets';
import { excludeTask, includeTask } from '@/server/db/judgement/exclusions';
import { judgementOfRuns, judgementOfTasks } from '@/server/db/judgement/list';
import { addRemarks, removeNote } from '@/server/db/judgement/notes';
import { overrideSchema, overrideVerdict, removeOverride } from '@/server/db/judgement/overrides';
import { actorOf } from '@/server/domain/access';
import { reasonSchema } from '@/server/domain/notes';
import { ofRun, procedure, router, rowId, text } from './trpc';

const attempt = ofRun.extend({ task: text, sample: z.int32().min(0).optional() });
const subject = z.union([attempt, z.object({ dataset: text, task: text })]);
const remarks = z.object({ note: z.string().optional(), tags: z.array(text).optional() });

export const judgementRouter = router({
  ofRuns: procedure
    .input(z.object({ runIds: z.array(text).max(200), task: text.optional() }))
    .query(({ ctx, input }) => judgementOfRuns(ctx.db, input.runIds, input.task)),
  ofTasks: procedure
    .input(z.object({ dataset: text, task: text.optional() }))
    .query(async ({ ctx: { db }, input }) =>
      judgementOfTasks(db, (await requireDataset(db, input.dataset)).id, input.task),
    ),
  override: procedure
    .input(attempt.extend(overrideSchema.shape))
    .mutation(({ ctx, input }) => overrideVerdict(ctx.db, input, input, actorOf(ctx.caller.token))),
  removeOverride: procedure.input(attempt).mutation(({ ctx, input }) => removeOverride(ctx.db, input)),
  exclude: procedure
    .input(subject.and(z.object({ reason: reasonSchema })))
    .mutation(({ ctx, input }) => excludeTask(ctx.db, input, input.reason, actorOf(ctx.caller.token))),
  include: procedure.input(subject).mutation(({ ctx, input }) => includeTask(ctx.db, input)),
  note: procedure
    .input(subject.and(remarks))
    .mutation(({ ctx, input }) => addRemarks(ctx.db, input, input, actorOf(ctx.caller.token))),
  removeNote: procedure
    .input(z.object({ id: rowId }))
    .mutation(({ ctx, input }) => removeNote(ctx.db, input.id)),
});
