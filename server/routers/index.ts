import { attemptsRouter, evaluationsRouter, rejudgeRouter, textRouter } from './attempts';
import { clientRouter } from './client';
import { compareRouter, finalReportRouter, leaderboardRouter, scoreboardRouter } from './compare';
import { datasetsRouter, taskFilesRouter, tasksRouter } from './datasets';
import { judgementRouter } from './judgement';
import { experimentsRouter } from './experiments';
import { launchRouter } from './launch';
import { miningRouter } from './mining';
import { questionsRouter } from './questions';
import { reviewRouter } from './review';
import { analysisRouter, evidenceRouter, runsRouter } from './runs';
import { searchRouter } from './search';
import { accessRouter, pricesRouter, providersRouter, settingsRouter } from './settings';
import { systemRouter, workersRouter } from './system';
import { router } from './trpc';
import { turnsRouter } from './turns';
import { whyRouter } from './why';

export const appRouter = router({
  analysis: analysisRouter,
  attempts: attemptsRouter,
  client: clientRouter,
  compare: compareRouter,
  datasets: datasetsRouter,
  evaluations: evaluationsRouter,
  evidence: evidenceRouter,
  experiments: experimentsRouter,
  finalReport: finalReportRouter,
  judgement: judgementRouter,
  launch: launchRouter,
  leaderboard: leaderboardRouter,
  mining: miningRouter,
  prices: pricesRouter,
  providers: providersRouter,
  questions: questionsRouter,
  rejudge: rejudgeRouter,
  review: reviewRouter,
  runs: runsRouter,
  search: searchRouter,
  settings: settingsRouter,
  system: systemRouter,
  taskFiles: taskFilesRouter,
  tasks: tasksRouter,
  access: accessRouter,
  workers: workersRouter,
  scoreboard: scoreboardRouter,
  text: textRouter,
  turns: turnsRouter,
  why: whyRouter,
});

export type AppRouter = typeof appRouter;
