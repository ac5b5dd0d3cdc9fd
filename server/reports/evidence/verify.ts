import { benchmarkFor } from '@/server/benchmarks';
import { agentInputsSchema } from '@/server/domain/agent-inputs';
import { InputError, messageOf } from '@/server/domain/errors';
import { datasetHash, hashJson } from '@/server/domain/hash';
import { type RunFacts, runFactsSchema } from '@/server/domain/run-facts';
import { stoppedEarly } from '@/server/domain/statistics';
import { badFile } from '@/server/files/bytes';
import { HashedFolder, MANIFEST, readManifest } from '../hashed-folder';
import { verifyJudgement } from './judgement';
import {
  TASK_LIST,
  type TaskList,
  taskListSchema,
  EVIDENCE_SCHEMA,
  FACTS,
  inputFile,
  taskFile,
  taskSchema,
} from './layout';
import { type ChangedVerdict, type Subject, verifyAttempt } from './verify-attempt';

export const isEvidenceFolder = async (root: string): Promise<boolean> =>
  (await readManifest(root))?.schema === EVIDENCE_SCHEMA;

/** The task's hash binds its declared tests to the task list, and the task list to the dataset's hash. */
async function verifyTask(
  { folder, facts, task, changed }: Omit<Subject, 'opened'>,
  hashes: readonly string[] | undefined,
): Promise<number> {
  const file = taskFile(task.index);
  const stored = await folder.readJson(file, taskSchema);
  if (!stored) return 0;
  const isSame = stored.name === task.task_id && hashJson(stored.labels) === hashJson(task.labels);
  const isListed = !hashes || hashes[task.index - 1] === task.task_hash;
  if (!isSame || !isListed || hashJson(stored) !== task.task_hash) {
    folder.report(file, "is not the task that the dataset's task list names", task.task_id);
    return 0;
  }
  if (task.attempts.some(({ sample }, i) => sample !== i))
    folder.report(FACTS, 'its samples have a gap or a repeat', task.task_id);
  let verdicts = 0;
  try {
    const opened = benchmarkFor(facts.dataset.format).open(stored);
    for (const attempt of task.attempts)
      verdicts += await verifyAttempt({ folder, facts, task, changed, opened }, attempt);
  } catch (error) {
    folder.report(file, messageOf(error).slice(0, 200), task.task_id);
  }
  return verdicts;
}

export function checkTaskList(
  folder: HashedFolder,
  { format, task_hashes }: TaskList,
  { dataset }: RunFacts,
): void {
  if (format !== dataset.format || datasetHash(format, task_hashes) !== dataset.content_hash)
    folder.report(TASK_LIST, "does not give the dataset's hash");
}

/** An attempt cannot be made to vanish by taking it out of the fact report. */
function checkAttemptsListed(folder: HashedFolder, { tasks, run }: RunFacts): void {
  if (tasks.some(({ index }, i) => index <= (tasks[i - 1]?.index ?? 0)))
    folder.report(FACTS, 'its tasks are not in order, or repeat');
  const attempts = tasks.flatMap((task) =>
    task.attempts.map((attempt) => ({ ...attempt, place: `${task.index}-${attempt.sample}` })),
  );
  const listed = new Set(attempts.map(({ place }) => place));
  const present = new Set(
    Object.keys(folder.manifest.files).flatMap((name) => /^attempts\/([^/]+)\//.exec(name)?.[1] ?? []),
  );
  for (const place of present)
    if (!listed.has(place)) folder.report(FACTS, `leaves out the attempt in attempts/${place}`);
  const ends = stoppedEarly(run) ? ['finished', 'cancelled'] : ['finished'];
  if (run.status === 'finished' && attempts.some(({ status }) => !ends.includes(status)))
    folder.report(FACTS, 'the run is called finished, but not all its attempts are');
}

/**
 * Checks every hash, and derives every verdict again. It needs no database, engine or network.
 * `facts` is null if the fact report itself cannot be trusted.
 */
export async function verifyEvidence(root: string) {
  const manifest = await readManifest(root);
  if (manifest?.schema !== EVIDENCE_SCHEMA)
    throw badFile(root, `it is not an evidence folder: there is no ${MANIFEST} of ${EVIDENCE_SCHEMA}`);
  const folder = await HashedFolder.open(root, manifest);
  const facts = await folder.readJson(FACTS, runFactsSchema);
  const taskList = await folder.readJson(TASK_LIST, taskListSchema);
  const changed: ChangedVerdict[] = [];
  let verdicts = 0;
  if (facts) {
    if (taskList) checkTaskList(folder, taskList, facts);
    checkAttemptsListed(folder, facts);
    await verifyJudgement(folder, facts);
    for (const { sha256 } of agentInputsSchema.safeParse(facts.run.config).data?.files ?? [])
      await folder.read(inputFile(sha256), sha256);
    for (const task of facts.tasks)
      verdicts += await verifyTask({ folder, facts, task, changed }, taskList?.task_hashes);
  }
  return { folder, facts, verdicts, changed, problems: folder.problems };
}

/** For commands that build on evidence, and so refuse any that does not verify. */
export async function requireEvidence(root: string) {
  const verified = await verifyEvidence(root);
  const { facts, problems } = verified;
  if (facts && problems.length === 0) return { ...verified, facts };
  throw new InputError(problems.map((problem) => ({ ...problem, file: `${root}/${problem.file}` })));
}
