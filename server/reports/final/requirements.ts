import { isGraded } from '@/server/domain/comparison/side';
import type { AttemptFacts, RunFacts } from '@/server/domain/run-facts';
import { stoppedEarly } from '@/server/domain/statistics';
import { listSome, plural } from '@/server/domain/words';
import type { Both } from './model';

const attemptsWhere = ({ tasks }: RunFacts, matches: (attempt: AttemptFacts) => boolean): string[] =>
  tasks.flatMap(({ task_id, attempts }) => attempts.filter(matches).map(() => task_id));

const some = (ids: readonly string[]) => listSome([...new Set(ids)], 5);

/** What keeps one run out of a final report, and how to fix it. */
export function faultsOfRun(facts: RunFacts, allowTechnicalFailures: boolean): string[] {
  const { id, kind, status } = facts.run;
  const open = attemptsWhere(
    facts,
    (attempt) =>
      attempt.status !== 'finished' && !(stoppedEarly(facts.run) && attempt.status === 'cancelled'),
  );
  const failed = attemptsWhere(facts, ({ verdict }) => verdict === 'technical_failure');
  const faults = [];
  if (kind === 'validation') faults.push(`"${id}" is a validation, which has no rate. Name a run.`);
  if (status !== 'finished' || open.length > 0) {
    const left = open.length > 0 ? `, with ${plural(open.length, 'attempt')} unfinished (${some(open)})` : '';
    const remedy = status === 'queued' || status === 'running' ? 'Let it finish' : `Use \`resume ${id}\``;
    faults.push(`"${id}" is ${status}${left}. ${remedy}.`);
  }
  if (failed.length > 0 && !allowTechnicalFailures) {
    const canRetry =
      attemptsWhere(facts, ({ reason }) => reason === 'reference_fails').length < failed.length;
    const remedy = canRetry
      ? `Use \`retry ${id}\`, or`
      : 'Their reference fixes fail too, so fix those tasks, or use';
    faults.push(
      `"${id}" has ${plural(failed.length, 'technical failure')} (${some(failed)}). ${remedy} --allow-technical-failures to have the first page state them.`,
    );
  }
  return faults;
}

function missingFrom(own: RunFacts, other: RunFacts): string[] {
  const held = new Set(own.tasks.map(({ task_id }) => task_id));
  const missing = other.tasks.map(({ task_id }) => task_id).filter((id) => !held.has(id));
  if (missing.length === 0) return [];
  return [
    `"${own.run.id}" lacks ${plural(missing.length, 'task')} of "${other.run.id}" (${some(missing)}). Run both on the same selection.`,
  ];
}

/** What keeps an experiment's arms out of a final report. */
export function faultsOfArms(arms: readonly RunFacts[], allowTechnicalFailures: boolean): string[] {
  const [first, ...others] = arms;
  if (!first || others.length === 0) return ['The experiment has fewer than two arms. Add one.'];
  return [
    ...arms.flatMap((facts) => faultsOfRun(facts, allowTechnicalFailures)),
    ...others.flatMap((b) => faultsOfPair({ a: first, b })),
  ];
}

/** What keeps two runs out of one final report. */
export function faultsOfPair({ a, b }: Both<RunFacts>): string[] {
  const faults = [...missingFrom(a, b), ...missingFrom(b, a)];
  if (a.run.id === b.run.id && a.run.created_at === b.run.created_at)
    faults.push(`Both are the run "${a.run.id}". Name two runs.`);
  if (a.dataset.content_hash !== b.dataset.content_hash) {
    const [first, second] = [a, b].map(
      ({ dataset }) => `${dataset.name} (${dataset.content_hash.slice(0, 12)})`,
    );
    faults.push(`The datasets differ: ${first} and ${second}. Run both on the same one.`);
  }
  const gradedInA = new Set(attemptsWhere(a, isGraded));
  if (faults.length === 0 && !attemptsWhere(b, isGraded).some((id) => gradedInA.has(id)))
    faults.push(
      `No task is resolved or unresolved in both "${a.run.id}" and "${b.run.id}", so there is nothing to compare.`,
    );
  return faults;
}
