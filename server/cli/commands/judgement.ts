import { Argument, Option } from '@commander-js/extra-typings';
import { findDataset } from '@/server/db/datasets';
import { excludeTask, includeTask } from '@/server/db/judgement/exclusions';
import { judgementOfRuns, judgementOfTasks, type ListedJudgement } from '@/server/db/judgement/list';
import { addRemarks, removeNote, removeTags } from '@/server/db/judgement/notes';
import { overrideVerdict, removeOverride } from '@/server/db/judgement/overrides';
import type { Subject } from '@/server/db/judgement/subject';
import { summaryOf } from '@/server/db/run-summary';
import { findRun } from '@/server/db/runs';
import { NotFoundError, PatchcourtError } from '@/server/domain/errors';
import { describeAdjusted } from '@/server/domain/judgement';
import { parseTyped, splitTags, tagSchema } from '@/server/domain/notes';
import { OVERRIDE_VERDICTS } from '@/server/domain/run-facts';
import { userName } from '@/server/system/host';
import { type CommandDefinition, wholeNumber } from '../command';
import { listing } from '../format';
import type { Outcome, Session } from '../session';

const TARGET_HELP = "a run's id, for its attempt; or a dataset's name, for the task itself";
const EITHER_HELP = "a run's id, or a dataset's name";
const TASK_HELP = "the task's id";

const sampleOption = () =>
  new Option('--sample <n>', 'which attempt at the task, from 0, where it has several').argParser(
    wholeNumber(0),
  );

/** A run's id wins over a dataset of the same name, which can still be named by its id. */
async function targetOf(session: Session, name: string) {
  const db = await session.db();
  if (await findRun(db, name)) return { runId: (session.runId = name) };
  const dataset = await findDataset(db, name);
  if (dataset) return { dataset: name, datasetId: dataset.id };
  throw new PatchcourtError('unknown_target', `There is no run or dataset "${name}".`);
}

async function subjectOf(session: Session, name: string, task: string, sample?: number): Promise<Subject> {
  const { runId } = await targetOf(session, name);
  if (runId !== undefined) return { runId, task, sample };
  if (sample !== undefined)
    throw new PatchcourtError('usage', `--sample needs a run, and "${name}" is a dataset.`);
  return { dataset: name, task };
}

const inWords = (subject: Subject): string =>
  'runId' in subject ? `the attempt of ${subject.runId} at ${subject.task}` : `the task ${subject.task}`;

/** The outcome, with both rates of the run that the command named. */
async function withRates(session: Session, json: object, text: string): Promise<Outcome> {
  if (session.runId === null) return { json, text };
  const { adjusted } = await summaryOf(await session.db(), await session.run(session.runId));
  return { json: { ...json, adjusted }, text: adjusted ? `${text}\n${describeAdjusted(adjusted)}` : text };
}

export const overrideCommand: CommandDefinition = (command, session) =>
  command
    .description('give an attempt your own verdict; the tested one is kept, and rates give both')
    .argument('<run>', "the run's id")
    .argument('<task>', TASK_HELP)
    .addArgument(new Argument('[verdict]', 'your verdict').choices(OVERRIDE_VERDICTS))
    .option('--reason <text>', 'why; reports and evidence quote it')
    .addOption(sampleOption())
    .addOption(new Option('--undo', 'take the override back').conflicts('reason'))
    .action(async (runId, task, verdict, { reason, sample, undo }) => {
      await session.run(runId);
      const [db, name, place] = [
        await session.db(),
        { runId, task, sample },
        { run_id: runId, task_id: task },
      ];
      if (undo) {
        const removed = await removeOverride(db, name);
        const text = `Took back the override of ${task}#${removed.sample}.`;
        return void (session.outcome = await withRates(
          session,
          { ...place, ...removed, verdict: null },
          text,
        ));
      }
      if (verdict === undefined || reason === undefined)
        throw new PatchcourtError('usage', 'Give resolved or unresolved, and say why with --reason.');
      const saved = await overrideVerdict(db, name, { verdict, reason }, userName());
      const text = `Overrode ${task}#${saved.sample} as ${verdict}. Its tested verdict stays ${saved.tested ?? 'unscored'}.`;
      session.outcome = await withRates(session, { ...place, ...saved }, text);
    });

