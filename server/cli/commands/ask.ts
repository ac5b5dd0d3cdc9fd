import { setTimeout as sleep } from 'node:timers/promises';
import { Option } from '@commander-js/extra-typings';
import { once, toSnakeCaseKeys } from 'es-toolkit';
import {
  deleteQuestion,
  previewQuestion,
  saveQuestion,
  setQuestionCap,
  STOPPED,
  stopQuestion,
} from '@/server/analysis/questions/control';
import { describeQuestion, listQuestions, type QuestionSummary } from '@/server/analysis/questions/views';
import { DEFAULT_QUESTION_WORKERS, startAsking } from '@/server/analysis/questions/work';
import { runsOfExperiment } from '@/server/db/experiments';
import { requireQuestion } from '@/server/db/questions';
import { PatchcourtError } from '@/server/domain/errors';
import { PROTOCOL_NAMES } from '@/server/domain/model-settings';
import { dollars } from '@/server/domain/pricing';
import {
  ANSWER_KINDS,
  ANSWER_NAMES,
  citedStepName,
  DEFAULT_QUESTION_CAP,
  QUESTION_FILTERS,
} from '@/server/domain/questions';
import { plural } from '@/server/domain/words';
import {
  type CommandDefinition,
  decimal,
  type FlagsOf,
  repeatable,
  sharedFlags,
  wholeNumber,
} from '../command';
import { listing, money, table } from '../format';
import type { Outcome, Session } from '../session';

const CHECK_EVERY_MS = 1000;

const withScopeFlags = sharedFlags((command) =>
  command
    .option('--run <id>', "this run's transcripts; may be repeated", repeatable)
    .option('--experiment <id>', "those of all this experiment's arms"),
);

const withSpendingFlags = sharedFlags((command) =>
  command
    .option(
      '--max-cost <dollars>',
      `the question's own cap (default: ${DEFAULT_QUESTION_CAP}, or the one that it has)`,
      decimal,
    )
    .option(
      '--workers, --concurrency <n>',
      'transcripts at a time',
      wholeNumber(1),
      DEFAULT_QUESTION_WORKERS,
    ),
);

/** Undefined if the flags name none. */
async function runsNamed(session: Session, { run = [], experiment }: FlagsOf<typeof withScopeFlags>) {
  for (const id of run) await session.run(id);
  const arms = experiment === undefined ? [] : await runsOfExperiment(await session.db(), experiment);
  return run.length + arms.length > 0 ? [...run, ...arms] : undefined;
}

const spent = ({ known, complete }: QuestionSummary['cost']) =>
  `${complete ? '' : 'at least '}${money(known)}`;

const questionJson = ({ createdAt, ...question }: QuestionSummary) =>
  toSnakeCaseKeys({ ...question, labelledBy: 'model', createdAt: createdAt.toISOString() });

function summaryText(question: QuestionSummary): string {
  const { id, text, model, counts, runs, answered, transcripts, status, pauseReason } = question;
  const kinds = ANSWER_KINDS.filter((kind) => kind === 'yes' || kind === 'no' || counts[kind] > 0);
  return [
    `Question ${id}: ${text}`,
    table(
      [
        ['RUN', ...kinds.map((kind) => ANSWER_NAMES[kind].toUpperCase()), 'TRANSCRIPTS'],
        ...runs.map((run) => [run.runId, ...kinds.map((kind) => run.counts[kind]), run.transcripts]),
      ],
      '  ',
    ),
    `Model-labelled by ${model}, for ${answered} of ${plural(transcripts, 'transcript')}. ` +
      `It cost ${spent(question.cost)} of its ${dollars(question.maxCost)} cap.`,
    status === 'paused' &&
      `Paused: ${pauseReason} To go on: patchcourt questions resume ${id} [--max-cost DOLLARS]`,
    (status === 'running' || status === 'stopping') && 'It is still being asked.',
  ]
    .filter(Boolean)
    .join('\n');
}

async function show(
  session: Session,
  id: number,
  { all = false } = {},
): Promise<Outcome & { isFinished: boolean }> {
  const { question, answers } = await describeQuestion(await session.db(), id);
  const shown = answers.filter(({ answer }) => all || answer === 'yes' || answer === 'failed');
  const lines = shown.map(({ answer, runId, task, sample, steps, clipped, explanation }) => {
    const notes = [...steps.map(citedStepName), ...(clipped ? ['shortened to fit the model'] : [])].join(
      ', ',
    );
    const heading = `${ANSWER_NAMES[answer]}: ${runId} ${task}#${sample}${notes && ` (${notes})`}`;
    return `${heading}\n  ${explanation.replace(/\s+/g, ' ')}\n`;
  });
  return {
    json: {
      question: questionJson(question),
      answers: answers.map(({ task, ...answer }) => toSnakeCaseKeys({ taskId: task, ...answer })),
    },
    text: [...lines, summaryText(question)].join('\n'),
    isFinished: question.status === 'finished',
  };
}

