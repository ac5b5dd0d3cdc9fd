import { keepPreviousData, useIsMutating, useMutation, useQuery } from '@tanstack/react-query';
import { Play } from 'lucide-react';
import { useRouter } from 'next/navigation';
import { api, type Outputs } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { ignoreEnterInFields, useRequestKey } from '@/components/api/start-once';
import { useSettled } from '@/components/api/use-settled';
import type { Form } from '@/components/launch/fields';
import { FoldedLimits } from '@/components/launch/limits-panel';
import { FORM_COLUMNS, PLAN_COLUMN, Preflight } from '@/components/launch/plan';
import { type DatasetTraits, useDatasetTraits, whatIsMissing } from '@/components/launch/readiness';
import { TasksPanel } from '@/components/launch/tasks-panel';
import { controlOf, type FormControl, TYPING_PAUSE_MS } from '@/components/launch/use-form';
import { Button } from '@/components/ui/button';
import { AMOUNT, CheckField, TextField, WHOLE } from '@/components/ui/field';
import { Panel } from '@/components/ui/page';
import { ErrorNotice } from '@/components/ui/states';
import { ArmsPanel } from './arms-panel';
import { type Draft, experimentRequest, namesOf, wholeForm } from './draft';
import { ExperimentPlan } from './experiment-plan';
import { useDraft } from './use-draft';

function whatDraftLacks({ shared, arms }: Draft, traits: DatasetTraits): string | null {
  const forms = arms.map((arm) => wholeForm(shared, arm, traits));
  const names = namesOf(forms);
  for (const [i, form] of forms.entries()) {
    const lack = whatIsMissing(form, traits.options, Boolean(arms[i]?.uploads.predictions));
    if (lack) return arms.length > 1 ? `${names[i]}: ${lack}` : lack;
  }
  return arms.length < 2 ? 'Add a second arm to see the plan.' : null;
}

function BudgetPanel({ options, control }: { options: Props['options']; control: FormControl }) {
  const { bind, bindSwitch } = control;
  return (
    <Panel title="Budget and limits">
      <div className="space-y-3">
        <div className="grid gap-4 sm:grid-cols-3">
          <TextField
            label="Spending cap ($)"
            placeholder="None"
            hint="For all arms together"
            {...AMOUNT}
            {...bind('max-cost')}
          />
          <TextField
            label="Attempts at once"
            hint="In each arm"
            placeholder="Automatic"
            {...WHOLE}
            {...bind('workers')}
          />
          <TextField label="Experiment id" placeholder="Generated" {...bind('id')} />
        </div>
        <CheckField
          label="Stop when the answer is known"
          hint="Drops an arm once another is shown to be better, and ends when one is left. A large gap then costs much less, and a small one takes more tasks to show."
          {...bindSwitch('stop-early')}
        />
        <FoldedLimits options={options} usesModel control={control} />
      </div>
    </Panel>
  );
}

interface Props {
  draftName: string;
  /** For when no draft of that name is kept. */
  fresh: Draft;
  datasets: Outputs['datasets']['choices'];
  options: Outputs['launch']['options'];
}

export function ExperimentForm({ draftName, fresh, datasets, options }: Props) {
  const router = useRouter();
  const { draft, setDraft, forget } = useDraft(draftName, fresh);
  const settled = useSettled(draft, TYPING_PAUSE_MS);
  const launch = useMutation(
    api.experiments.launch.mutationOptions({
      trpc: useRequestKey(),
      onSuccess({ id }) {
        forget();
        router.push(routes.experiment(id));
      },
    }),
  );
  const launching = launch.isPending || launch.isSuccess;
  const isUploading = useIsMutating() > 0;

  const dataset = datasets.find(({ id }) => id === draft.shared.dataset);
  const traits = useDatasetTraits(dataset?.id, options);
  const set = (changes: Form) =>
    setDraft((before) => ({ ...before, shared: { ...before.shared, ...changes } }));
  const control = { ...controlOf(draft.shared, set), defaults: traits.defaults };

  const missing = whatDraftLacks(draft, traits) ?? whatDraftLacks(settled, traits);
  const request = experimentRequest(settled, traits);
  const asking = {
    enabled: !missing && !launching,
    placeholderData: keepPreviousData,
    staleTime: Infinity,
    gcTime: 0,
  };
  const plan = useQuery(api.experiments.preview.queryOptions(request, asking));
  const isPlanned = plan.isSuccess && !plan.isPlaceholderData;
  const preflight = useQuery(
    api.experiments.preflight.queryOptions(request, { ...asking, enabled: asking.enabled && isPlanned }),
  );
  const error = missing ? null : (plan.error ?? launch.error);
  return (
    <form
      className={FORM_COLUMNS}
      onChange={() => launch.isError && launch.reset()}
      onKeyDown={ignoreEnterInFields}
      onSubmit={(event) => {
        event.preventDefault();
        launch.mutate(experimentRequest(draft, traits));
      }}
    >
      <div className="space-y-4">
        <TasksPanel datasets={datasets} labels={traits.labels} usesModel control={control} />
        <ArmsPanel draft={draft} setDraft={setDraft} traits={traits} />
        <BudgetPanel options={options} control={control} />
      </div>
      <div className={PLAN_COLUMN}>
        <Panel title="Plan">
          <div className="space-y-3">
            {plan.data && !missing ? (
              <>
                <ExperimentPlan plan={plan.data} datasetName={dataset?.name ?? ''} cap={request.maxCost} />
                <Preflight preflight={preflight} />
              </>
            ) : (
              !error && (
                <p role="status" className="min-h-12 text-muted wrap-anywhere">
                  {missing ?? 'Planning…'}
                </p>
              )
            )}
            {error && <ErrorNotice title="This experiment cannot be launched" error={error} />}
            <Button
              type="submit"
              variant="primary"
              className="w-full"
              busy={launching}
              disabled={Boolean(missing) || !isPlanned || isUploading}
            >
              {!launching && <Play />} Launch experiment
            </Button>
          </div>
        </Panel>
        <Button
          variant="quiet"
          className="w-full"
          disabled={launching}
          onClick={() => confirm('Discard this draft?') && setDraft(fresh)}
        >
          Start over
        </Button>
      </div>
    </form>
  );
}
