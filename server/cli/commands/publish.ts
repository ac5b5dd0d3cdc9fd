import { existsSync, statSync } from 'node:fs';
import path from 'node:path';
import { summaryOf } from '@/server/db/run-summary';
import { findExperiment } from '@/server/db/experiments';
import { findRun } from '@/server/db/runs';
import { describeProblem, PatchcourtError } from '@/server/domain/errors';
import { describeAdjusted } from '@/server/domain/judgement';
import { plural } from '@/server/domain/words';
import { badFile } from '@/server/files/bytes';
import { readTextFile } from '@/server/files/text';
import { isEvidenceFolder } from '@/server/reports/evidence/verify';
import { exportFormFor, exportForms, exportRun } from '@/server/reports/exports';
import {
  type FinalReportOptions,
  type Source,
  writeExperimentReport,
  writeFinalReport,
} from '@/server/reports/final';
import { verifyDataset, verifyFolder } from '@/server/reports/verify';
import type { CommandDefinition } from '../command';
import { table } from '../format';
import type { Session } from '../session';
import { warningLines } from './compare';

export const exportCommand: CommandDefinition = (command, session) => {
  const forms = exportForms.map(({ name, kind, description }) => [name, kind, description]);
  command
    .description("write a run's results as files")
    .argument('<run>', "the run's id")
    .requiredOption('--as <form>', exportForms.map(({ name }) => name).join(', '))
    .requiredOption('--output <path>', 'the file or folder to write; an earlier export there is replaced')
    .addHelpText('after', `\nForms:\n${table(forms, '  ')}`)
    .action(async (id, flags) => {
      const form = exportFormFor(flags.as);
      const run = await session.run(id);
      const output = path.resolve(flags.output);
      await exportRun(await session.db(), run, form, output);
      const caveat =
        run.status === 'finished' ? '' : ` The run is ${run.status}, so this is only what it has so far.`;
      const { adjusted } = await summaryOf(await session.db(), run);
      const judged = adjusted ? `\nIts verdicts are the tested ones. ${describeAdjusted(adjusted)}` : '';
      session.outcome = {
        json: { run_id: id, status: run.status, form: form.name, output, adjusted: adjusted ?? undefined },
        text: `Wrote ${output}.${caveat}${judged}`,
      };
    });
};

function isA(kind: 'isFile' | 'isDirectory', name: string): boolean {
  try {
    return statSync(name)[kind]();
  } catch {
    return false;
  }
}

async function notesOf(given: string | undefined): Promise<string | undefined> {
  if (given === undefined) return undefined;
  if (isA('isFile', given)) return readTextFile(given);
  // A mistyped file name must not be published as the notes.
  if (/^\S+\.(md|txt)$/i.test(given)) throw badFile(given, 'there is no such file');
  return given;
}

/** As in `compare`, a run's id wins over a folder of the same name, unless both arguments are evidence. */
async function sourceOf(session: Session, name: string): Promise<Source> {
  if (session.offline) return { folder: name };
  const isRun = !isA('isDirectory', name) || (await findRun(await session.db(), name));
  return isRun ? { runId: name } : { folder: name };
}

async function reportOnPair(
  session: Session,
  a: string,
  b: string,
  output: string,
  options: FinalReportOptions,
) {
  session.offline = (await isEvidenceFolder(a)) && (await isEvidenceFolder(b));
  const db = session.offline ? undefined : await session.db();
  const sources: [Source, Source] = [await sourceOf(session, a), await sourceOf(session, b)];
  session.progress('Checking every verdict against its evidence.');
  const { files, comparison } = await writeFinalReport(sources, output, { ...options, db });
  return {
    json: { files, comparison },
    lines: [comparison.sentence, comparison.adjusted?.sentence, ...warningLines(comparison)],
  };
}