async function askAndShow(session: Session, id: number, { concurrency }: { concurrency: number }) {
  const [db, signal] = [await session.db(), session.handleInterrupts()];
  const onProgress = (done: number, total: number) => session.progress(`[${done}/${total}] read`);
  const sayWaiting = once(() =>
    session.progress(`Another process is asking question ${id}. Waiting for it.`),
  );
  signal.addEventListener('abort', () =>
    session.progress('Stopping once the replies on their way are stored.'),
  );
  const isStopped = async () => (await requireQuestion(db, id)).pauseReason === STOPPED;
  const wasStopped = await isStopped();
  while (!signal.aborted) {
    const asking = await startAsking(db, id, { concurrency, signal, onProgress });
    if (asking) {
      await asking.ended;
      break;
    }
    sayWaiting();
    await sleep(CHECK_EVERY_MS);
    // A stop is for the waiting command too.
    if (!wasStopped && (await isStopped())) break;
  }
  const outcome = await show(session, id);
  session.outcome = { ...outcome, exitCode: session.exitCode(outcome.isFinished ? 0 : 2) };
}

export const askCommand: CommandDefinition = (command, session) =>
  withSpendingFlags(withScopeFlags(command))
    .description('have a model answer a question for each transcript; asking it again resumes it')
    .argument('<question>', 'one that yes or no answers, such as "Did it look for the answer?"')
    .addOption(
      new Option('--only <verdict>', 'only attempts with this tested verdict').choices(QUESTION_FILTERS),
    )
    .option('--dry-run', 'only count the transcripts and estimate the cost')
    .option('--model <name>', 'the model that reads them')
    .option('--provider <name>', 'a saved provider')
    .option('--base-url <url>', 'a model server; the key comes from the environment, as for `run`')
    .addOption(new Option('--protocol <name>', "the provider's API").choices(PROTOCOL_NAMES))
    .option('--reasoning-effort <level>', 'such as low, medium or high')
    .option(
      '--context-window <tokens>',
      "what a transcript is shortened to fit (default: the model's)",
      wholeNumber(1),
    )
    .action(async (text, flags) => {
      const runIds = await runsNamed(session, flags);
      if (!runIds) throw new PatchcourtError('usage', 'Name the transcripts, with --run or --experiment.');
      const model = {
        model: flags.model,
        provider: flags.provider,
        base_url: flags.baseUrl,
        protocol: flags.protocol,
        reasoning_effort: flags.reasoningEffort,
        context_window: flags.contextWindow,
      };
      const request = { text, runIds, model, only: flags.only, maxCost: flags.maxCost };
      const db = await session.db();
      const preview = await previewQuestion(db, request);
      const estimate =
        `${preview.model} has ${preview.unread} of ${plural(preview.transcripts, 'transcript')} to read, ` +
        `for about ${money(preview.estimatedCost)}. The cap is ${dollars(preview.maxCost)}.`;
      if (flags.dryRun) return void (session.outcome = { json: toSnakeCaseKeys(preview), text: estimate });
      session.progress(estimate);
      await askAndShow(session, await saveQuestion(db, request), flags);
    });

export const questionsCommand: CommandDefinition = (command, session) => {
  command.description('list, show, stop, resume or delete what `ask` started');
  const about = (name: string, description: string) =>
    command.command(name).description(description).argument('<question>', 'its number', wholeNumber(1));

  withScopeFlags(command.command('list'))
    .description('list questions, newest first')
    .action(async (flags) => {
      const db = await session.db();
      const found = await listQuestions(db, await runsNamed(session, flags));
      const all = await Promise.all(found.map(async ({ id }) => (await describeQuestion(db, id)).question));
      const rows = all.map(({ id, status, counts, answered, cost, model, text }) => [
        id,
        status,
        `${counts.yes} of ${answered}`,
        spent(cost),
        model,
        text,
      ]);
      const headings = ['ID', 'STATUS', 'YES', 'COST', 'LABELLED BY', 'QUESTION'];
      const text = listing(headings, rows, 'No question has been asked.');
      session.outcome = { json: { questions: all.map(questionJson) }, text };
    });
  about('show', 'print its findings, with the steps that they cite')
    .option('--all', 'print the other answers too')
    .action(async (id, flags) => void (session.outcome = await show(session, id, flags)));
  about('stop', 'stop asking; its answers stay').action(async (id) => {
    await stopQuestion(await session.db(), id);
    session.outcome = { json: { stopped: id }, text: `Question ${id} starts no further model call.` };
  });
  withSpendingFlags(about('resume', 'ask it of the transcripts that have no answer')).action(
    async (id, flags) => {
      if (flags.maxCost !== undefined) await setQuestionCap(await session.db(), id, flags.maxCost);
      await askAndShow(session, id, flags);
    },
  );
  about('delete', 'remove it, with its answers').action(async (id) => {
    await deleteQuestion(await session.db(), id);
    session.outcome = { json: { deleted: id }, text: `Deleted question ${id}.` };
  });
};
