import { Option } from '@commander-js/extra-typings';
import { pick } from 'es-toolkit';
import { requireExperiment } from '@/server/db/experiments';
import { plural } from '@/server/domain/words';
import { cancelExperiment, deleteExperiment, resumeExperiment } from '@/server/experiments/control';
import { readExperimentFile } from '@/server/experiments/file';
import { describeExperiment, listExperiments, summaryJson } from '@/server/experiments/views';
import { type CommandDefinition, decimal, sharedFlags, wholeNumber } from '../command';
import { experimentText } from '../experiment-output';
import { placeRun } from '../follow-run';
import { listing, timestamp } from '../format';
import { gradingSettings, openTarget, withGradingFlags, withWorkerFlags } from '../run-options';
import { followExperiment, startExperiment } from '../start-experiment';

export const STOP_EARLY_HELP = 'drop an arm, or end the experiment, as soon as the answer is known';

const withWaitingFlags = sharedFlags((command) =>
  command
    .option('--max-cost <dollars>', 'pause all arms before together they spend more', decimal)
    .option(
      '--output <dir>',
      "where each arm's folder of result files goes (default: runs in the data folder)",
    )
    .addOption(new Option('--detach', 'only queue the experiment').conflicts('output')),
);

/** `--workers` is shared with `run`, whose default it does not have here. */
function describeWorkersPerArm({ options }: { options: readonly Option[] }): void {
  for (const option of options)
    if (option.attributeName() === 'concurrency')
      option.description = "attempts at a time in each arm (default: a run's default, shared among the arms)";
}

export const experimentCommand: CommandDefinition = (command, session) => {
  withWaitingFlags(withGradingFlags(command))
    .description('run several arms on the same tasks under one cap, and compare them')
    .argument('<file>', 'the experiment, in JSON or YAML; flags win, for every arm')
    .option('--id <id>', 'a name for the experiment; naming it again resumes it, and adds new arms')
    .option('--stop-early', STOP_EARLY_HELP)
    .option('--preflight', 'first check the engine, images, disk and models, and refuse if one fails')
    .option('--dry-run', 'print the arms, the gap that they can detect and the likely cost, and run nothing')
    .action(async (name, flags) => {
      const file = await readExperimentFile(name);
      const dataset = await openTarget(session, file.dataset, flags);
      const arms = file.arms.map(({ name, layer, workers, ...options }) => ({
        name,
        layers: [layer, gradingSettings(file.dataset, flags)],
        options: { ...options, concurrency: flags.concurrency ?? workers },
      }));
      session.outcome = await startExperiment(session, dataset, arms, {
        ...pick(file, ['baseline', 'seed']),
        ...pick(flags, ['output', 'detach', 'dryRun', 'preflight']),
        id: flags.id ?? file.id,
        maxCost: flags.maxCost ?? file.maxCost,
        stopEarly: flags.stopEarly ?? file.stopEarly,
      });
    });
  describeWorkersPerArm(command);
};

export const experimentsCommand: CommandDefinition = (command, session) => {
  command.description('list, show, resume, cancel or delete experiments');
  const about = (name: string, description: string) =>
    command.command(name).description(description).argument('<experiment>', "the experiment's id");
  const show = async (id: string) => {
    const report = await describeExperiment(await session.db(), id);
    session.outcome = { json: report, text: experimentText(report) };
  };

  command
    .command('list', { isDefault: true })
    .description('list experiments, newest first')
    .option('--limit <n>', 'at most this many', wholeNumber(1), 100)
    .action(async ({ limit }) => {
      const { rows } = await listExperiments(await session.db(), { page: 1 }, limit);
      const lines = rows.map((one) => [
        one.id,
        timestamp(one.createdAt),
        one.dataset.name,
        one.status,
        one.armNames.join(', '),
      ]);
      session.outcome = {
        json: { experiments: rows.map(summaryJson) },
        text: listing(
          ['EXPERIMENT', 'CREATED (UTC)', 'DATASET', 'STATUS', 'ARMS'],
          lines,
          'No experiments yet.',
        ),
      };
    });
  about('show', 'its result so far').action(show);
  const resume = withWaitingFlags(
    withWorkerFlags(about('resume', 'continue its paused arms, or else its cancelled ones')),
  );
  resume.action(async (id, flags) => {
    const db = await session.db();
    await requireExperiment(db, id);
    const changes = { ...pick(flags, ['concurrency', 'maxCost']), keysFromEnvironment: true };
    await resumeExperiment(db, id, { ...changes, placement: await placeRun(session) });
    session.outcome = await followExperiment(session, id, flags);
  });
  describeWorkersPerArm(resume);
  about('cancel', 'stop every arm; finished attempts stay').action(async (id) => {
    await cancelExperiment(await session.db(), id);
    await show(id);
  });
  about('delete', "remove it and its arms' runs, for good").action(async (id) => {
    const { runIds, freedBytes } = await deleteExperiment(await session.db(), id);
    session.outcome = {
      json: { deleted: { experiment: id, runs: runIds }, freed_bytes: freedBytes },
      text: `Deleted ${id} and its ${plural(runIds.length, 'run')}.`,
    };
  });
};
