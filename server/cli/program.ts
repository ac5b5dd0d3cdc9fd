import { Command } from '@commander-js/extra-typings';
import { SLICE_COMMAND } from '@/server/compat/names';
import { version } from '@/server/system/paths';
import { type CommandDefinition, refuseRepeatedFlags } from './command';
import { auditCommand, tokenCommand } from './commands/access';
import { agentsCommand } from './commands/agents';
import { askCommand, questionsCommand } from './commands/ask';
import { backupCommand, compactCommand, packageRuntimeCommand, restoreCommand } from './commands/backup';
import { compareCommand, leaderboardCommand } from './commands/compare';
import { duoCommand, proLiteCommand } from './commands/compat';
import {
  archiveCommand,
  cancelCommand,
  concurrencyCommand,
  deleteCommand,
  resumeCommand,
  retryCommand,
} from './commands/control';
import {
  datasetsCommand,
  importCommand,
  inspectCommand,
  materializeCommand,
  tasksCommand,
} from './commands/datasets';
import { excludeCommand, noteCommand, notesCommand, overrideCommand, tagCommand } from './commands/judgement';
import { experimentCommand, experimentsCommand } from './commands/experiment';
import { mineCommand } from './commands/mine';
import { miningCommand } from './commands/mining';
import { priceCommand, providerCommand } from './commands/models';
import { exportCommand, finalReportCommand, verifyCommand } from './commands/publish';
import { rejudgeCommand, rejudgeQueueCommand } from './commands/rejudge';
import { reviewCommand } from './commands/review';
import { importRunCommand, runCommand } from './commands/run';
import { searchCommand } from './commands/search';
import { doctorCommand, linkCommand, serveCommand, stopCommand } from './commands/serve';
import { listCommand, showCommand } from './commands/show';
import { initCommand, validateCommand } from './commands/validate';
import { whyCommand } from './commands/why';
import { workerCommand, workersCommand } from './commands/workers';
import type { Session } from './session';

/** The headings and the order of `--help`, and of docs/reference/cli.md. */
const GROUPS: Record<string, Record<string, CommandDefinition>> = {
  'Start and stop': { serve: serveCommand, link: linkCommand, doctor: doctorCommand, stop: stopCommand },
  'Import tasks': {
    import: importCommand,
    inspect: inspectCommand,
    datasets: datasetsCommand,
    tasks: tasksCommand,
    materialize: materializeCommand,
  },
  'Make and check tasks': {
    init: initCommand,
    validate: validateCommand,
    mine: mineCommand,
    mining: miningCommand,
    review: reviewCommand,
  },
  'Set up models and agents': { provider: providerCommand, price: priceCommand, agents: agentsCommand },
  'Start a run': {
    run: runCommand,
    duo: duoCommand,
    [SLICE_COMMAND]: proLiteCommand,
    'import-run': importRunCommand,
  },
  'Control a run': {
    cancel: cancelCommand,
    resume: resumeCommand,
    retry: retryCommand,
    concurrency: concurrencyCommand,
  },
  'Run an experiment': { experiment: experimentCommand, experiments: experimentsCommand },
  'Grade again': { rejudge: rejudgeCommand, 'rejudge-queue': rejudgeQueueCommand },
  'Read results': {
    list: listCommand,
    show: showCommand,
    search: searchCommand,
    compare: compareCommand,
    leaderboard: leaderboardCommand,
    why: whyCommand,
    ask: askCommand,
    questions: questionsCommand,
  },
  'Add your own judgement': {
    note: noteCommand,
    tag: tagCommand,
    exclude: excludeCommand,
    override: overrideCommand,
    notes: notesCommand,
  },
  'Publish results': { export: exportCommand, 'final-report': finalReportCommand, verify: verifyCommand },
  'Share the installation': {
    worker: workerCommand,
    workers: workersCommand,
    token: tokenCommand,
    audit: auditCommand,
    'package-runtime': packageRuntimeCommand,
  },
  'Back up and clean up': {
    backup: backupCommand,
    restore: restoreCommand,
    archive: archiveCommand,
    delete: deleteCommand,
    compact: compactCommand,
  },
};

/** Commands inherit the program's output and exit settings as they are added, so `program` brings those along. */
export function buildProgram(session: Session, program = new Command()): Command {
  program
    .name('patchcourt')
    .description('Run coding agents on benchmarks in Docker, and get verdicts with evidence.')
    .version(version())
    .option('--json', 'print exactly one JSON value on stdout')
    .configureHelp({ showGlobalOptions: true });
  for (const [heading, commands] of Object.entries(GROUPS)) {
    program.commandsGroup(`${heading}:`);
    for (const [name, define] of Object.entries(commands)) define(program.command(name), session);
  }
  program.commandsGroup('Get help:').helpCommand(true);
  refuseRepeatedFlags(program);
  return program;
}
