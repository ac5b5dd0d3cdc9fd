import path from 'node:path';
import { Option } from '@commander-js/extra-typings';
import { PatchcourtError } from '@/server/domain/errors';
import { MODEL_ROLES } from '@/server/domain/model-settings';
import { plural } from '@/server/domain/words';
import { resumeOthersAtCap } from '@/server/experiments/control';
import { runReport } from '@/server/reports/run-report';
import {
  archiveRun,
  cancelRun,
  deleteDataset,
  deleteRun,
  resumeRun,
  retryRun,
  setConcurrency,
} from '@/server/runs/control';
import type { Credentials } from '@/server/runs/credentials';
import { type CommandDefinition, decimal, wholeNumber } from '../command';
import { followRun, placeRun } from '../follow-run';
import { OUTPUT_HELP, withWorkerFlags } from '../run-options';
import { runOutcome, summaryLines } from '../run-outcome';
import { workerKeeper } from '../start-experiment';
import { readKey } from './models';

export const cancelCommand: CommandDefinition = (command, session) =>
  command
    .description('stop a run; finished attempts stay')
    .argument('<run>', "the run's id")
    .action(async (id) => {
      const db = await session.db();
      session.runId = id;
      const report = await runReport(db, await cancelRun(db, id));
      session.outcome = { json: report, text: summaryLines(report).join('\n') };
    });

async function credentialsIn(
  { provider, keyEnv, roles }: Credentials,
  keyStdin = false,
): Promise<Credentials[]> {
  const key = keyStdin ? await readKey() : undefined;
  if ((provider ?? key ?? keyEnv) !== undefined) return [{ provider, key, keyEnv, roles }];
  if (roles) throw new PatchcourtError('usage', '--role needs --provider, --key-stdin or --key-env.');
  return [];
}

const restartCommand =
  (description: string, restart: typeof resumeRun): CommandDefinition =>
  (command, session) =>
    withWorkerFlags(command)
      .description(description)
      .argument('<run>', "the run's id")
      .option('--output <dir>', OUTPUT_HELP)
      .option(
        '--max-cost <dollars>',
        "a new cap for the whole run, or for an arm's whole experiment",
        decimal,
      )
      .option('--provider <name>', 'continue with this saved provider, and the same model')
      .addOption(
        new Option('--key-stdin', "read a key from stdin, and save it for the run's server").conflicts(
          'provider',
        ),
      )
      .addOption(
        new Option('--key-env <variable>', 'take the key from this variable').conflicts([
          'provider',
          'keyStdin',
        ]),
      )
      .addOption(
        new Option(
          '--role <roles...>',
          'the roles that get the key or provider, where the run uses several providers',
        ).choices(MODEL_ROLES),
      )
      .option('--detach', 'only queue the run')
      .action(async (id, flags) => {
        await session.run(id);
        const db = await session.db();
        const credentials = await credentialsIn({ ...flags, roles: flags.role }, flags.keyStdin);
        const here = { keysFromEnvironment: true, placement: await placeRun(session) };
        const run = await restart(db, id, {
          concurrency: flags.concurrency,
          maxCost: flags.maxCost,
          credentials,
          ...here,
        });
        const others = await resumeOthersAtCap(db, run.experimentId, here);
        // A shared route gets its worker with this run's.
        await workerKeeper(db)(others.filter(({ route }) => route !== run.route));
        const output = flags.output && path.resolve(flags.output);
        const ended = await followRun(session, run, flags);
        session.outcome = await runOutcome(session, ended, { ...flags, output });
      });

export const resumeCommand = restartCommand('continue a paused or cancelled run', resumeRun);
export const retryCommand = restartCommand("redo a run's technical failures, and nothing else", retryRun);

export const archiveCommand: CommandDefinition = (command, session) =>
  command
    .description("hide a run from the dashboard's list; nothing is removed")
    .argument('<run>', "the run's id")
    .option('--undo', 'bring it back')
    .action(async (id, { undo = false }) => {
      session.runId = id;
      await archiveRun(await session.db(), id, !undo);
      session.outcome = {
        json: { run: { id, archived: !undo } },
        text: `${undo ? 'Restored' : 'Archived'} ${id}.`,
      };
    });

export const deleteCommand: CommandDefinition = (command, session) =>
  command
    .description('remove a run and its forks, or a dataset that has no runs, for good')
    .argument('[run]', "the run's id")
    .option('--dataset <name>', 'a dataset, in place of a run')
    .action(async (id, { dataset }) => {
      if (id !== undefined && dataset === undefined) {
        session.runId = id;
        const { forks, freedBytes } = await deleteRun(await session.db(), id);
        session.outcome = {
          json: { deleted: { run: id, forks }, freed_bytes: freedBytes },
          text: `Deleted ${id}${forks.length > 0 ? ` and its ${plural(forks.length, 'fork')}` : ''}.`,
        };
      } else if (id === undefined && dataset !== undefined) {
        const { name, freedBytes } = await deleteDataset(await session.db(), dataset);
        session.outcome = {
          json: { deleted: { dataset: name }, freed_bytes: freedBytes },
          text: `Deleted ${name}.`,
        };
      } else throw new PatchcourtError('usage', 'Name either a run, or a dataset with --dataset.');
    });

export const concurrencyCommand: CommandDefinition = (command, session) =>
  command
    .description('change how many attempts of a run go on at a time, while it runs')
    .argument('<run>', "the run's id")
    .argument('<n>', 'attempts at a time', wholeNumber(1))
    .action(async (id, concurrency) => {
      session.runId = id;
      const { status } = await setConcurrency(await session.db(), id, concurrency);
      session.outcome = {
        json: { run: { id, status, workers: concurrency } },
        text: `${id} now works on up to ${plural(concurrency, 'attempt')} at a time.`,
      };
    });
