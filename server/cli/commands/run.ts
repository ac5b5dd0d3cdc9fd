import path from 'node:path';
import { Option } from '@commander-js/extra-typings';
import { readConfigFile } from '@/server/runs/config-file';
import { PatchcourtError } from '@/server/domain/errors';
import { isObject } from '@/server/domain/json';
import { mergeLayers } from '@/server/domain/settings';
import { expandMatrix } from '@/server/experiments/matrix';
import { prepareOutputFolder } from '@/server/reports/output-folder';
import { importRun } from '@/server/runs/import-run';
import { collectRepeats, type CommandDefinition, decimal, type FlagsOf, sharedFlags } from '../command';
import { startEnvRun } from '../run-from-file';
import { gradingSettings, openTarget, withDatasetFlags, OUTPUT_HELP, withGradingFlags } from '../run-options';
import { runOutcome } from '../run-outcome';
import type { Session } from '../session';
import { flagsOverFile, withSolverFlags } from '../solver-options';
import { startExperiment } from '../start-experiment';
import { type StartOptions, startRun } from '../start-run';
import { STOP_EARLY_HELP } from './experiment';

export const withRunFlags = sharedFlags((command) =>
  withGradingFlags(withSolverFlags(command))
    .option('--config <file>', 'JSON with every setting, for each role; flags win')
    .option('--env <file>', 'a .env with the settings; --config and flags win')
    .option('--predictions <file>', 'recorded candidates, for replay')
    .addOption(
      new Option(
        '--grading <mode>',
        "official keeps a candidate's changes to tests and test hooks (default: strict)",
      ).choices(['strict', 'official']),
    )
    .option('--no-reuse', "grade again even where an identical function answer's result is stored")
    .option('--skip-broken', 'leave out tasks that validate found broken or flaky')
    .option('--include-held', 'also run mined tasks that are held as unfair')
    .option('--withhold-tests', 'also hide the base versions of graded test files from the solver')
    .option('--max-cost <dollars>', 'pause the whole run before it spends more', decimal)
    .option('--remove-images', 'remove the images that this run pulls, once no run needs them')
    .option('--run-id <id>', 'a name for the run; naming it again resumes it')
    .option('--output <dir>', OUTPUT_HELP)
    .addOption(new Option('--detach', 'only queue the run').conflicts('output')),
);
type RunFlags = FlagsOf<typeof withRunFlags> & StartOptions;
type ArmFlags = Pick<RunFlags, 'model' | 'agent'>;

/** The flags over the `--config` file. */
async function settingsOf(flags: RunFlags) {
  const file = await readConfigFile(flags.config);
  const own = {
    selection: { skip_broken: flags.skipBroken, include_held: flags.includeHeld },
    grading: flags.grading,
    withhold_tests: flags.withholdTests,
    reuse: flags.reuse ? undefined : false,
  };
  const options = {
    ...flags,
    concurrency: flags.concurrency ?? file.workers,
    maxCost: flags.maxCost ?? file.maxCost,
    removeImages: flags.removeImages ?? file.removeImages,
    files: flags.files ?? file.files,
    mcpConfig: flags.mcpConfig ?? file.mcpConfig,
  };
  const solving = (arm: ArmFlags = {}) => flagsOverFile(file.layer, { ...flags, ...arm });
  const layersFor = (dataset: string, arm?: ArmFlags) => [solving(arm), gradingSettings(dataset, flags), own];
  return { solver: solving().solver, layersFor, options };
}

export async function runWith(session: Session, target: string | undefined, flags: RunFlags): Promise<void> {
  const { solver, layersFor, options } = await settingsOf(flags);
  if (target !== undefined && flags.env === undefined) {
    const dataset = await openTarget(session, target, flags);
    session.outcome = await startRun(session, dataset, layersFor(target), options);
    return;
  }
  const name = isObject(solver) ? String(solver.name) : undefined;
  session.outcome = await startEnvRun(session, {
    file: flags.env,
    target,
    flags,
    solver: name,
    layersFor,
    options,
  });
}

/** An experiment with an arm for each combination of the flags that were repeated. */
async function runArms(
  session: Session,
  target: string | undefined,
  flags: RunFlags & { stopEarly?: boolean },
  repeated: Record<string, string[]>,
) {
  if (target === undefined || flags.env !== undefined)
    throw new PatchcourtError('usage', 'A repeated --model or --agent needs a TARGET, and reads no .env.');
  const { layersFor, options } = await settingsOf(flags);
  const arms = expandMatrix(repeated).map(({ name, layers }) => ({
    name,
    layers: layersFor(target, mergeLayers(...layers)),
    options,
  }));
  const dataset = await openTarget(session, target, flags);
  session.outcome = await startExperiment(session, dataset, arms, { ...options, id: flags.runId });
}

export const runCommand: CommandDefinition = (command, session) => {
  const run = withRunFlags(command)
    .description("solve and grade a dataset's tasks, and wait for the verdicts")
    .argument('[target]', "a dataset's name, or a file or folder to import on the way (default: from ./.env)")
    .option('--stop-early', `with a repeated --model or --agent: ${STOP_EARLY_HELP}`)
    .option('--preflight', 'first check the engine, images, disk and model, and refuse if one fails')
    .option('--dry-run', 'print the resolved configuration, and run nothing');
  const given = ['agent', 'model'].map(
    (flag) =>
      [
        flag,
        collectRepeats(command, `--${flag}`, 'repeat it for an experiment with an arm for each'),
      ] as const,
  );
  run.action(async (target, flags) => {
    const repeated = given.filter(([, values]) => values.size > 1);
    if (repeated.length > 0)
      return runArms(
        session,
        target,
        flags,
        Object.fromEntries(repeated.map(([flag, values]) => [flag, [...values]])),
      );
    if (flags.stopEarly)
      throw new PatchcourtError('usage', '--stop-early needs a repeated --model or --agent.');
    return runWith(session, target, flags);
  });
};

export const importRunCommand: CommandDefinition = (command, session) =>
  withDatasetFlags(command)
    .description("make a run from an official harness's logs, without containers")
    .argument('<target>', "a dataset's name, or a file or folder to import on the way")
    .requiredOption(
      '--logs <dir>',
      "a folder that holds <instance_id>/test_output.txt at any depth, the output of SWE-bench Pro's evaluator, or a results file of tau2-bench",
    )
    .option('--predictions <file>', 'the patches that the logs belong to')
    .option('--run-id <id>', 'a name for the run')
    .option('--output <dir>', OUTPUT_HELP)
    .action(async (target, flags) => {
      const dataset = await openTarget(session, target, flags);
      const output = flags.output && path.resolve(flags.output);
      if (output) await prepareOutputFolder(output);
      const predictions = flags.predictions === undefined ? undefined : { path: flags.predictions };
      const run = await importRun(await session.db(), dataset, { ...flags, predictions });
      session.outcome = await runOutcome(session, run, { output });
    });
