import type { PublicTestRun } from '@/server/domain/events';
import { networkFor } from '@/server/domain/run-config';
import { REQUEST_FILE } from '@/server/domain/task';
import { clip } from '@/server/domain/words';
import { hasField } from '@/server/files/fields';
import { packTree, type TreeFile } from '@/server/files/tree';
import type { Workspace } from '@/server/sandbox/workspace';
import {
  type Benchmark,
  type FilesTask,
  type Grading,
  inOrder,
  type StoredTask,
  type TaskContext,
} from '../benchmark';
import { writePatchPredictions } from '../repository/predictions';
import { inFolder, unpackTree } from '../tree-files';
import { rejectCommands, resumeWorkspace, runCommands, type WorkspacePlan } from '../workspace';
import { findInterpreters, passed, readCheckLog } from './checks';
import { findIndex } from './folder/catalogue';
import { readBenchmark, verifyBenchmark } from './folder/read';
import { derive, grade } from './grade';
import { BUNDLE_VARIABLE } from './official-scorer';
import { diffPackages, IGNORE_RULES, revisePackage } from './package';
import { packagesExport, readPredictions } from './predictions';
import { scoreboard } from './scoreboard';
import { checkNames, PACKAGE, type SkillSpec, skillSpecSchema, WORKDIR } from './spec';

const COMMAND_SECONDS = 300;

async function withRequest(
  spec: SkillSpec,
  files: TreeFile[],
  getBlob: TaskContext['getBlob'],
): Promise<TreeFile[]> {
  return [
    { path: REQUEST_FILE, kind: 'file', content: await getBlob(spec.request) },
    ...inFolder(PACKAGE, files),
  ];
}

/** All that a solver gets. */
const publicFiles = async (spec: SkillSpec, getBlob: TaskContext['getBlob']): Promise<TreeFile[]> =>
  withRequest(spec, await unpackTree(await getBlob(spec.archive)), getBlob);

async function openWorkspace(
  spec: SkillSpec,
  context: TaskContext,
  earlier: readonly Buffer[],
): Promise<Workspace> {
  const files = await publicFiles(spec, context.getBlob);
  const plan: WorkspacePlan = {
    workdir: WORKDIR,
    layOut: async (tools) => tools.unpack(WORKDIR, await packTree(files)),
    trackedPaths: [REQUEST_FILE],
    // The candidate is what the tree hash covers, whatever the package's own .gitignore says.
    ignoreRules: `/*\n!/${PACKAGE}/\n${IGNORE_RULES}\n`,
  };
  return (await resumeWorkspace(plan, context, earlier)).workspace;
}

/** A task has no public tests, but a Duo reruns the commands that its coders ran. */
async function runPublicTests(
  spec: SkillSpec,
  candidate: Buffer,
  commands: readonly string[],
  context: TaskContext,
): Promise<PublicTestRun[]> {
  const { files, rejection } = await revisePackage(spec, candidate, context);
  if (!files) return rejectCommands(commands, rejection);
  const sandbox = await context.startSandbox({ network: networkFor(context.config.solver_network) });
  await sandbox.unpack(WORKDIR, await packTree(await withRequest(spec, files, context.getBlob)));
  const seconds = context.config.test_timeout ?? COMMAND_SECONDS;
  const runs = await runCommands(sandbox, commands, { workdir: WORKDIR, seconds });
  context.discard(sandbox);
  return runs;
}

const FAILURE_CHARACTERS = 2000;

/** The official scorer's log names the task and its files, so only a checks folder's output is quoted. */
function describeFailures({ judgement, log, command }: Grading): string {
  const failed = command === null ? readCheckLog(log).filter((run) => !passed(run)) : [];
  const outputs = failed.map(
    ({ name, ending, output }) => `${name} (${ending}):\n${clip(output, FAILURE_CHARACTERS)}`,
  );
  return outputs.join('\n') || judgement.explanation;
}

function open({ sealed }: StoredTask): FilesTask {
  const spec = skillSpecSchema.parse(sealed);
  const reference = spec.reference === null ? null : Buffer.from(spec.reference, 'base64');
  const { failToPass = [], passToPass = [] } = spec.checks ?? {};
  const checks = spec.checks ? checkNames(spec.checks) : [];
  return {
    kind: 'files',
    summary: () => ({
      declared: { failToPass, passToPass },
      reference: reference?.toString() ?? null,
      hiddenPaths: checks,
      testCommand: null,
    }),
    hiddenTests: async (getBlob) => ({
      files: spec.checks ? await unpackTree(await getBlob(spec.checks.archive)) : [],
    }),
    reference,
    smokeCheck: (context) => findInterpreters(checks, context),
    openWorkspace: (context, earlier) => openWorkspace(spec, context, inOrder(earlier)),
    runPublicTests: (candidate, commands, context) => runPublicTests(spec, candidate, commands, context),
    describeFailures,
    grade: (candidate, context) => grade(spec, candidate, context),
    derive: (stored) => derive(spec, stored),
    publicFiles: (getBlob) => publicFiles(spec, getBlob),
    candidateFrom: async (files, getBlob) =>
      diffPackages(await unpackTree(await getBlob(spec.archive)), files),
  };
}

export const skillScriptBench: Benchmark = {
  format: 'skillscriptbench',
  title: 'SkillScriptBench',
  // The index alone is recognised too, so that reading it can say what is missing.
  recognises: (source) =>
    Promise.resolve(
      source.kind === 'folder'
        ? findIndex(source.path) !== undefined
        : hasField(source.first, 'expected_package_tree_hash'),
    ),
  read: readBenchmark,
  verify: verifyBenchmark,
  predictions: { read: readPredictions, write: writePatchPredictions },
  runs: { workerVariables: [BUNDLE_VARIABLE] },
  exports: [packagesExport],
  scoreboard,
  open,
};
