import { z } from 'zod';
import {
  deleteQuestion,
  previewQuestion,
  questionSchema,
  saveQuestion,
  setQuestionCap,
  stopQuestion,
} from '@/server/analysis/questions/control';
import { describeQuestion, listQuestions } from '@/server/analysis/questions/views';
import { startAsking } from '@/server/analysis/questions/work';
import type { Db } from '@/server/db/client';
import { pageOf } from '@/server/db/views/paging';
import { causeOf } from '@/server/domain/errors';
import { ANSWER_KINDS } from '@/server/domain/questions';
import { paged, procedure, router, rowId, text } from './trpc';
import { checkBrowserModels } from './untrusted-input';

const ofRuns = z.object({ runIds: z.array(text).min(1) });
const request = questionSchema.extend(ofRuns.shape);
const ofQuestion = z.object({ id: rowId });

/** The server goes on asking after it has replied, so the browser may be closed. */
async function askInBackground(db: Db, id: number) {
  const asking = await startAsking(db, id);
  asking?.ended.catch((error: unknown) => console.error(`warning: question ${id}: ${causeOf(error)}`));
  return { id };
}

export const questionsRouter = router({
  list: procedure.input(ofRuns).query(({ ctx, input }) => listQuestions(ctx.db, input.runIds)),
  get: procedure
    .input(
      ofQuestion.extend({
        runIds: ofRuns.shape.runIds.optional(),
        answer: z.enum(ANSWER_KINDS).optional(),
        page: paged.shape.page,
      }),
    )
    .query(async ({ ctx, input }) => {
      const { question, answers } = await describeQuestion(ctx.db, input.id);
      const wanted = answers.filter(
        ({ runId, answer }) => (input.runIds?.includes(runId) ?? true) && answer === (input.answer ?? answer),
      );
      return { question, answers: await pageOf(wanted, input.page) };
    }),
  preview: procedure.input(request).query(({ ctx, input }) => {
    checkBrowserModels(input.model);
    return previewQuestion(ctx.db, input);
  }),
  ask: procedure.input(request).mutation(async ({ ctx, input }) => {
    checkBrowserModels(input.model);
    return askInBackground(ctx.db, await saveQuestion(ctx.db, input));
  }),
  resume: procedure
    .input(ofQuestion.extend({ maxCost: questionSchema.shape.maxCost }))
    .mutation(async ({ ctx, input: { id, maxCost } }) => {
      if (maxCost !== undefined) await setQuestionCap(ctx.db, id, maxCost);
      return askInBackground(ctx.db, id);
    }),
  stop: procedure.input(ofQuestion).mutation(({ ctx, input }) => stopQuestion(ctx.db, input.id)),
  delete: procedure.input(ofQuestion).mutation(({ ctx, input }) => deleteQuestion(ctx.db, input.id)),
});
