import { isFailingBucket } from '@/server/domain/tests';
import { clip } from '@/server/domain/words';
import { isWithin } from '@/server/files/tree';
import { readMarkedLog } from '@/server/grading/log';
import { runScript } from '@/server/sandbox/script';
import {
  type FilesTask,
  type Grading,
  inOrder,
  type SmokeCheck,
  type StoredTask,
  type TaskContext,
} from '../benchmark';
import { unpackTree } from '../tree-files';
import { derive, grade, gradeLog } from './grade';
import { harnessOf } from './harness';
import { prepareTests } from './run-tests';
import { referenceOf, repositorySpecSchema, type RepositoryTask, script, withheldPaths } from './spec';
import { openWorkspace, runPublicTests, startGrader } from './workspace';

/** The programs and Python modules that a command starts, as far as can be told without running it. */
function runnersOf(command: string): string[][] {
  const probes: string[][] = [];
  for (const step of command.split(/&&|\|\||[;\n]/)) {
    const [program = '', flag, module] = step
      .trim()
      .replace(/^(\w+=\S*\s+)+/, '')
      .split(/\s+/);
    // After these, the folder or the search path is no longer known.
    if (/^(cd|source|\.|export|conda)$/.test(program) || /PATH=|["'$(]/.test(step.split(program)[0] ?? ''))
      break;
    if (!/^[\w./+-]+$/.test(program)) break;
    probes.push(['program', program]);
    if (/python[\d.]*$/.test(program) && flag === '-m' && module === 'pytest')
      probes.push(['module', module, program]);
    // Later steps may use what this one builds.
    if (!/^(set|echo|mkdir|rm)$/.test(program)) break;
  }
  return probes;
}

/** Checks that the test files and the runner are there, without running any test. */
async function smokeCheck(task: RepositoryTask, context: TaskContext): Promise<SmokeCheck[]> {
  const harness = harnessOf(task);
  // Throws if they are missing.
  harness.scripts(task);
  const { main, tools } = await startGrader(task, context);
  await prepareTests(task, tools, Buffer.alloc(0), context);
  const files = new Set(harness.expectedFiles(task));
  const runners = task.testScript ? [['program', 'bash']] : runnersOf(task.testCommand ?? '');
  const checks: SmokeCheck[] = [];
  for (const probe of [...runners, ...[...files].map((file) => ['file', file])]) {
    const ok = (await runScript(main, script('smoke'), probe, { cwd: task.workdir })).exitCode === 0;
    const [noun, place] = probe[0] === 'file' ? ['test file', task.workdir] : ['runner', 'the image'];
    checks.push({ name: `${noun} ${probe[1]}`, ok, detail: ok ? 'found' : `not found in ${place}` });
  }
  context.discard(main, tools);
  return checks;
}

const MOST_TESTS = 20;
const LOG_CHARACTERS = 5000;

/** The part of a log that explains failures, where the runner has one. */
function failureExcerpt(log: string): string {
  const { section } = readMarkedLog(log, 'last');
  const start = section.search(
    /^(=+ (ERRORS|FAILURES) =+|\s*not ok \d|(FAIL|ERROR): |\s*--- FAIL|failures:$|_{5,} \S+\.py:)/m,
  );
  const rest = section.slice(Math.max(start, 0));
  const end = rest.search(/^=+ (PASSES|warnings summary|short test summary info) =+/m);
  return clip(start >= 0 && end > 0 ? rest.slice(0, end) : rest, LOG_CHARACTERS).trim();
}

function describeFailures({ judgement, results, log }: Grading): string {
  const failing = results.filter(({ bucket }) => isFailingBucket(bucket));
  const lines = failing
    .slice(0, MOST_TESTS)
    .map(
      ({ name, status, bucket }) =>
        `- ${clip(name, 200)}: ${status}${bucket === 'pass_to_fail' ? ' (it passed before your changes)' : ''}`,
    );
  const rest = failing.length > MOST_TESTS ? [`- and ${failing.length - MOST_TESTS} more`] : [];
  return [judgement.explanation, [...lines, ...rest].join('\n'), failureExcerpt(log.toString())]
    .filter(Boolean)
    .join('\n\n');
}

export function openRepositoryTask(stored: StoredTask, { isPublic = false } = {}): FilesTask {
  const { workdir, statement } = stored.public;
  const task = { ...repositorySpecSchema.parse(stored.sealed), workdir, statement, isPublic };
  return {
    kind: 'files',
    summary: () => ({
      declared: { failToPass: task.failToPass, passToPass: task.passToPass },
      reference: referenceOf(task)?.toString() ?? null,
      hiddenPaths: task.hiddenPaths,
      testCommand: task.testCommand ?? null,
    }),
    hiddenTests: async (getBlob) => ({
      files: task.hiddenArchive ? await unpackTree(await getBlob(task.hiddenArchive)) : [],
      patch: Buffer.from(task.testPatch ?? '', 'base64'),
    }),
    reference: referenceOf(task),
    withheldPaths: (config) => withheldPaths(task, { config }),
    async publicFiles(getBlob) {
      const files = task.repoArchive ? await unpackTree(await getBlob(task.repoArchive)) : [];
      return files.filter((file) => !task.withheldPaths.some((held) => isWithin(held, file.path)));
    },
    smokeCheck: (context) => smokeCheck(task, context),
    openWorkspace: (context, earlier) => openWorkspace(task, context, inOrder(earlier)),
    runPublicTests: (candidate, commands, context) =>
      runPublicTests({ ...task, shellSetup: stored.public.shellSetup }, candidate, commands, context),
    describeFailures,
    grade: (candidate, context) => grade(task, candidate, context),
    derive: (grading) => derive(task, grading),
    gradeLog: (log, candidate, artifacts) => gradeLog(task, log, candidate, artifacts),
  };
}
