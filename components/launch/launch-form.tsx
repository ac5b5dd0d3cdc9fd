import { keepPreviousData, useMutation, useQuery } from '@tanstack/react-query';
import { History, Play } from 'lucide-react';
import { useRouter } from 'next/navigation';
import { api, type Outputs } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { ignoreEnterInFields, useRequestKey } from '@/components/api/start-once';
import { useUpload } from '@/components/api/use-upload';
import { Button } from '@/components/ui/button';
import { Panel } from '@/components/ui/page';
import { ErrorNotice, Notice } from '@/components/ui/states';
import { formOf, unsavedEndpoints } from './earlier-run';
import { type Form, isAgent } from './fields';
import { commandOf, requestOf } from './form';
import { InputsFields } from './inputs-fields';
import { LimitsPanel } from './limits-panel';
import { ModelsPanel } from './models-panel';
import { CommandPanel, FORM_COLUMNS, PLAN_COLUMN, PlanSummary } from './plan';
import { useDatasetTraits, whatIsMissing } from './readiness';
import { SolverFields } from './solver-fields';
import { TasksPanel } from './tasks-panel';
import { useForm } from './use-form';

interface Props {
  datasets: Outputs['datasets']['choices'];
  options: Outputs['launch']['options'];
  earlier?: Outputs['launch']['earlier'];
}

export function LaunchForm({ datasets, options: everything, earlier }: Props) {
  const router = useRouter();
  const [upload, files, mcp] = [useUpload(), useUpload(), useUpload()];
  const uploaded = { predictions: upload.data, files: files.data, mcp: mcp.data };
  const launch = useMutation(
    api.runs.launch.mutationOptions({
      trpc: useRequestKey(),
      onSuccess: ({ runId }) => router.push(routes.run(runId)),
    }),
  );
  const launching = launch.isPending || launch.isSuccess;
  const typed = useForm(
    earlier ? formOf(earlier, everything.defaults) : { dataset: datasets[0]?.id, solver: 'agent' },
    launching,
  );

  const dataset = datasets.find(({ id }) => id === typed.form.dataset);
  const { labels, defaults, options, inEffect, usesModel } = useDatasetTraits(dataset?.id, everything);
  const { solvers } = options;
  const [form, settled] = [inEffect(typed.form), inEffect(typed.settled)];
  const control = { ...typed, form, defaults };
  const request = (of: Form) => requestOf(of, usesModel(of), uploaded);

  const missing =
    whatIsMissing(form, options, upload.isSuccess) ?? whatIsMissing(settled, options, upload.isSuccess);
  const asking = {
    enabled: !missing && !launching,
    placeholderData: keepPreviousData,
    staleTime: Infinity,
    gcTime: 0,
  };
  const plan = useQuery(api.launch.plan.queryOptions(request(settled), asking));
  const preflight = useQuery(
    api.launch.preflight.queryOptions(request(settled), {
      ...asking,
      enabled: asking.enabled && plan.isSuccess && !plan.isPlaceholderData,
    }),
  );
  const error = missing ? null : (plan.error ?? launch.error);
  const datasetName = dataset?.name ?? form.dataset ?? '';
  const unsaved = earlier ? unsavedEndpoints(earlier.config, options.endpoint?.baseUrl) : [];
  return (
    <form
      className={FORM_COLUMNS}
      onChange={() => launch.isError && launch.reset()}
      onKeyDown={ignoreEnterInFields}
      onSubmit={(event) => {
        event.preventDefault();
        launch.mutate(request(form));
      }}
    >
      <div className="space-y-4">
        {earlier && (
          <Notice
            tone={unsaved.length > 0 ? 'warn' : 'accent'}
            icon={History}
            title={`Started from the settings of ${earlier.id}`}
          >
            {unsaved.length > 0 &&
              `That run called ${unsaved.join(' and ')}. To use the same server, add it as a provider.`}
          </Notice>
        )}
        <TasksPanel datasets={datasets} labels={labels} usesModel={usesModel(form)} control={control} />
        <Panel title="Solver">
          <SolverFields solvers={solvers} presets={options.presets} control={control} upload={upload}>
            {isAgent(form, usesModel(form)) && (
              <InputsFields
                control={control}
                uploads={{ files, mcp }}
                planned={plan.isPlaceholderData ? undefined : plan.data?.inputs}
              />
            )}
          </SolverFields>
        </Panel>
        {usesModel(form) && <ModelsPanel options={options} control={control} />}
        <LimitsPanel options={options} usesModel={usesModel(form)} control={control} />
      </div>
      <div className={PLAN_COLUMN}>
        <Panel title="Plan">
          <div className="space-y-3">
            {plan.data && !missing ? (
              <PlanSummary
                plan={plan.data}
                datasetName={datasetName}
                usesModel={usesModel(form)}
                cap={request(form).maxCost}
                preflight={preflight}
              />
            ) : (
              !error && (
                <p role="status" className="min-h-12 text-muted">
                  {missing ?? 'Planning…'}
                </p>
              )
            )}
            {error && <ErrorNotice title="This run cannot be launched" error={error} />}
            <Button
              type="submit"
              variant="primary"
              className="w-full"
              busy={launching}
              disabled={Boolean(missing) || plan.isError || files.isPending || mcp.isPending}
            >
              {!launching && <Play />} Launch run
            </Button>
          </div>
        </Panel>
        <CommandPanel command={commandOf(form, usesModel(form), datasetName, uploaded)} />
      </div>
    </form>
  );
}