async function reportOnExperiment(session: Session, id: string, output: string, options: FinalReportOptions) {
  const db = await session.db();
  if (!(await findExperiment(db, id)) && (isA('isDirectory', id) || (await findRun(db, id))))
    throw new PatchcourtError('usage', `"${id}" is not an experiment. Name a second run to compare it with.`);
  if (options.nameA !== undefined || options.nameB !== undefined)
    throw new PatchcourtError(
      'usage',
      "--name-a and --name-b are for two runs. An experiment's arms keep their names.",
    );
  session.progress('Checking every verdict against its evidence.');
  const {
    files,
    report: { result },
  } = await writeExperimentReport(id, output, { ...options, db });
  return {
    json: { files, experiment: { id }, ...result },
    lines: [result.sentence, result.adjusted?.sentence],
  };
}

export const finalReportCommand: CommandDefinition = (command, session) =>
  command
    .description(
      'publish an experiment, or the comparison of two complete runs, as PDF, HTML, Markdown, TeX and JSON',
    )
    .argument('<a>', "an experiment's id, a run's id, or an evidence folder")
    .argument('[b]', "unless A is an experiment: a run's id, or an evidence folder")
    .requiredOption('--output-dir <dir>', 'the folder to write; an earlier report there is replaced')
    .option('--name-a <name>', "what to call A (default: the run's id)")
    .option('--name-b <name>', "what to call B (default: the run's id)")
    .option('--title <title>', "the report's title")
    .option('--author <author>', 'who it is by')
    .option('--date <date>', 'as it should be printed (default: today)')
    .option('--notes <file-or-text>', 'plain text for a section of its own')
    .option('--diffs', "show the flipped tasks' diffs in the HTML, without reference fixes")
    .option(
      '--transcripts',
      "show the flipped tasks' transcripts in the HTML, without hidden tests or reference fixes",
    )
    .option('--allow-technical-failures', 'accept them, and state them on the first page')
    .action(async (a, b, { outputDir, ...flags }) => {
      const options = { ...flags, notes: await notesOf(flags.notes) };
      const output = path.resolve(outputDir);
      const { json, lines } = await (b === undefined
        ? reportOnExperiment(session, a, output, options)
        : reportOnPair(session, a, b, output, options));
      session.outcome = {
        json: { output_dir: output, ...json },
        text: [...lines, `Wrote ${output}: ${json.files.join(', ')}.`].filter(Boolean).join('\n'),
      };
    });

async function verifyExport(folder: string, split: string | undefined) {
  const found = await verifyFolder(path.resolve(folder));
  if (split !== undefined)
    throw new PatchcourtError('usage', `Only a benchmark has splits, and ${folder} is not a benchmark.`);
  const { notices = [], changed = [] } = found;
  const except = notices.length > 0 ? `, apart from the ${plural(notices.length, 'note')} above` : '';
  const advice =
    changed.length > 0
      ? `. Corrected rules give ${plural(changed.length, 'attempt')} another verdict; import the folder and rejudge it`
      : '';
  const derived: Partial<Record<string, string>> = {
    evidence: `, and the logs confirm ${plural(found.verdicts, 'verdict')}${except}${advice}`,
    final_report: `, and its figures follow from its fact reports${except}`,
  };
  return {
    ...found,
    counts: {},
    summary: `${plural(found.files, 'file')} match the manifest${derived[found.kind] ?? ''}.`,
  };
}

export const verifyCommand: CommandDefinition = (command, session) =>
  command
    .description(
      'check evidence, a final report or a SkillScriptBench folder, with no database, engine or network',
    )
    .argument('<path>', "the folder, or a benchmark's archive")
    .option('--split <name>', "check the hashes of only this split's tasks (default: all)")
    .action(async (folder, { split }) => {
      session.offline = true;
      if (!existsSync(folder)) throw badFile(folder, 'there is no such folder');
      const { summary, counts, problems, ...found } =
        (await verifyDataset({ path: folder }, split)) ?? (await verifyExport(folder, split));
      const ok = problems.length === 0;
      const notices = 'notices' in found ? (found.notices ?? []) : [];
      const lines = ok
        ? [`Verified: ${summary}`]
        : [...problems.map(describeProblem), `Not verified: ${plural(problems.length, 'problem')}.`];
      session.outcome = {
        json: { ok, verdicts: 0, ...found, ...counts, problems },
        text: [...notices.map((notice) => `Note: ${describeProblem(notice)}`), ...lines].join('\n'),
        exitCode: ok ? 0 : 1,
      };
    });
