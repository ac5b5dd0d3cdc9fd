'use client';

import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { FlaskConical, Plus } from 'lucide-react';
import { useReadOnly } from '@/components/access/caller';
import { api, type Outputs } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { useUrlState } from '@/components/api/use-url-state';
import { STATUS_MARKS } from '@/components/runs/marks';
import { ProgressBar, progressOf } from '@/components/runs/score';
import { Badge, MarkIcon } from '@/components/ui/badge';
import { ButtonLink } from '@/components/ui/button';
import { formatCount, formatSpend } from '@/components/ui/format';
import { PageHeader } from '@/components/ui/page';
import { Empty, Loaded, NoMatches } from '@/components/ui/states';
import { RowLink, Table } from '@/components/ui/table';
import { Ago } from '@/components/ui/time';
import { Pager, SearchBox, Toolbar } from '@/components/ui/url-controls';
import { dollars } from '@/server/domain/pricing';
import { plural } from '@/server/domain/words';
import { refreshMs } from './result';

const COLUMNS = {
  Experiment: '',
  Arms: 'lg:w-[36%]',
  Progress: 'w-46',
  Cost: 'w-24 text-right',
  Started: 'w-28 text-right',
};

function Row({ experiment }: { experiment: Outputs['experiments']['list']['rows'][number] }) {
  const { id, dataset, armNames, baseline, status, stoppedEarly, counts, spend, maxCost } = experiment;
  const { done, total } = progressOf(counts);
  const mark = STATUS_MARKS[status];
  return (
    <tr>
      <td>
        <RowLink href={routes.experiment(id)}>{id}</RowLink>
        <div className="truncate text-xs text-muted">{dataset.name}</div>
      </td>
      <td>
        <div className="flex flex-wrap gap-1">
          {armNames.map((name) => (
            <Badge key={name} tone={name === baseline ? 'neutral' : 'accent'}>
              <span className="truncate">{name === baseline ? `${name} (baseline)` : name}</span>
            </Badge>
          ))}
        </div>
      </td>
      <td>
        <div className="mb-1.5 flex items-center gap-1.5 text-xs">
          <MarkIcon mark={mark} /> {status === 'finished' && stoppedEarly ? 'Stopped early' : mark.label}
          <span className="ml-auto text-muted tabular-nums">
            {done < total ? `${formatCount(done)}/${formatCount(total)}` : plural(total, 'attempt')}
          </span>
        </div>
        <ProgressBar run={{ counts, kind: 'run' }} />
      </td>
      <td className="text-right tabular-nums">
        {formatSpend(spend)}
        {maxCost !== null && <div className="text-xs text-muted">of {dollars(maxCost)}</div>}
      </td>
      <td className="text-right">
        <Ago date={experiment.createdAt} />
      </td>
    </tr>
  );
}

export function ExperimentsScreen() {
  const url = useUrlState();
  const list = useQuery(
    api.experiments.list.queryOptions(url.paging, {
      placeholderData: keepPreviousData,
      refetchInterval: ({ state }) => refreshMs(state.data?.rows ?? []),
    }),
  );
  const launch = !useReadOnly() && (
    <ButtonLink href={routes.newExperiment()}>
      <Plus /> New experiment
    </ButtonLink>
  );
  if (list.data?.total === 0 && !url.paging.search && !list.isPlaceholderData) {
    return (
      <>
        <PageHeader title="Experiments" />
        <Empty icon={FlaskConical} title="Which agent should you use?" action={launch}>
          An experiment gives the same tasks to several agents, models or prompts, under one spending cap. It
          says which is best, how sure that is, and what each costs.
        </Empty>
      </>
    );
  }
  return (
    <>
      <PageHeader title="Experiments" actions={launch}>
        Several agents, models or prompts on the same tasks, under one spending cap.
      </PageHeader>
      <Toolbar>
        <SearchBox label="Search experiments" />
      </Toolbar>
      <Loaded query={list}>
        {(page) =>
          page.total === 0 ? (
            <NoMatches noun="experiments" onClear={() => url.set({ q: null })} />
          ) : (
            <>
              <Table label="Experiments" columns={COLUMNS}>
                {page.rows.map((experiment) => (
                  <Row key={experiment.id} experiment={experiment} />
                ))}
              </Table>
              <Pager of={page} />
            </>
          )
        }
      </Loaded>
    </>
  );
}
