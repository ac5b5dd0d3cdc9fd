'use client';

import { useQuery } from '@tanstack/react-query';
import { Database } from 'lucide-react';
import Link from 'next/link';
import { useState } from 'react';
import { api } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { useUrlState } from '@/components/api/use-url-state';
import { ButtonLink } from '@/components/ui/button';
import { Select } from '@/components/ui/field';
import { PageHeader } from '@/components/ui/page';
import { Empty, Loaded } from '@/components/ui/states';
import { LaunchForm } from './launch-form';

/** The run that the address last named. The form drops it from the address once it is edited. */
function useStartingPoint() {
  const named = useUrlState().text('from');
  const [point, setPoint] = useState({ named, from: named, visit: 0 });
  if (named !== point.named)
    setPoint(named ? { named, from: named, visit: point.visit + 1 } : { ...point, named });
  return point;
}

export function LaunchScreen() {
  const { from, visit } = useStartingPoint();
  const dataset = useUrlState().text('dataset');
  const datasets = useQuery(api.datasets.choices.queryOptions());
  const options = useQuery(api.launch.options.queryOptions());
  const recent = useQuery(api.launch.recent.queryOptions()).data ?? [];
  const earlier = useQuery(
    api.launch.earlier.queryOptions({ runId: from ?? '' }, { enabled: Boolean(from) }),
  );
  const picker = recent.length > 0 && (
    <Select
      aria-label="Start from an earlier run"
      className="w-80 xl:w-96"
      value=""
      onChange={({ target }) =>
        history.pushState(null, '', `/launch?${new URLSearchParams({ from: target.value })}`)
      }
    >
      <option value="">Start from an earlier run…</option>
      {recent.map(({ id, title }) => (
        <option key={id} value={id}>
          {id} ({title})
        </option>
      ))}
    </Select>
  );
  return (
    <>
      <PageHeader title="New run" actions={picker}>
        Runs keep going after you close the browser. To try several agents or models at once,{' '}
        <Link href={routes.newExperiment({ dataset })} className="link">
          start an experiment
        </Link>
        .
      </PageHeader>
      <Loaded query={datasets}>
        {(choices) =>
          choices.length === 0 ? (
            <Empty
              icon={Database}
              title="A run needs a dataset"
              action={<ButtonLink href="/datasets">Import one</ButtonLink>}
            />
          ) : (
            <Loaded query={options}>
              {(loaded) =>
                from ? (
                  <Loaded query={earlier}>
                    {(run) => <LaunchForm key={visit} datasets={choices} options={loaded} earlier={run} />}
                  </Loaded>
                ) : (
                  <LaunchForm datasets={choices} options={loaded} />
                )
              }
            </Loaded>
          )
        }
      </Loaded>
    </>
  );
}
