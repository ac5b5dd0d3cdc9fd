'use client';

import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { ArrowLeftRight, GitCompareArrows, Unlink } from 'lucide-react';
import dynamic from 'next/dynamic';
import { api, failureIn } from '@/components/api/client';
import { useUrlState } from '@/components/api/use-url-state';
import { JudgementPanel } from '@/components/judgement/panels';
import { ScoreboardDetails } from '@/components/scoreboard/details';
import { Headline } from '@/components/scoreboard/headline';
import { useScoreboard } from '@/components/scoreboard/use-scoreboard';
import { Button } from '@/components/ui/button';
import { PageHeader } from '@/components/ui/page';
import { Empty, Loaded, Skeleton } from '@/components/ui/states';
import { Tabs } from '@/components/ui/url-controls';
import { Why } from '@/components/why/why';
import { Differences } from './differences';
import { FinalReport } from './final-report';
import { FourWay } from './four-way';
import { ImportEvidence } from './import-evidence';
import { LeftOut } from './left-out';
import { PairedTasks } from './paired-tasks';
import { Result } from './result';
import { RunPicker } from './run-picker';
import { SideCard } from './side-card';
import { type Compared, useComparedPlace } from './sides';

const REFRESH_MS = 3000;

const CompareCharts = dynamic(() => import('./compare-charts').then((loaded) => loaded.CompareCharts), {
  loading: () => <Skeleton />,
});

const hasCharts = ({ a, b }: Compared) =>
  (a.cost !== null && b.cost !== null) || [a, b].some(({ duo, by_turn }) => duo || by_turn.length > 1);

function Comparison({ of, query }: { of: Compared; query: UseQueryResult<Compared, { message: string }> }) {
  const { outcome } = useComparedPlace().input;
  const scoreboard = useScoreboard({ runId: of.a.id, beside: of.b.id }, of.isSettled);
  const tabs = [
    { value: undefined, label: 'Tasks', count: of.paired },
    { value: 'why', label: 'Why' },
    ...(scoreboard ? [{ value: 'scoreboard', label: 'Scoreboard' }] : []),
    ...(hasCharts(of) ? [{ value: 'charts', label: 'Charts' }] : []),
    { value: 'differences', label: 'Settings that differ', count: of.differences.length },
    { value: 'left-out', label: 'Not graded', count: of.leftOut.total },
  ];
  const tab = useUrlState().oneOf(
    'tab',
    tabs.flatMap(({ value }) => value ?? []),
  );
  return (
    <>
      <Result of={of} />
      <div className="grid grid-cols-3 gap-4">
        <SideCard side="a" of={of} />
        <SideCard side="b" of={of} />
        <FourWay of={of} current={outcome} />
      </div>
      <JudgementPanel runIds={[of.a.id, of.b.id]} />
      <Tabs current={tab} choices={tabs} />
      {/* A short list must not pull the page up from under the filter that made it. */}
      <div className="min-h-96 space-y-4">
        {!tab && <PairedTasks of={of} />}
        {tab === 'scoreboard' && scoreboard && (
          <>
            <ScoreboardDetails of={scoreboard} />
            <Headline of={scoreboard} />
          </>
        )}
        {tab === 'why' && <Why runIds={[of.a.id, of.b.id]} names={[`A · ${of.a.id}`, `B · ${of.b.id}`]} />}
        {tab === 'charts' && <CompareCharts query={query} />}
        {tab === 'differences' && <Differences of={of} />}
        {tab === 'left-out' && <LeftOut of={of} />}
      </div>
    </>
  );
}

export function CompareScreen() {
  const url = useUrlState();
  const { input } = useComparedPlace();
  const { a, b } = input;
  const isChosen = a !== '' && b !== '' && a !== b;
  const query = useQuery(
    api.compare.get.queryOptions(
      { ...input, page: url.paging.page },
      {
        enabled: isChosen,
        // Another pair's result must never stand under these names.
        placeholderData: (previous) => (previous?.a.id === a && previous.b.id === b ? previous : undefined),
        refetchInterval: ({ state }) => state.data?.isSettled === false && REFRESH_MS,
      },
    ),
  );
  const choose = (runs: { a?: string; b?: string }) => url.set({ ...runs, show: null }, 'pushState');
  const refusal = failureIn(query.error);
  return (
    <>
      <PageHeader
        title="Compare"
        actions={
          <>
            <ImportEvidence onImported={(id) => choose(a ? { b: id } : { a: id })} />
            {isChosen && query.data && <FinalReport key={`${a} ${b}`} of={query.data} />}
          </>
        }
      />
      <div className="grid grid-cols-[minmax(0,1fr)_auto_minmax(0,1fr)] items-center gap-2">
        <RunPicker side="a" value={a} other={b} onChoose={(id) => choose({ a: id })} />
        <Button
          variant="quiet"
          aria-label="Swap A and B"
          title="Swap A and B"
          onClick={() => choose({ a: b, b: a })}
        >
          <ArrowLeftRight />
        </Button>
        <RunPicker side="b" value={b} other={a} onChoose={(id) => choose({ b: id })} />
      </div>
      {!isChosen ? (
        <Empty icon={GitCompareArrows} title="Is B better than A?">
          Choose two different runs that share tasks. They are compared task by task, and the answer says how
          sure it is.
        </Empty>
      ) : refusal?.code === 'not_comparable' ? (
        <Empty icon={Unlink} title="These runs cannot be compared">
          {refusal.message}
        </Empty>
      ) : (
        <Loaded query={query}>{(of) => <Comparison of={of} query={query} />}</Loaded>
      )}
    </>
  );
}
