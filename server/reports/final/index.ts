import { realpath } from 'node:fs/promises';
import path from 'node:path';
import type { Db } from '@/server/db/client';
import { PatchcourtError } from '@/server/domain/errors';
import type { RunFacts } from '@/server/domain/run-facts';
import { Scratch } from '@/server/files/scratch';
import { experimentFacts } from '../experiment-facts';
import { requireExperiment } from '@/server/db/experiments';
import { version } from '@/server/system/paths';
import { TASK_LIST } from '../evidence/layout';
import { type Files, jsonText } from '@/server/files/write';
import { checkDestination, publish } from '../exports/publish';
import { HashedFolderWriter, MANIFEST } from '../hashed-folder';
import { documentOf, documentOfExperiment } from './document';
import type { Document } from './document/blocks';
import { buildExperimentReport, EXPERIMENT_REPORT_SCHEMA, flipsOfArms, type Given } from './experiment-model';
import { EDITION } from './verify';
import {
  buildReport,
  factsFile,
  type Presentation,
  presentationSchema,
  REPORT,
  REPORT_SCHEMA,
} from './model';
import { textFormats } from './render';
import { faultsOfArms, faultsOfPair, faultsOfRun } from './requirements';
import { examine, type ExaminedRun, type Source } from './sources';
import { attemptsToShow, type Flips, flipsIn, WORK, type Work, type WorkOptions } from './work/model';
import { readWork } from './work/read';

export type { Source };

export interface FinalReportOptions extends WorkOptions {
  nameA?: string;
  nameB?: string;
  title?: string;
  author?: string;
  date?: string;
  notes?: string;
  allowTechnicalFailures?: boolean;
  /** Needed where a source is a stored run. */
  db?: Db;
}

const refusal = (faults: readonly string[]) =>
  new PatchcourtError('report_refused', ['No report was written. To fix:', ...faults].join('\n  - '));

const frontMatter = (options: FinalReportOptions, title: string) => ({
  title: options.title?.trim() || title.slice(0, 200),
  author: options.author?.trim() ?? '',
  date: options.date?.trim() || new Date().toISOString().slice(0, 10),
  notes: options.notes?.trim() ?? '',
});

function presentationOf(options: FinalReportOptions, a?: RunFacts, b?: RunFacts): Presentation {
  const [idA, idB] = [a?.run.id.slice(0, 90) ?? 'A', b?.run.id.slice(0, 90) ?? 'B'];
  const nameA = options.nameA?.trim() || (idA === idB ? `${idA} (A)` : idA);
  const nameB = options.nameB?.trim() || (idA === idB ? `${idB} (B)` : idB);
  return { ...frontMatter(options, `${nameB} against ${nameA}`), name_a: nameA, name_b: nameB };
}

function faultsOfPresentation(presentation: Partial<Presentation>): string[] {
  const issues = presentationSchema.partial().safeParse(presentation).error?.issues ?? [];
  return [
    ...issues.map((issue) => `--${issue.path.join().replace('_', '-')} ${issue.message}.`),
    ...(presentation.name_a && presentation.name_a === presentation.name_b
      ? ['The two runs have the same name. Give them different names.']
      : []),
  ];
}

/** A report replaces its output folder, so that folder must not overlap the evidence. */
async function faultsOfOutput(sources: readonly Source[], output: string): Promise<string[]> {
  const real = async (name: string) => path.join(await realpath(name).catch(() => path.resolve(name)), '/');
  const target = await real(output);
  const faults = [];
  for (const folder of sources.flatMap((source) => ('folder' in source ? source.folder : []))) {
    const evidence = await real(folder);
    if (evidence.startsWith(target) || target.startsWith(evidence))
      faults.push(`The output overlaps the evidence in ${folder}. Name another folder.`);
  }
  return faults;
}

const showsWork = ({ diffs, transcripts }: WorkOptions) => Boolean(diffs || transcripts);

async function examineAll(sources: readonly Source[], options: FinalReportOptions, scratch: Scratch) {
  const examined = [];
  for (const source of sources)
    examined.push(await examine(source, options.db, showsWork(options) ? scratch : undefined));
  return { runs: examined.map(({ run }) => run), faults: examined.flatMap(({ faults }) => faults) };
}

async function workOn(runs: ExaminedRun[], pairs: Flips[], options: FinalReportOptions): Promise<Work> {
  const facts = runs.map((run) => run.facts);
  return showsWork(options) ? readWork(runs, attemptsToShow(facts, pairs), options) : [];
}

