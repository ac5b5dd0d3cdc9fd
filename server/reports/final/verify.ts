import { type RunFacts, runFactsSchema } from '@/server/domain/run-facts';
import { adjustmentsOf } from '@/server/domain/judgement';
import { stoppedEarly } from '@/server/domain/statistics';
import { listSome } from '@/server/domain/words';
import { isObject } from '@/server/domain/json';
import { TASK_LIST, taskListSchema } from '../evidence/layout';
import { checkTaskList } from '../evidence/verify';
import { HashedFolder, type Manifest, MANIFEST } from '../hashed-folder';
import { documentOf } from './document';
import type { Document } from './document/blocks';
import { type Backing, buildReport, factsFile, type Report, REPORT, reportSchema, SIDES } from './model';
import { textFormats } from './render';
import { faultsOfPair, faultsOfRun } from './requirements';
import { verifyPagesByContent } from './verify-pages';
import {
  attemptsToShow,
  type Flips,
  flipsIn,
  shownAttemptSchema,
  WORK,
  type Work,
  workSchema,
} from './work/model';

/**
 * Written to a report's manifest. Raise it whenever the same facts give other figures or other pages,
 * and say in `earlierRules` which figures changed.
 */
export const EDITION = 3;

/** The first release wrote no edition, so a manifest without one is edition 1. */
const editionOf = ({ edition }: Manifest): number => (typeof edition === 'number' ? edition : 1);

const withoutFailures = (facts: RunFacts): RunFacts => ({
  ...facts,
  tasks: facts.tasks.map((task) => ({
    ...task,
    attempts: task.attempts.filter(({ verdict }) => verdict !== 'technical_failure'),
  })),
});

const INTERVAL = /^(interval|standard_error|detectable_gap|conclusion|p_value)\b/;

/** How the figures of an earlier edition relate to the current ones. Fields are paths in `report.json`. */
function earlierRules({ comparison }: Report, edition: number) {
  // Edition 2 had today's figures, on other pages.
  if (edition > 1) return { leftOutFailures: () => false, isCorrected: () => false };
  const isClustered = comparison.clusters !== null || comparison.counting_failures.clusters !== null;
  return {
    /** Edition 1 left technical failures out of the comparison, and gave the result with them beside it. */
    leftOutFailures: (field: string) =>
      /^comparison\.(?!technical_failures|counting_failures|differences|unpaired)/.test(field),
    /** It had too narrow an interval over repositories, and could list an unpaired task twice. */
    isCorrected: (field: string) =>
      /^(scoreboard|comparison\.(unpaired|differences))\b/.test(field) ||
      (isClustered && INTERVAL.test(field.replace(/^comparison\.(counting_failures\.)?/, ''))),
  };
}

/** Mathematical functions may differ in their last digits between platforms. */
const TOLERANCE = 1e-9;

const entriesOf = (value: unknown) =>
  Array.isArray(value) || isObject(value) ? new Map<string, unknown>(Object.entries(value)) : null;

interface Difference {
  field: string;
  claimed: unknown;
  derived: unknown;
}

function* differences(claimed: unknown, derived: unknown, field = ''): Generator<Difference> {
  const [ours, theirs] = [entriesOf(derived), entriesOf(claimed)];
  if (ours && theirs) {
    for (const key of new Set([...ours.keys(), ...theirs.keys()]))
      yield* differences(theirs.get(key), ours.get(key), field ? `${field}.${key}` : key);
    return;
  }
  const areNumbers = typeof claimed === 'number' && typeof derived === 'number';
  if (areNumbers ? Math.abs(claimed - derived) > TOLERANCE : claimed !== derived)
    yield { field, claimed, derived };
}

const show = (value: unknown) => (value === undefined ? 'nothing' : JSON.stringify(value).slice(0, 200));

const reportDifference = (folder: HashedFolder, { field, claimed, derived }: Difference, file = REPORT) =>
  folder.report(file, `says ${show(claimed)}, but the fact reports give ${show(derived)}`, field);

export function checkSame(folder: HashedFolder, claimed: unknown, derived: unknown, file = REPORT): void {
  for (const one of differences(claimed, derived)) reportDifference(folder, one, file);
}

/** Differences that any earlier edition may have: fields that were added later, and wording. */
const isHarmless = ({ field, claimed, derived }: Difference) =>
  (claimed === undefined && !/\.(\d+|adjusted)$/.test(field)) ||
  /^comparison\.(sentence|warnings)\b/.test(field) ||
  (field.startsWith('scoreboard') &&
    [claimed, derived].every((one) => typeof one === 'string' && !/\d/.test(one)));