export const excludeCommand: CommandDefinition = (command, session) =>
  command
    .description(
      "exclude an unfair task from its dataset's rates and comparisons, which then give both figures",
    )
    .argument('<target>', EITHER_HELP)
    .argument('<task>', TASK_HELP)
    .option('--reason <text>', 'why; reports and evidence quote it')
    .addOption(new Option('--undo', 'count the task again').conflicts('reason'))
    .action(async (target, task, { reason, undo = false }) => {
      const [db, subject] = [await session.db(), await subjectOf(session, target, task)];
      if (undo) await includeTask(db, subject);
      else if (reason === undefined) throw new PatchcourtError('usage', 'Say why with --reason.');
      else await excludeTask(db, subject, reason, userName());
      const text = undo ? `${task} counts again.` : `Excluded ${task}, in every run of its dataset.`;
      session.outcome = await withRates(session, { task_id: task, excluded: !undo }, text);
    });

export const noteCommand: CommandDefinition = (command, session) =>
  command
    .description('write a note on an attempt or a task')
    .argument('<target>', TARGET_HELP)
    .argument('<task>', TASK_HELP)
    .argument('<text>', 'the note')
    .addOption(sampleOption())
    .action(async (target, task, note, { sample }) => {
      const subject = await subjectOf(session, target, task, sample);
      const [added] = await addRemarks(await session.db(), subject, { note }, userName());
      session.outcome = { json: { note: added }, text: `Added note ${added?.id} to ${inWords(subject)}.` };
    });

export const tagCommand: CommandDefinition = (command, session) =>
  command
    .description('tag an attempt or a task')
    .argument('<target>', TARGET_HELP)
    .argument('<task>', TASK_HELP)
    .argument('<tags...>', 'single words, such as flaky')
    .addOption(sampleOption())
    .option('--undo', 'remove these tags')
    .action(async (target, task, typed, { sample, undo = false }) => {
      const [db, subject] = [await session.db(), await subjectOf(session, target, task, sample)];
      const tags = splitTags(typed.join(' ')).map((tag) => parseTyped(tagSchema, tag));
      if (undo) await removeTags(db, subject, tags);
      else await addRemarks(db, subject, { tags }, userName());
      session.outcome = {
        json: { task_id: task, tags, removed: undo },
        text: `${undo ? 'Untagged' : 'Tagged'} ${inWords(subject)}: ${tags.join(', ')}.`,
      };
    });

function describeList({ overrides, excluded, notes }: ListedJudgement): string {
  const rows = [
    ...overrides.map(({ task_id, sample, stands, tested, verdict, reason, by }) => [
      `${task_id}#${sample}`,
      stands ? 'override' : 'lapsed override',
      by,
      `${tested ?? 'unscored'} to ${verdict}: ${reason}`,
    ]),
    ...excluded.map(({ task_id, by, reason }) => [task_id, 'excluded', by, reason]),
    ...notes.map(({ id, task_id, sample, kind, by, text }) => [
      sample === null ? task_id : `${task_id}#${sample}`,
      `${kind} ${id}`,
      by,
      text,
    ]),
  ];
  return listing(['ON', 'WHAT', 'BY', 'TEXT'], rows, 'No note, tag, exclusion or override.');
}

/** What is said of the attempts and tasks that have the tag. A task's tag covers its attempts. */
function withTag({ overrides, excluded, notes }: ListedJudgement, tag: string): ListedJudgement {
  const tagged = notes.filter(({ kind, text }) => kind === 'tag' && text === tag);
  const hasTag = ({ task_id, sample = null }: { task_id: string; sample?: number | null }) =>
    tagged.some((one) => one.task_id === task_id && (one.sample === null || one.sample === sample));
  return {
    overrides: overrides.filter(hasTag),
    excluded: excluded.filter(hasTag),
    notes: notes.filter(hasTag),
  };
}

export const notesCommand: CommandDefinition = (command, session) =>
  command
    .description('list notes, tags, exclusions and overrides')
    .argument('<target>', EITHER_HELP)
    .option('--task <id>', 'only this task')
    .option('--tag <tag>', 'only attempts and tasks with this tag')
    .option('--remove <id>', 'first remove the note or tag with this number', wholeNumber(1))
    .action(async (name, { task, tag, remove }) => {
      const [db, target] = [await session.db(), await targetOf(session, name)];
      const wanted = parseTyped(tagSchema.optional(), tag);
      const read = () =>
        target.runId === undefined
          ? judgementOfTasks(db, target.datasetId, task)
          : judgementOfRuns(db, [name], task);
      if (remove !== undefined) {
        if (!(await read()).notes.some(({ id }) => id === remove))
          throw new NotFoundError('note', String(remove));
        await removeNote(db, remove);
      }
      const listed = wanted === undefined ? await read() : withTag(await read(), wanted);
      session.outcome = await withRates(session, listed, describeList(listed));
    });
