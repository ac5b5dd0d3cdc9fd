import { messageOf, TechnicalFault } from '@/server/domain/errors';
import {
  type Benchmark,
  type EnvironmentTask,
  inOrder,
  type SmokeCheck,
  type StoredTask,
  type TaskContext,
} from '../benchmark';
import { unpackTree } from '../tree-files';
import { cautions, checkRunnable } from './demands';
import { grade } from './grade';
import { judge } from './judge';
import { holdsTasks, readTasks } from './read';
import { harborLayout } from './read/harbor';
import type { Layout } from './read/task-folder';
import { version1Layout } from './read/version-1';
import { scoreboard } from './scoreboard';
import { REWARD, type TerminalSpec, terminalSpecSchema } from './spec';
import { referenceOf, startEnvironment } from './start';
import { containerWorkspace } from './workspace';

const QUOTED_CHARACTERS = 6000;

async function smokeCheck(spec: TerminalSpec, context: TaskContext): Promise<SmokeCheck[]> {
  const name = 'environment';
  try {
    const { environment } = await startEnvironment(spec, context);
    environment.discard();
    for (const { image } of spec.verifier.environment?.services ?? []) await context.image(image);
    return [
      {
        name,
        ok: true,
        detail: `Started: ${spec.environment.services.map((service) => service.name).join(', ')}`,
      },
    ];
  } catch (error) {
    if (!(error instanceof TechnicalFault)) throw error;
    return [{ name, ok: false, detail: messageOf(error) }];
  }
}

function openTerminalTask({ sealed }: StoredTask): EnvironmentTask {
  const spec = terminalSpecSchema.parse(sealed);
  return {
    kind: 'environment',
    summary: () => ({
      declared: { failToPass: [REWARD], passToPass: [] },
      reference: referenceOf(spec)?.toString() ?? null,
      hiddenPaths: spec.verifier.files,
      testCommand: spec.verifier.command,
    }),
    hiddenTests: async (getBlob) => ({
      files: spec.verifier.archive ? await unpackTree(await getBlob(spec.verifier.archive)) : [],
    }),
    reference: referenceOf(spec),
    smokeCheck: (context) => smokeCheck(spec, context),
    async openWorkspace(context, work, keep) {
      const earlier = inOrder(work);
      const { environment, restoreAll } = await startEnvironment(spec, context, earlier);
      const { main } = environment;
      return containerWorkspace({
        environment,
        context,
        user: spec.solver.user,
        isTouched:
          earlier.length > 0 ||
          main.hasProgram ||
          main.spec.copies.length > 0 ||
          main.workdir !== main.image.workdir,
        restoreEarlier: restoreAll,
        onCapture: (candidate, hasProcesses) =>
          keep(candidate, {
            grade: (grading) => grade(spec, candidate, { environment, hasProcesses }, grading),
            discard: () => environment.discard(),
          }),
      });
    },
    describeFailures: ({ judgement, log }) =>
      `${judgement.explanation}\n\n${log.toString().slice(-QUOTED_CHARACTERS).toWellFormed()}`,
    grade: (candidate, context) => grade(spec, candidate, undefined, context),
    derive: (stored) => judge(spec, stored),
  };
}

const terminalBenchmark = (format: string, title: string, layout: Layout): Benchmark => ({
  format,
  title,
  answer: 'state',
  recognises: (source) => holdsTasks(source, layout),
  read: readTasks,
  runs: { check: checkRunnable, cautions },
  scoreboard,
  open: openTerminalTask,
});

export const harborBenchmarks: Benchmark[] = [
  terminalBenchmark('harbor', 'Harbor', harborLayout),
  terminalBenchmark('terminal-bench', 'Terminal-Bench 1', version1Layout),
];
