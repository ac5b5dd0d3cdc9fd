import { readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import type { Db } from '@/server/db/client';
import { requireRun } from '@/server/db/runs';
import { describeProblem, PatchcourtError } from '@/server/domain/errors';
import { sha256 } from '@/server/domain/hash';
import type { RunFacts } from '@/server/domain/run-facts';
import { listSome, plural } from '@/server/domain/words';
import { Scratch } from '@/server/files/scratch';
import { TASK_LIST, type TaskList, taskListSchema, FACTS } from '../evidence/layout';
import { isEvidenceFolder, verifyEvidence } from '../evidence/verify';
import { writeEvidence } from '../evidence/write';
import { type HashedFolder, MANIFEST } from '../hashed-folder';
import type { Backing } from './model';

export type Source = { runId: string } | { folder: string };

export interface ExaminedRun {
  facts: RunFacts;
  factsText: Buffer;
  taskList: TaskList;
  backing: Backing;
  folder: HashedFolder;
}

interface Examined {
  faults: string[];
  /** Null where the evidence is too damaged to say what run it is of. */
  run: ExaminedRun | null;
}

const MOST_PROBLEMS = 20;

async function examineFolder(root: string, name: string): Promise<Examined> {
  if (!(await isEvidenceFolder(root)))
    return { run: null, faults: [`${name} is not an evidence folder. \`export --as evidence\` writes one.`] };
  const { folder, facts, verdicts, changed, problems } = await verifyEvidence(root);
  const faults = problems
    .slice(0, MOST_PROBLEMS)
    .map((problem) => `The evidence of ${name} does not verify: ${describeProblem(problem)}`);
  if (problems.length > MOST_PROBLEMS)
    faults.push(`It has ${plural(problems.length - MOST_PROBLEMS, 'more problem')}, which \`verify\` lists.`);
  if (changed.length > 0) {
    const tasks = listSome([...new Set(changed.map(({ task_id }) => task_id))], 5);
    faults.push(
      `Corrected rules give another verdict for ${plural(changed.length, 'attempt')} of ${name} (${tasks}). Use \`rejudge\`, or \`import-run\` again for imported logs.`,
    );
  }
  const [factsText, taskList] = [await folder.read(FACTS), await folder.readJson(TASK_LIST, taskListSchema)];
  if (!facts || !factsText || !taskList) return { run: null, faults };
  const backing = {
    facts_sha256: sha256(factsText),
    evidence_manifest_sha256: sha256(await readFile(path.join(root, MANIFEST))),
    evidence_files: folder.fileCount,
    verdicts_derived: verdicts,
  };
  return { run: { facts, factsText, taskList, backing, folder }, faults };
}

/**
 * Derives every verdict again. A stored run goes through an evidence folder, and so meets the same checks.
 * That folder can be read afterwards only if it is made in `keep`.
 */
export async function examine(source: Source, db: Db | undefined, keep?: Scratch): Promise<Examined> {
  if ('folder' in source) return examineFolder(path.resolve(source.folder), source.folder);
  if (!db) throw new PatchcourtError('usage', `Reading the run "${source.runId}" needs the database.`);
  const run = await requireRun(db, source.runId);
  await using scratch = new Scratch();
  const root = await (keep ?? scratch).folder(tmpdir());
  await writeEvidence(db, run, root);
  return await examineFolder(root, `"${run.id}"`);
}
