'use client';

import { useQuery } from '@tanstack/react-query';
import { Database } from 'lucide-react';
import { api, type Outputs, trpc } from '@/components/api/client';
import { useUrlState } from '@/components/api/use-url-state';
import { formOf } from '@/components/launch/earlier-run';
import { ButtonLink } from '@/components/ui/button';
import { PageHeader } from '@/components/ui/page';
import { Empty, Loaded } from '@/components/ui/states';
import { type Draft, draftOf, newDraft } from './draft';
import { ExperimentForm } from './experiment-form';

interface Choices {
  datasets: Outputs['datasets']['choices'];
  options: Outputs['launch']['options'];
}

async function draftLike(id: string, { defaults }: Choices['options']): Promise<Draft> {
  const { result, maxCost, stopEarly } = await trpc.experiments.get.query({ id });
  const arms = result.arms.map(async ({ name, run_id: runId }) => ({
    name,
    form: formOf(await trpc.launch.earlier.query({ runId }), defaults),
  }));
  const settings = { 'max-cost': maxCost?.toString(), 'stop-early': stopEarly ? 'yes' : '' };
  return draftOf(await Promise.all(arms), result.baseline, settings);
}

function FormLike({ id, ...choices }: Choices & { id: string }) {
  const earlier = useQuery({ queryKey: ['draftLike', id], queryFn: () => draftLike(id, choices.options) });
  return (
    <Loaded query={earlier}>
      {(draft) => <ExperimentForm key={id} draftName={`like ${id}`} fresh={draft} {...choices} />}
    </Loaded>
  );
}

function BlankForm(choices: Choices) {
  const dataset = useUrlState().text('dataset');
  const fresh = newDraft(dataset ?? choices.datasets[0]?.id);
  return <ExperimentForm key={dataset} draftName={`new ${dataset ?? ''}`} fresh={fresh} {...choices} />;
}

export function NewExperimentScreen() {
  const from = useUrlState().text('from');
  const datasets = useQuery(api.datasets.choices.queryOptions());
  const options = useQuery(api.launch.options.queryOptions());
  return (
    <>
      <PageHeader trail={[{ label: 'Experiments', href: '/experiments' }]} title="New experiment">
        {from
          ? `Started from the settings of ${from}.`
          : 'Several agents, models or prompts go through the same tasks together, under one spending cap.'}
      </PageHeader>
      <Loaded query={datasets}>
        {(choices) =>
          choices.length === 0 ? (
            <Empty
              icon={Database}
              title="An experiment needs a dataset"
              action={<ButtonLink href="/datasets">Import one</ButtonLink>}
            />
          ) : (
            <Loaded query={options}>
              {(loaded) =>
                from ? (
                  <FormLike id={from} datasets={choices} options={loaded} />
                ) : (
                  <BlankForm datasets={choices} options={loaded} />
                )
              }
            </Loaded>
          )
        }
      </Loaded>
    </>
  );
}