/** Figures must be what their edition's rules give. Where a rule was corrected, both results are stated. */
function checkEarlierNumbers(
  folder: HashedFolder,
  report: Report,
  build: (change?: (run: RunFacts) => RunFacts) => Report,
) {
  const { leftOutFailures, isCorrected } = earlierRules(report, editionOf(folder.manifest));
  const current = build();
  const sinceThen = [...differences(report, current)].filter((one) => !isHarmless(one));
  const underOwnRules = [
    ...sinceThen.filter(({ field }) => !leftOutFailures(field)),
    ...[...differences(report, build(withoutFailures))].filter(
      (one) => leftOutFailures(one.field) && !isHarmless(one),
    ),
  ];
  for (const one of underOwnRules) if (!isCorrected(one.field)) reportDifference(folder, one);

  const { sentence, conclusion, warnings } = report.comparison;
  const words = SIDES.reduce((text, side) => text.replace(report.presentation[`name_${side}`], ''), sentence);
  if (!words.includes(conclusion) || (conclusion !== 'inconclusive' && words.includes('inconclusive')))
    folder.report(REPORT, `does not say that the result is ${conclusion}`, 'comparison.sentence');
  if (folder.problems.length > 0) return;
  if (sinceThen.length > 0) {
    const fields = listSome([...new Set(sinceThen.map(({ field }) => field.replace(/\.\d+\b.*/, '')))], 5);
    folder.note(REPORT, `it was computed under earlier rules, and corrected ones change ${fields}`);
  }
  if (sentence !== current.comparison.sentence)
    folder.note(REPORT, `the result now reads: ${current.comparison.sentence}`);
  for (const { code, message } of current.comparison.warnings)
    if (!warnings.some((one) => one.code === code)) folder.note(REPORT, `it lacks the warning: ${message}`);
}

/** Null, with a problem on record, unless it is the fact report with this hash. */
export async function readFacts(folder: HashedFolder, file: string, { facts_sha256: hash }: Backing) {
  const facts = await folder.readJson(file, runFactsSchema);
  if (facts && folder.manifest.files[file] !== hash)
    folder.report(file, `is not the fact report that ${REPORT} names`);
  return facts;
}

/** The attempts must be those that flipped. A report holds no evidence to check their diffs and transcripts against. */
export async function readCheckedWork(folder: HashedFolder, runs: RunFacts[], pairs: Flips[]): Promise<Work> {
  const work = WORK in folder.manifest.files && (await folder.readJson(WORK, workSchema));
  if (!work) return [];
  checkSame(folder, shownAttemptSchema.array().parse(work), attemptsToShow(runs, pairs), WORK);
  return work;
}

/** Draws the text formats again, unless something else is wrong already. */
export async function checkPages(folder: HashedFolder, draw: () => Document): Promise<void> {
  if (folder.problems.length > 0) return;
  for (const [file, expected] of Object.entries(textFormats(draw()))) {
    const found = (await folder.read(file))?.toString();
    if (found === undefined || found === expected) continue;
    const lines = found.split('\n');
    const at = expected.split('\n').findIndex((line, i) => line !== lines[i]);
    const line = at < 0 ? lines.length : at + 1;
    folder.problems.push({ file, line, message: `is not what ${REPORT} gives` });
  }
}

async function checkPair(folder: HashedFolder): Promise<void> {
  const report = await folder.readJson(REPORT, reportSchema);
  if (!report) return;
  const a = await readFacts(folder, factsFile('a'), report.backing.a);
  const b = await readFacts(folder, factsFile('b'), report.backing.b);
  const taskList = await folder.readJson(TASK_LIST, taskListSchema);
  if (!a || !b || !taskList) return;
  checkTaskList(folder, taskList, a);
  const faults = [...faultsOfRun(a, true), ...faultsOfRun(b, true), ...faultsOfPair({ a, b })];
  for (const fault of faults) folder.report(REPORT, fault);
  if (faults.length > 0) return;
  const build = (change = (run: RunFacts) => run) =>
    buildReport({ a: change(a), b: change(b) }, taskList.task_hashes.length, report);
  if (editionOf(folder.manifest) === EDITION) {
    const built = build();
    checkSame(folder, report, built.report);
    const work = await readCheckedWork(folder, [a, b], [{ a: 0, b: 1, flipped: flipsIn(built.comparison) }]);
    return checkPages(folder, () => documentOf(report, work));
  }
  if (adjustmentsOf([a, b]) || [a, b].some(({ run }) => stoppedEarly(run)))
    return folder.report(MANIFEST, 'names an edition that had no overrides, exclusions or early stops');
  checkEarlierNumbers(folder, report, (change) => build(change).report);
  if (folder.problems.length > 0) return;
  folder.note(
    MANIFEST,
    'an earlier Patchcourt worded the pages, so their result and figures were checked, but not their other words or their charts',
  );
  await verifyPagesByContent(folder, report);
}

/** Checks the hashes. `check` computes the result again from the fact reports, and checks the text formats against it. */
export const reportVerifier =
  (check: (folder: HashedFolder) => Promise<void>) => async (root: string, manifest: Manifest) => {
    const folder = await HashedFolder.open(root, manifest);
    await folder.read('report.pdf');
    if (editionOf(manifest) > EDITION)
      folder.report(MANIFEST, 'was written by a newer Patchcourt, so upgrade to verify it');
    else await check(folder);
    const { problems, notices } = folder;
    return { kind: 'final_report', files: folder.fileCount, verdicts: 0, problems, notices };
  };

export const verifyFinalReport = reportVerifier(checkPair);