/** Returns the files' names. */
async function writeFolder(output: string, schema: string, document: Document, work: Work, data: Files) {
  // The PDF library is slow to load, and no other command needs it.
  const { renderPdf } = await import('./render/pdf');
  const files = {
    'report.pdf': await renderPdf(document),
    ...textFormats(document),
    ...data,
    ...(work.length > 0 && { [WORK]: jsonText(work) }),
  };
  await publish(output, 'folder', async (draft) => {
    const out = new HashedFolderWriter(draft);
    for (const [name, content] of Object.entries(files)) await out.write(name, content);
    await out.seal(schema, { edition: EDITION });
  });
  return [...Object.keys(files), MANIFEST];
}

/** Writes the whole report into the folder `output`, or refuses with everything to fix. `files` are names in it. */
export async function writeFinalReport(
  sources: [Source, Source],
  output: string,
  options: FinalReportOptions = {},
) {
  await checkDestination(output, 'folder');
  await using scratch = new Scratch();
  const examined = await examineAll(sources, options, scratch);
  const [a, b] = examined.runs;
  const presentation = presentationOf(options, a?.facts, b?.facts);
  const faults = [
    ...[a, b].flatMap((run) => (run ? faultsOfRun(run.facts, options.allowTechnicalFailures ?? false) : [])),
    ...(a && b ? faultsOfPair({ a: a.facts, b: b.facts }) : []),
    ...examined.faults,
    ...faultsOfPresentation(presentation),
    ...(await faultsOfOutput(sources, output)),
  ];
  if (!a || !b || faults.length > 0) throw refusal([...new Set(faults)]);

  const { report, comparison } = buildReport({ a: a.facts, b: b.facts }, a.taskList.task_hashes.length, {
    patchcourt: version(),
    presentation,
    backing: { a: a.backing, b: b.backing },
  });
  const work = await workOn([a, b], [{ a: 0, b: 1, flipped: flipsIn(comparison) }], options);
  const files = await writeFolder(output, REPORT_SCHEMA, documentOf(report, work), work, {
    [REPORT]: jsonText(report),
    [factsFile('a')]: a.factsText,
    [factsFile('b')]: b.factsText,
    [TASK_LIST]: jsonText(a.taskList),
  });
  return { files, comparison };
}

/** As `writeFinalReport`, for all the arms of a stored experiment. */
export async function writeExperimentReport(
  id: string,
  output: string,
  options: Omit<FinalReportOptions, 'nameA' | 'nameB'> & { db: Db },
) {
  await checkDestination(output, 'folder');
  const stored = await experimentFacts(options.db, await requireExperiment(options.db, id));
  const presentation = frontMatter(options, `Experiment ${id}`);
  const refuse = (faults: string[]) => {
    if (faults.length > 0) throw refusal([...new Set(faults)]);
  };
  const faultsOf = (arms: readonly { facts: RunFacts }[]) =>
    faultsOfArms(
      arms.map(({ facts }) => facts),
      options.allowTechnicalFailures ?? false,
    );
  // Checking every arm's evidence takes long, so what can be told without it is refused first.
  refuse([...faultsOf(stored.arms), ...faultsOfPresentation(presentation)]);

  await using scratch = new Scratch();
  const examined = await examineAll(
    stored.arms.map(({ facts }) => ({ runId: facts.run.id })),
    options,
    scratch,
  );
  const runs = examined.runs.filter((run) => run !== null);
  const [first, ...others] = runs;
  if (!first) throw refusal(examined.faults);
  refuse(examined.faults.length > 0 ? examined.faults : faultsOf(runs));

  const arms = stored.arms.flatMap(({ name, late = false, stopped = null, seconds = [] }, i) =>
    runs[i] ? { name, late, stopped, seconds: Object.fromEntries(seconds), backing: runs[i].backing } : [],
  );
  const given: Given = {
    schema: EXPERIMENT_REPORT_SCHEMA,
    patchcourt: version(),
    presentation,
    experiment: {
      id,
      baseline: stored.baseline,
      stop_early: stored.stopEarly,
      task_order: [...stored.taskOrder],
      arms,
    },
  };
  const report = buildExperimentReport(
    [first.facts, ...others.map(({ facts }) => facts)],
    first.taskList.task_hashes.length,
    given,
  );
  const work = await workOn(runs, flipsOfArms(report), options);
  const files = await writeFolder(
    output,
    EXPERIMENT_REPORT_SCHEMA,
    documentOfExperiment(report, work),
    work,
    {
      [REPORT]: jsonText(report),
      ...Object.fromEntries(runs.map(({ factsText }, i) => [factsFile(i + 1), factsText])),
      [TASK_LIST]: jsonText(first.taskList),
    },
  );
  return { files, report };
}
