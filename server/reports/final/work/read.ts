import { clamp } from 'es-toolkit';
import { benchmarkFor } from '@/server/benchmarks';
import { getBlob } from '@/server/db/blobs';
import type { Db } from '@/server/db/client';
import { readablePart, traitsOf } from '@/server/domain/answers';
import { NotFoundError } from '@/server/domain/errors';
import { isBlank, NOTHING } from '@/server/domain/patch';
import type { RunFacts } from '@/server/domain/run-facts';
import type { PublicTask } from '@/server/domain/task';
import { clip, listSome } from '@/server/domain/words';
import { groupsBy } from '../groups';
import {
  attemptFolder,
  attemptRecordSchema,
  RECORD,
  taskFile,
  taskSchema,
  TRANSCRIPT,
} from '../../evidence/layout';
import type { HashedFolder } from '../../hashed-folder';
import { changesIn, concealerFor, MASK, type Secrets, secretsOf } from './conceal';
import type { ShownAttempt, Work, WorkOptions } from './model';
import { concealed, type Line, stepsOf, transcriptOf, writtenIn } from './transcript';

/** Characters, so that a browser still opens the page. The attempts share the total. */
const SIZE = { total: 12_000_000, least: 4000, most: 150_000 };

/** A run's evidence, which has been verified. */
interface Evidence {
  facts: RunFacts;
  folder: HashedFolder;
}

/** Evidence holds a task's patches, but its archives are only in a database that has the dataset. */
const blobsIn = (db: Db | undefined) => async (hash: string) =>
  (await (db && getBlob(db, hash))?.catch((error: unknown) => {
    if (!(error instanceof NotFoundError)) throw error;
  })) ?? NOTHING;

async function openTask({ facts, folder }: Evidence, index: number, db: Db | undefined) {
  const stored = await folder.readJson(taskFile(index), taskSchema);
  if (!stored) throw new NotFoundError('task', String(index));
  const visible: PublicTask = stored.public;
  const opened = benchmarkFor(facts.dataset.format).open(stored);
  const { reference } = opened.summary();
  const traits = traitsOf(visible);
  const hidden = await opened.hiddenTests?.(blobsIn(db));
  const files = (opened.kind === 'files' && (await opened.publicFiles?.(blobsIn(db)))) || [];
  const secrets = secretsOf(
    reference ? changesIn(Buffer.from(reference), traits.isPatch) : [],
    [
      ...(hidden?.patch ? changesIn(hidden.patch, true) : []),
      ...(hidden?.files ?? []).flatMap(({ content }) => changesIn(content, false)),
    ],
    [visible.statement, visible.starter ?? '', ...files.map(({ content }) => content.toString())],
  );
  return { secrets, traits };
}

async function readAttempt({ folder }: Evidence, place: string) {
  const record = await folder.readJson(`${place}/${RECORD}`, attemptRecordSchema);
  const chosen = record?.turns.flatMap(({ candidates }) => candidates).findLast((one) => one.chosen);
  const transcript = (await folder.read(`${place}/${TRANSCRIPT}`))?.toString() ?? '';
  return {
    candidate: readablePart((chosen && (await folder.read(`${place}/${chosen.file.path}`))) ?? NOTHING),
    flags: record?.flags.map(({ code }) => code) ?? [],
    lines: transcript.split('\n').flatMap((line) => (line ? (JSON.parse(line) as Line) : [])),
  };
}

/** The last turn before the solver was told what the hidden tests print. Anything that it says later may quote them. */
function lastBlindTurn({ run, dataset }: RunFacts, lines: readonly Line[]): number {
  const toldFromStart = run.kind === 'fork' || benchmarkFor(dataset.format).runs?.turns !== undefined;
  if (toldFromStart && run.labels.includes('hidden_test_feedback')) return 0;
  return lines.find(({ event }) => event.type === 'feedback' && event.mode === 'full')?.turn ?? Infinity;
}

type Shown = Pick<Work[number], 'diff' | 'transcript' | 'notes'>;

const withheld = (why: string): Shown => ({ diff: null, transcript: null, notes: [why] });

async function workOf(
  evidence: Evidence,
  place: string,
  { secrets, traits }: { secrets: Secrets; traits: ReturnType<typeof traitsOf> },
  { diffs, transcripts, characters }: WorkOptions & { characters: number },
): Promise<Shown> {
  if (evidence.facts.run.labels.includes('oracle'))
    return withheld('Its work is left out: an oracle is given the reference fix.');
  const { candidate, flags, lines } = await readAttempt(evidence, place);
  const lastTurn = lastBlindTurn(evidence.facts, lines);
  if (lastTurn < Infinity && flags.includes('hard_coded_tests'))
    return withheld('Its work is left out: it holds values from the hidden tests.');

  const changes = traits.hasFiles && !isBlank(candidate) ? changesIn(candidate, !traits.isOneFile) : [];
  const steps = stepsOf(lines);
  const concealer = concealerFor(secrets, changes, writtenIn(steps));
  // Also without `transcripts`: the steps tell which of the diff's lines were copied.
  const blind = concealed(steps, concealer).filter(({ turn }) => turn <= lastTurn);
  const same = changes.filter(concealer.isReference);
  const own = changes.filter((change) => !same.includes(change)).map(({ text }) => text);
  const diff = diffs && own.length > 0 ? clip(concealer.mask(own.join(''), 'written'), characters) : null;
  const transcript = transcripts ? transcriptOf(blind, characters) : null;
  const sameFiles = listSome(same.flatMap(({ path }) => path ?? []));
  const notes = [
    diffs && traits.hasFiles && changes.length === 0 && 'No change is recorded.',
    diffs &&
      same.length > 0 &&
      `${sameFiles ? `The change to ${sameFiles}` : 'The answer'} is left out: it matches the reference fix.`,
    transcripts && steps.every(({ entries }) => entries.length === 0) && 'It has no transcript.',
    transcripts &&
      steps.some(({ turn }) => turn > lastTurn) &&
      `The transcript is left out from turn ${lastTurn + 1}, which had feedback from the hidden tests.`,
    [diff, ...(transcript ?? []).map(({ text }) => text)].some((text) => text?.includes(MASK)) &&
      'Lines that are also in the hidden tests or the reference fix are left out.',
  ];
  return { diff, transcript, notes: notes.filter((text) => typeof text === 'string') };
}

/** These attempts' diffs and transcripts, without the hidden tests and the reference fixes. */
export async function readWork(
  runs: readonly Evidence[],
  attempts: readonly ShownAttempt[],
  options: WorkOptions & { db?: Db },
): Promise<Work> {
  const characters = clamp(Math.floor(SIZE.total / 2 / attempts.length), SIZE.least, SIZE.most);
  const work: Work = [];
  for (const [id, own] of groupsBy(attempts, ({ task_id }) => task_id)) {
    let task;
    for (const attempt of own) {
      const evidence = runs[attempt.run];
      const index = evidence?.facts.tasks.find(({ task_id }) => task_id === id)?.index;
      if (!evidence || index === undefined) throw new NotFoundError('task', id);
      task ??= await openTask(evidence, index, options.db);
      const place = attemptFolder(index, attempt.sample);
      work.push({ ...attempt, ...(await workOf(evidence, place, task, { ...options, characters })) });
    }
  }
  return work;
}
