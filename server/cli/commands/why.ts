import { Option } from '@commander-js/extra-typings';
import { attemptsIn, type DiagnosedAttempt, whyRunsFailed, type WhyReport } from '@/server/analysis/causes';
import type { Db } from '@/server/db/client';
import { findExperiment, runsOfExperiment } from '@/server/db/experiments';
import { findRun } from '@/server/db/runs';
import {
  type Cause,
  CAUSE_NAMES,
  type CauseCounts,
  CAUSES,
  causesToShow,
  MEDIANS,
} from '@/server/domain/causes';
import { plural } from '@/server/domain/words';
import type { CommandDefinition } from '../command';
import { listing, table } from '../format';

async function runsNamed(db: Db, name: string): Promise<string[]> {
  const isExperiment = !(await findRun(db, name)) && (await findExperiment(db, name));
  return isExperiment ? runsOfExperiment(db, name) : [name];
}

function describeCount({ main, applies, undecided }: CauseCounts[Cause]): string {
  const remarks = [
    applies > main && `applies to ${applies}`,
    undecided > 0 && `unknown for ${undecided}`,
  ].filter(Boolean);
  return remarks.length > 0 ? `${main} (${remarks.join(', ')})` : String(main);
}

function describeCounts({ runs, tasks }: WhyReport): string {
  type Run = (typeof runs)[number];
  const row = (name: string, cell: (run: Run) => string | number | null) => [name, ...runs.map(cell)];
  const share = ({ attempts, of }: { attempts: number; of: number }) =>
    of > 0 ? `${attempts} of ${of}` : null;
  const kinds = [...new Set(runs.flatMap(({ habits }) => habits.tools.map(({ kind }) => kind)))];
  return [
    table([
      row('MAIN CAUSE', ({ run_id }) => run_id),
      ...causesToShow(runs).map((cause) =>
        row(CAUSE_NAMES[cause], ({ causes }) => describeCount(causes[cause])),
      ),
      row('All failed attempts', ({ failed, attempts }) => `${failed} of ${attempts}`),
      row('Technical failures, not counted', (run) => run.technical_failures),
      ...(runs.some((run) => run.overridden > 0)
        ? [row('Overridden, counted as tested', (run) => run.overridden)]
        : []),
      [''],
      row('HABIT', () => ''),
      ...MEDIANS.map(({ key, name }) => row(`${name}, median`, ({ habits }) => habits[key].all)),
      row('Ran a test', ({ habits }) => share(habits.ran_tests)),
      row('Failed, but claimed success', ({ habits }) => share(habits.false_claims)),
      ...kinds.map((kind) =>
        row(`Tool calls: ${kind}`, ({ habits }) => habits.tools.find((one) => one.kind === kind)?.calls ?? 0),
      ),
    ]),
    tasks.only_shared &&
      tasks.shared < tasks.all &&
      `This counts the ${plural(tasks.shared, 'task')} that every run has finished. --all-tasks counts all ${tasks.all}.`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

export const whyCommand: CommandDefinition = (command, session) =>
  command
    .description('sort failed attempts by where they went wrong, and show habits')
    .argument('<runs...>', 'the ids of runs, which are set side by side, or of an experiment')
    .addOption(new Option('--cause <name>', 'list the attempts that this cause applies to').choices(CAUSES))
    .addOption(new Option('--claims', 'list the failed attempts that claim success').conflicts('cause'))
    .option('--all-tasks', 'also count tasks that only some of the runs have finished')
    .action(async (names, { cause, claims, allTasks }) => {
      const db = await session.db();
      const runIds = (await Promise.all(names.map((name) => runsNamed(db, name)))).flat();
      if (runIds.length === 1) session.runId = runIds[0] ?? null;
      const report = await whyRunsFailed(db, runIds, { allTasks });
      const listed = attemptsIn(
        report.attempts,
        cause ? { by: 'applies', value: cause } : { by: claims ? 'false_claim' : 'failed' },
      );
      const line = ({ run_id, task_id, sample, findings, falseClaim }: DiagnosedAttempt) => [
        run_id,
        `${task_id}#${sample}`,
        findings[0]?.cause,
        claims ? falseClaim?.quote : findings.find((one) => one.cause === cause)?.detail,
      ];
      const attempts = listed.map(({ findings, ranTests, falseClaim, ...rest }) => ({
        ...rest,
        cause: findings[0]?.cause,
        causes: findings.map(({ step, ...finding }) => ({ ...finding, event_id: step?.id ?? null })),
        ran_tests: ranTests,
        false_claim: falseClaim && { quote: falseClaim.quote, event_id: falseClaim.step.id },
      }));
      session.outcome = {
        json: { runs: report.runs, tasks: report.tasks, attempts },
        text:
          cause || claims
            ? listing(
                ['RUN', 'ATTEMPT', 'MAIN CAUSE', claims ? 'CLAIM' : 'DETAIL'],
                listed.map(line),
                'No attempt matches.',
              )
            : describeCounts(report),
      };
    });
