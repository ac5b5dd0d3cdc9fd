'use client';

import { useQuery } from '@tanstack/react-query';
import { ChevronLeft, ChevronRight } from 'lucide-react';
import Link from 'next/link';
import { useRouter } from 'next/navigation';
import { api, type Outputs } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { useUrlState } from '@/components/api/use-url-state';
import { StoredDiff } from '@/components/diff/diff-view';
import { StoredSource } from '@/components/diff/source-view';
import { PairJudgement } from '@/components/judgement/panels';
import { useKeys } from '@/components/shell/use-keys';
import { TranscriptOverlays } from '@/components/transcript/overlays';
import { Transcript } from '@/components/transcript/transcript';
import { isDuo } from '@/components/turns/tree';
import { MarkBadge } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { formatCount } from '@/components/ui/format';
import { PageHeader } from '@/components/ui/page';
import { Empty, Loaded } from '@/components/ui/states';
import { TitleText } from '@/components/ui/title-text';
import { Tabs } from '@/components/ui/url-controls';
import { traitsOf } from '@/server/domain/answers';
import { AttemptCard } from './attempt-card';
import { PairedTests } from './paired-tests';
import { OUTCOME_MARKS, useComparedPlace } from './sides';
import { type PairedAttempt, usePairedAttempt } from './use-paired-attempt';

type Task = Outputs['compare']['task'];

function Neighbours({ place: { at, total, previous, next } }: { place: NonNullable<Task['place']> }) {
  const router = useRouter();
  const { params } = useComparedPlace();
  const tab = useUrlState().text('tab');
  const open = (task: string | undefined) => () => {
    if (task !== undefined) router.push(routes.comparedTask({ ...params, task, tab }));
  };
  useKeys({ '[': open(previous), ']': open(next) });
  return (
    <>
      <span className="mr-1 self-center text-muted tabular-nums">
        {formatCount(at + 1)} of {formatCount(total)}
      </span>
      <Button
        aria-label="Previous task"
        title="Previous task: ["
        disabled={!previous}
        onClick={open(previous)}
      >
        <ChevronLeft />
      </Button>
      <Button aria-label="Next task" title="Next task: ]" disabled={!next} onClick={open(next)}>
        <ChevronRight />
      </Button>
    </>
  );
}

function Work({ of: { side, attempt, turn, candidate }, tab }: { of: PairedAttempt; tab?: string }) {
  if (!turn || !attempt.data) return <Empty title="No turn has begun" />;
  const { answer, flags } = attempt.data;
  const { hasFiles, isOneFile } = traitsOf(attempt.data);
  if (tab === 'transcript' || !hasFiles) {
    return (
      <div className="card">
        <Transcript
          beside
          label={`Transcript of run ${side.toUpperCase()}`}
          turnId={turn.id}
          flags={flags}
          namesRoles={isDuo(turn)}
          dialogue={!hasFiles}
          live={false}
          streaming={{}}
        />
      </div>
    );
  }
  if (!candidate) return <Empty title={`There is no ${answer} for this turn`} />;
  return isOneFile ? <StoredSource hash={candidate.hash} /> : <StoredDiff hash={candidate.hash} />;
}

function Pair({ name, task }: { name: string; task: Task }) {
  const { params } = useComparedPlace();
  const tab = useUrlState().oneOf('tab', ['tests', 'transcript']);
  const [a, b] = [usePairedAttempt('a', task), usePairedAttempt('b', task)];
  const either = a.attempt.data ?? b.attempt.data;
  return (
    <>
      <PageHeader
        trail={[{ label: `Compare ${a.runId} and ${b.runId}`, href: routes.compare(params) }]}
        title={name}
        badges={task.paired && <MarkBadge mark={OUTCOME_MARKS[task.paired.outcome]} />}
        actions={task.place && <Neighbours place={task.place} />}
      >
        {either ? (
          <Link href={routes.task(either.task.datasetId, either.task.position)} className="link">
            <TitleText text={either.task.title || 'Open the task'} />
          </Link>
        ) : (
          '\u00a0'
        )}
      </PageHeader>
      <div className="grid grid-cols-2 gap-4">
        <AttemptCard of={a} />
        <AttemptCard of={b} />
      </div>
      {either && <PairJudgement runIds={[a.runId, b.runId]} dataset={either.task.datasetId} task={name} />}
      <Tabs
        current={tab}
        choices={
          !traitsOf(either).hasFiles
            ? [
                { value: undefined, label: 'Conversations' },
                { value: 'tests', label: 'Checks' },
              ]
            : [
                { value: undefined, label: traitsOf(either).isOneFile ? 'Code' : 'Diffs' },
                { value: 'tests', label: 'Tests' },
                { value: 'transcript', label: 'Transcripts' },
              ]
        }
      />
      {tab === 'tests' ? (
        <PairedTests a={a} b={b} />
      ) : (
        <div className="grid grid-cols-2 items-start gap-4">
          {[a, b].map((of) => (
            <div key={of.side} role="group" aria-label={`Work of run ${of.side.toUpperCase()}`}>
              {of.sample && !of.attempt.isPending && (
                <Loaded query={of.tree}>{() => <Work of={of} tab={tab} />}</Loaded>
              )}
            </div>
          ))}
        </div>
      )}
      <TranscriptOverlays />
    </>
  );
}

/** One task's attempts in two runs, side by side. */
export function PairScreen() {
  const name = useUrlState().text('task') ?? '';
  const task = useQuery(api.compare.task.queryOptions({ ...useComparedPlace().input, task: name }));
  return <Loaded query={task}>{(found) => <Pair name={name} task={found} />}</Loaded>;
}
