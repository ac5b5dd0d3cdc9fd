'use client';

import { useQuery } from '@tanstack/react-query';
import { Archive } from 'lucide-react';
import Link from 'next/link';
import { RunCharts } from '@/components/analysis/run-charts';
import { useEarlyCharts } from '@/components/analysis/use-early-charts';
import { api, type Outputs } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { useUrlState } from '@/components/api/use-url-state';
import { JudgementPanel } from '@/components/judgement/panels';
import { ItsExperiment } from '@/components/experiments/its-experiment';
import { RejudgedNotice } from '@/components/rejudge/rejudged-notice';
import { hasDetails, ScoreboardDetails } from '@/components/scoreboard/details';
import { Headline } from '@/components/scoreboard/headline';
import { useScoreboard } from '@/components/scoreboard/use-scoreboard';
import { Badge, MarkBadge } from '@/components/ui/badge';
import { ButtonLink } from '@/components/ui/button';
import { PageHeader } from '@/components/ui/page';
import { Loaded } from '@/components/ui/states';
import { Tabs } from '@/components/ui/url-controls';
import { Why } from '@/components/why/why';
import { isOver } from '@/server/domain/run';
import { PREVIEW_CELLS } from './attempt-grid';
import { LeftOutTasks } from './left-out';
import { STATUS_MARKS } from './marks';
import { PauseNotice } from './restart-run';
import { RunActions } from './run-actions';
import { RunAttempts } from './run-attempts';
import { RunConfiguration } from './run-configuration';
import { RunSummary } from './run-summary';
import { progressOf } from './score';

function Run({ run }: { run: Outputs['runs']['get'] }) {
  const hasGrid = run.kind !== 'validation' && progressOf(run.counts).total > PREVIEW_CELLS;
  const scoreboard = useScoreboard({ runId: run.id }, isOver(run.status));
  const tabs = [
    { value: undefined, label: 'Attempts' },
    ...(scoreboard && hasDetails(scoreboard) ? [{ value: 'scoreboard', label: 'Scoreboard' }] : []),
    ...(hasGrid ? [{ value: 'grid', label: 'Grid' }] : []),
    ...(run.kind === 'validation'
      ? []
      : [
          { value: 'why', label: 'Why' },
          { value: 'charts', label: 'Charts' },
        ]),
    { value: 'configuration', label: 'Configuration' },
  ];
  const tab = useUrlState().oneOf(
    'tab',
    tabs.flatMap(({ value }) => value ?? []),
  );
  return (
    <>
      <PageHeader
        trail={[{ label: 'Runs', href: '/' }]}
        title={run.id}
        badges={
          <>
            <span role="status" aria-label="Run status" className="flex">
              <MarkBadge mark={STATUS_MARKS[run.status]} />
            </span>
            {run.archivedAt && (
              <Badge>
                <Archive /> Archived
              </Badge>
            )}
          </>
        }
        actions={<RunActions run={run} />}
      >
        {run.title} on{' '}
        <Link href={routes.dataset(run.dataset.id)} className="link">
          {run.dataset.name}
        </Link>
        <ItsExperiment runId={run.id} />
      </PageHeader>
      {run.statusReason && <PauseNotice run={run} reason={run.statusReason} />}
      <RunSummary run={run} />
      {scoreboard && <Headline of={scoreboard} />}
      <RejudgedNotice runId={run.id} />
      <JudgementPanel runIds={[run.id]} />
      <LeftOutTasks
        groups={run.leftOut}
        heldActions={
          <>
            <ButtonLink href={routes.review(run.dataset.id)}>Review them</ButtonLink>
            <ButtonLink href={routes.launch({ from: run.id, 'include-held': 'yes' })}>
              Run again with them
            </ButtonLink>
          </>
        }
      />
      <Tabs current={tab} choices={tabs} />
      {tab === 'configuration' ? (
        <RunConfiguration run={run} />
      ) : tab === 'scoreboard' && scoreboard ? (
        <ScoreboardDetails of={scoreboard} />
      ) : tab === 'why' ? (
        <Why runIds={[run.id]} />
      ) : tab === 'charts' ? (
        <RunCharts run={run} />
      ) : (
        <RunAttempts run={run} gridOnly={tab === 'grid'} />
      )}
    </>
  );
}

export function RunScreen({ runId }: { runId: string }) {
  useEarlyCharts(runId);
  return <Loaded query={useQuery(api.runs.get.queryOptions({ runId }))}>{(run) => <Run run={run} />}</Loaded>;
}
