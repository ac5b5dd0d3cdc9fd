import { z } from 'zod';
import type { Experiment } from '@/server/domain/experiment';
import { compareAllPairs, tasksInOrder } from '@/server/domain/experiment/arms';
import { stoppedEarly } from '@/server/domain/statistics';
import { TASK_LIST, taskListSchema } from '../evidence/layout';
import { checkTaskList } from '../evidence/verify';
import type { HashedFolder } from '../hashed-folder';
import { documentOfExperiment } from './document';
import { buildExperimentReport, experimentOf, flipsOfArms, givenSchema } from './experiment-model';
import { factsFile, REPORT } from './model';
import { faultsOfArms } from './requirements';
import { checkPages, checkSame, readCheckedWork, readFacts, reportVerifier } from './verify';

/** Where what the report says of the experiment contradicts its arms' fact reports. */
function contradictions({ arms, baseline, taskOrder, stopEarly }: Experiment): string[] {
  const names = new Set(arms.map(({ name }) => name));
  const ids = new Set(taskOrder);
  const tasks = arms[0]?.facts.tasks ?? [];
  const isOrder = taskOrder.length === tasks.length && tasks.every(({ task_id }) => ids.has(task_id));
  return [
    names.size < arms.length && 'names an arm twice',
    !names.has(baseline) && 'has a baseline that is no arm',
    !isOrder && "has an order that is not of the arms' tasks",
    ...arms.map(
      ({ name, stopped, facts }) =>
        stopped &&
        !(stopEarly && stoppedEarly(facts.run)) &&
        `says that ${name} stopped early, but it did not`,
    ),
    ...arms.map(
      ({ name, stopped, facts }) =>
        !stopped &&
        facts.tasks.some(({ attempts }) => attempts.some(({ status }) => status !== 'finished')) &&
        `does not say that ${name} stopped early`,
    ),
  ].filter((message) => typeof message === 'string');
}

/** The verdicts may have changed since the decision, by a rejudge, so this is no sign of tampering. */
function noteUnfoundedStops(folder: HashedFolder, experiment: Experiment): void {
  const { beats } = compareAllPairs(experiment);
  for (const arm of experiment.arms) {
    const { name, stopped } = arm;
    if (
      stopped &&
      (stopped.tasks > tasksInOrder(experiment, arm) || (stopped.by && !beats(stopped.by, name)))
    )
      folder.note(REPORT, `the verdicts in the fact reports would not have stopped ${name} where it stopped`);
  }
}

export const verifyExperimentReport = reportVerifier(async (folder) => {
  const given = await folder.readJson(REPORT, givenSchema);
  const taskList = await folder.readJson(TASK_LIST, taskListSchema);
  if (!given || !taskList) return;
  const read = await Promise.all(
    given.experiment.arms.map(({ backing }, i) => readFacts(folder, factsFile(i + 1), backing)),
  );
  const facts = read.filter((run) => run !== null);
  if (facts.length < read.length) return;
  const experiment = experimentOf(given, facts);
  const faults = [...faultsOfArms(facts, true), ...contradictions(experiment)];
  for (const fault of new Set(faults)) folder.report(REPORT, fault);
  const [first, ...others] = facts;
  if (!first || faults.length > 0) return;
  checkTaskList(folder, taskList, first);
  const report = buildExperimentReport([first, ...others], taskList.task_hashes.length, given);
  checkSame(folder, await folder.readJson(REPORT, z.unknown()), JSON.parse(JSON.stringify(report)));
  noteUnfoundedStops(folder, experiment);
  const work = await readCheckedWork(folder, facts, flipsOfArms(report));
  await checkPages(folder, () => documentOfExperiment(report, work));
});
