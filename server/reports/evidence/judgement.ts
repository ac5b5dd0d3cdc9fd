import { pick } from 'es-toolkit';
import { z } from 'zod';
import type { Db } from '@/server/db/client';
import { notesOf } from '@/server/db/judgement/list';
import { canonicalJson } from '@/server/domain/hash';
import { adjustedRate, adjustmentsOf, describeAdjusted } from '@/server/domain/judgement';
import { noteSchema, tagSchema } from '@/server/domain/notes';
import type { RunFacts } from '@/server/domain/run-facts';
import type { HashedFolder, HashedFolderWriter } from '../hashed-folder';
import { FACTS } from './layout';

/** Both rates, and each override and exclusion. Present only where the fact report has one. */
const JUDGEMENT = 'judgement.json';
/** Apart from the fact report, which final reports publish. */
const NOTES = 'notes.json';

const noted = z.object({
  task_id: z.string(),
  sample: z.int().nullable(),
  by: z.string(),
  at: z.iso.datetime(),
});

const notesSchema = z.array(
  z.discriminatedUnion('kind', [
    noted.extend({ kind: z.literal('note'), text: noteSchema }),
    noted.extend({ kind: z.literal('tag'), text: tagSchema }),
  ]),
);

/** `verify` compares all of it, so other wording would fail evidence that was written earlier. */
function judgementOf(facts: RunFacts) {
  const [rates, listed] = [adjustedRate(facts), adjustmentsOf([facts])];
  if (!rates || !listed) return null;
  const { overrides, excluded } = listed;
  return {
    summary: describeAdjusted(rates),
    tested: rates.tested,
    adjusted: rates.rate,
    overrides,
    excluded,
  };
}

export async function writeJudgement(db: Db, out: HashedFolderWriter, facts: RunFacts): Promise<void> {
  const judgement = judgementOf(facts);
  if (judgement) await out.writeJson(JUDGEMENT, judgement);
  const notes = await notesOf(db, facts.run.id);
  if (notes.length === 0) return;
  await out.writeJson(
    NOTES,
    notes.map((note) => pick(note, ['task_id', 'sample', 'kind', 'text', 'by', 'at'])),
  );
}

const has = (folder: HashedFolder, name: string) => Object.hasOwn(folder.manifest.files, name);

export const readNotes = async (folder: HashedFolder) =>
  (has(folder, NOTES) && (await folder.readJson(NOTES, notesSchema))) || [];

async function checkNotes(folder: HashedFolder, { tasks }: RunFacts): Promise<void> {
  const attemptsAt = new Map(tasks.map(({ task_id, attempts }) => [task_id, attempts]));
  for (const { task_id, sample } of await readNotes(folder)) {
    if (!attemptsAt.get(task_id)?.some((attempt) => sample === null || attempt.sample === sample))
      folder.report(NOTES, 'has a note on something that the run does not hold', task_id);
  }
}

function checkOverrides(folder: HashedFolder, { tasks }: RunFacts): void {
  for (const { task_id, attempts } of tasks) {
    for (const { override, sample, status, verdict } of attempts) {
      if (override && (status !== 'finished' || override.verdict === verdict))
        folder.report(FACTS, 'has an override that changes no result', `${task_id}#${sample}`);
    }
  }
}

/** No log can confirm a person's decision. This checks that none is hidden, and that both rates follow. */
export async function verifyJudgement(folder: HashedFolder, facts: RunFacts): Promise<void> {
  await checkNotes(folder, facts);
  checkOverrides(folder, facts);
  const expected = judgementOf(facts);
  if (!expected) {
    if (has(folder, JUDGEMENT)) folder.report(JUDGEMENT, `${FACTS} has no override or exclusion`);
    return;
  }
  const claimed = await folder.readJson(JUDGEMENT, z.record(z.string(), z.unknown()));
  if (!claimed) return;
  for (const [field, value] of Object.entries(expected)) {
    if (canonicalJson(claimed[field] ?? null) !== canonicalJson(value))
      folder.report(JUDGEMENT, `is not what ${FACTS} gives`, field);
  }
  folder.note(JUDGEMENT, `${expected.summary} The logs confirm only the tested verdicts.`);
}
