import { useQuery } from '@tanstack/react-query';
import { uniq } from 'es-toolkit';
import { type ReactNode, useState } from 'react';
import { api } from '@/components/api/client';
import type { Attempt } from '@/components/attempts/place';
import { Button } from '@/components/ui/button';
import { Select } from '@/components/ui/field';
import { formatCount } from '@/components/ui/format';
import { AddNote, ExcludeTask, OverrideVerdict, type TaskName } from './dialogs';
import { Entries, entriesOf, type Entry, type OneAttempt } from './entries';

const TITLE = 'Notes and judgement';
const FIRST_SHOWN = 4;

function Card({ actions, children }: { actions: ReactNode; children: ReactNode }) {
  return (
    <section aria-label={TITLE} className="card divide-y">
      <div className="flex min-h-10 flex-wrap items-center gap-2 px-4 py-1.5">
        <h2 className="mr-auto font-medium">{TITLE}</h2>
        {actions}
      </div>
      {children}
    </section>
  );
}

const useJudged = (runIds: string[], task?: string) =>
  useQuery(api.judgement.ofRuns.queryOptions({ runIds, task })).data;

const hasExclusion = (entries: Entry[]) => entries.some(({ kind }) => kind === 'exclusion');

/** All that people said of these runs. It shows nothing until somebody has. */
export function JudgementPanel({ runIds }: { runIds: string[] }) {
  const all = entriesOf(useJudged(runIds));
  const [chosen, choose] = useState('');
  const [showsAll, setShowsAll] = useState(false);
  if (all.length === 0) return null;
  const tags = uniq(all.flatMap(({ tag }) => tag ?? [])).sort();
  const listed = tags.includes(chosen) ? all.filter(({ tag }) => tag === chosen) : all;
  return (
    <Card
      actions={
        <>
          {tags.length > 0 && (
            <Select
              aria-label="Tag"
              className="w-40"
              value={chosen}
              onChange={(event) => choose(event.target.value)}
            >
              <option value="">Everything</option>
              {tags.map((tag) => (
                <option key={tag}>{tag}</option>
              ))}
            </Select>
          )}
          {listed.length > FIRST_SHOWN && (
            <Button onClick={() => setShowsAll(!showsAll)}>
              {showsAll ? 'Show fewer' : `Show all ${formatCount(listed.length)}`}
            </Button>
          )}
        </>
      }
    >
      <Entries
        of={showsAll ? listed : listed.slice(0, FIRST_SHOWN)}
        naming={runIds.length > 1 ? 'linkWithRun' : 'link'}
      />
    </Card>
  );
}

export function AttemptJudgement({ attempt }: { attempt: Attempt }) {
  const entries = entriesOf(useJudged([attempt.run.id], attempt.task.name), attempt);
  const task = { dataset: attempt.task.datasetId, task: attempt.task.name };
  const isFinished = !['queued', 'running', 'cancelled'].includes(attempt.state);
  return (
    <Card
      actions={
        <>
          <AddNote {...task} attempt={attempt} />
          {isFinished && attempt.run.kind !== 'validation' && <OverrideVerdict attempt={attempt} />}
          {!hasExclusion(entries) && <ExcludeTask {...task} />}
        </>
      }
    >
      {entries.length > 0 && <Entries of={entries} naming="plain" />}
    </Card>
  );
}

function TaskCard({ entries, ...task }: TaskName & { entries: Entry[] }) {
  return (
    <Card
      actions={
        <>
          <AddNote {...task} />
          {!hasExclusion(entries) && <ExcludeTask {...task} />}
        </>
      }
    >
      {entries.length > 0 && (
        <Entries of={entries} naming={entries.some(({ run_id }) => run_id) ? 'linkWithRun' : 'plain'} />
      )}
    </Card>
  );
}

export function TaskJudgement(task: TaskName) {
  return <TaskCard {...task} entries={entriesOf(useQuery(api.judgement.ofTasks.queryOptions(task)).data)} />;
}

/** One task in the runs that are being compared. */
export function PairJudgement({ runIds, ...task }: TaskName & { runIds: string[] }) {
  return <TaskCard {...task} entries={entriesOf(useJudged(runIds, task.task))} />;
}

/** For a row of a run's table. All rows share one request. */
export function JudgementBadges({ runId, attempt }: { runId: string; attempt: OneAttempt }) {
  const entries = entriesOf(useJudged([runId]), attempt);
  if (entries.length === 0) return null;
  return (
    <span className="mt-1 flex flex-wrap gap-1">
      {entries.map(({ key, badge }) => (
        <span key={key} className="flex max-w-full">
          {badge}
        </span>
      ))}
    </span>
  );
}
