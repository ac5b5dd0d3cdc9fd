import path from 'node:path';
import type { Db } from '@/server/db/client';
import { latestRuns } from '@/server/db/run-summary';
import { leftOutOf } from '@/server/db/turns';
import { describeAdjusted } from '@/server/domain/judgement';
import { laneName } from '@/server/domain/lanes';
import { describeLeftOut } from '@/server/domain/left-out';
import { isFailingBucket } from '@/server/domain/tests';
import { plural, showControls } from '@/server/domain/words';
import { writeOutputFolder } from '@/server/reports/output-folder';
import { attemptDetails, type AttemptReport, describeRun, runReport } from '@/server/reports/run-report';
import { type CommandDefinition, repeatable, wholeNumber } from '../command';
import { listing, table, timestamp } from '../format';
import { describeCounts, summaryLines } from '../run-outcome';

export const listCommand: CommandDefinition = (command, session) =>
  command
    .description('list runs, newest first')
    .option('--limit <n>', 'at most this many', wholeNumber(1), 100)
    .action(async ({ limit }) => {
      const listed = (await latestRuns(await session.db(), limit)).map(describeRun);
      const lines = listed.map((run) => [
        run.id,
        timestamp(run.created_at),
        run.dataset.name,
        run.title,
        run.status,
        run.kind === 'validation'
          ? ''
          : describeCounts(run.counts, run.labels) +
            (run.adjusted ? `. ${describeAdjusted(run.adjusted)}` : ''),
      ]);
      const headings = ['RUN', 'CREATED (UTC)', 'DATASET', 'SOLVER', 'STATUS', 'RESULT'];
      session.outcome = { json: { runs: listed }, text: listing(headings, lines, 'No runs yet.') };
    });

const MOST_TESTS = 40;

const inFull = async (db: Db, attempt: AttemptReport) => ({
  ...attempt,
  ...(await attemptDetails(db, attempt)),
  left_out: await leftOutOf(db, attempt.id),
});

type FullAttempt = Awaited<ReturnType<typeof inFull>>;

function describeLane({ turn, role, purpose, title, ...lane }: FullAttempt['side_conversations'][number]) {
  const facts = [
    ...(turn > 1 ? [`turn ${turn}`] : []),
    ...(role === 'executor' ? [] : [role]),
    plural(lane.steps, 'step'),
    plural(lane.tokens, 'token'),
    lane.cost === null ? 'cost unknown' : `$${lane.cost.toFixed(4)}`,
    ...lane.models,
  ];
  return showControls(`${laneName({ purpose, title: title ?? undefined })} (${facts.join(', ')})`);
}

function describeAttempt(attempt: FullAttempt): string[] {
  const declared = attempt.tests.filter(({ bucket }) => bucket);
  const tests = declared.toSorted(
    (a, b) => Number(isFailingBucket(b.bucket)) - Number(isFailingBucket(a.bucket)),
  );
  const phases = attempt.timeline.map(
    ({ phase, duration_ms }) =>
      `${phase} ${duration_ms === null ? '…' : `${(duration_ms / 1000).toFixed(2)} s`}`,
  );
  const { override, excluded, tags, notes = [] } = attempt;
  const facts = [
    ['overridden', override && `as ${override.verdict}, by ${override.by}: ${override.reason}`],
    ['excluded', excluded && `by ${excluded.by}: ${excluded.reason}`],
    ['tags', tags?.join(', ')],
    ...notes.map((note) => ['note', note]),
    ...attempt.flag_details.flatMap(({ message, hunks = [] }) => [
      ['flag', message],
      ...hunks.flatMap(({ path: file, line, text }) =>
        text.split('\n').map((code, i) => [i === 0 ? `  ${file}:${line}` : '', code]),
      ),
    ]),
    ...describeLeftOut(attempt.left_out).map((line) => ['left out', line]),
    ...attempt.side_conversations.map((lane) => ['side conversation', describeLane(lane)]),
    ['tree hash', attempt.tree_hash],
    ['image', attempt.image_id],
    ['timeline', phases.join(', ')],
    ['artifacts', attempt.artifacts.map(({ name }) => name).join(', ')],
  ].filter(([, value]) => value);
  return [
    '',
    `${attempt.task_id}#${attempt.sample}: ${attempt.verdict ?? attempt.status}. ${attempt.explanation ?? ''}`,
    table(facts, '  '),
    table(
      tests.slice(0, MOST_TESTS).map(({ bucket, status, name }) => [bucket, status, name]),
      '  ',
    ),
    tests.length > MOST_TESTS ? `  and ${tests.length - MOST_TESTS} more; --json lists all` : '',
  ].filter((line, i) => i === 0 || line !== '');
}

export const showCommand: CommandDefinition = (command, session) =>
  command
    .description('show one run in full')
    .argument('<run>', "the run's id")
    .option('--task <id>', 'only this task; may be repeated', repeatable)
    .option('--output <dir>', 'also write the result files there')
    .action(async (id, flags) => {
      const db = await session.db();
      const report = await runReport(db, await session.run(id));
      if (flags.output) await writeOutputFolder(db, report, path.resolve(flags.output));
      const attempts = [];
      for (const attempt of report.attempts.filter(({ task_id }) => flags.task?.includes(task_id) ?? true)) {
        attempts.push(await inFull(db, attempt));
      }
      const { dataset, config, image_ids } = report.run;
      const facts = [
        ['dataset', `${dataset.name} (${dataset.content_hash.slice(0, 12)})`],
        [
          'images',
          image_ids.length > 3 ? `${image_ids.length}, given with each attempt` : image_ids.join(', '),
        ],
        ['config', JSON.stringify(config)],
      ];
      session.outcome = {
        json: { ...report, attempts },
        text: [...summaryLines(report), table(facts, '  '), ...attempts.flatMap(describeAttempt)].join('\n'),
      };
    });
