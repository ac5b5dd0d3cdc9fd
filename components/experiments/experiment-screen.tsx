'use client';

import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import dynamic from 'next/dynamic';
import Link from 'next/link';
import { api } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { useUrlState } from '@/components/api/use-url-state';
import { JudgementPanel } from '@/components/judgement/panels';
import { LeftOutTasks } from '@/components/runs/left-out';
import { STATUS_MARKS } from '@/components/runs/marks';
import { MarkBadge } from '@/components/ui/badge';
import { PageHeader } from '@/components/ui/page';
import { Loaded, Skeleton } from '@/components/ui/states';
import { Tabs } from '@/components/ui/url-controls';
import { Why } from '@/components/why/why';
import { plural } from '@/server/domain/words';
import { ArmsTable } from './arms-table';
import { ExperimentActions } from './experiment-actions';
import { FailureNotice, PauseNotice, Warnings } from './notices';
import { type Experiment, refreshMs } from './result';
import { Summary } from './summary';
import { TaskGrid } from './task-grid';

const ExperimentCharts = dynamic(() => import('./charts').then((loaded) => loaded.ExperimentCharts), {
  loading: () => <Skeleton />,
});

const TABS = [
  { value: undefined, label: 'Results' },
  { value: 'why', label: 'Why' },
];

interface Props {
  experiment: Experiment;
  query: UseQueryResult<Experiment, { message: string }>;
}

function Page({ experiment, query }: Props) {
  const { id, dataset, status, result, runIds, armNames, stopEarly } = experiment;
  const tab = useUrlState().oneOf('tab', ['why']);
  return (
    <>
      <PageHeader
        trail={[{ label: 'Experiments', href: '/experiments' }]}
        title={id}
        badges={
          <span role="status" aria-label="Experiment status" className="flex">
            <MarkBadge mark={STATUS_MARKS[status]} />
          </span>
        }
        actions={<ExperimentActions experiment={experiment} />}
      >
        {plural(runIds.length, 'arm')} on {plural(result.grid.length, 'task')} of{' '}
        <Link href={routes.dataset(dataset.id)} className="link">
          {dataset.name}
        </Link>
        {stopEarly && ', until the answer is known'}
      </PageHeader>
      <Summary experiment={experiment} />
      <PauseNotice experiment={experiment} />
      <FailureNotice experiment={experiment} />
      <Tabs current={tab} choices={TABS} resets={{ q: null, show: null }} />
      {tab === 'why' ? (
        <Why runIds={runIds} names={armNames} />
      ) : (
        <>
          <ArmsTable result={result} />
          <Warnings result={result} />
          <ExperimentCharts query={query} />
          <TaskGrid result={result} datasetId={dataset.id} />
          <JudgementPanel runIds={runIds} />
          <LeftOutTasks groups={experiment.arms[0]?.run.leftOut ?? []} />
        </>
      )}
    </>
  );
}

export function ExperimentScreen({ id }: { id: string }) {
  const query = useQuery(
    api.experiments.get.queryOptions(
      { id },
      { refetchInterval: ({ state: { data } }) => refreshMs(data ? [data] : []) },
    ),
  );
  return <Loaded query={query}>{(experiment) => <Page experiment={experiment} query={query} />}</Loaded>;
}
