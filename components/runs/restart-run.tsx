import { useQuery } from '@tanstack/react-query';
import { Pause } from 'lucide-react';
import Link from 'next/link';
import { type ReactNode, useState } from 'react';
import { type Outputs, trpc } from '@/components/api/client';
import { Button } from '@/components/ui/button';
import { AMOUNT, SelectField, TextField } from '@/components/ui/field';
import { formatSpend } from '@/components/ui/format';
import { FormDialog, type Submitted } from '@/components/ui/form-dialog';
import { Notice } from '@/components/ui/states';
import { withoutCommands } from '@/server/domain/run';
import { listSome, plural } from '@/server/domain/words';

type Run = Outputs['runs']['get'];
type Options = Outputs['runs']['restartOptions'];
type Endpoint = Options['endpoints'][number];

/** Asked again whenever the run stops anew, since the answer follows its reason. */
function useRestartOptions({ id: runId, statusReason }: Run) {
  return useQuery({
    queryKey: ['restartOptions', runId, statusReason],
    queryFn: () => trpc.runs.restartOptions.query({ runId }),
  }).data;
}

function EndpointFields({ endpoint, options, at }: { endpoint: Endpoint; options: Options; at: number }) {
  const [provider, setProvider] = useState('');
  const { url, keyProvider, others } = endpoint;
  const moves = others.some((other) => other.name === provider && other.url !== url);
  const whose = options.endpoints.length > 1 ? ` for ${endpoint.roles.join(', ').replaceAll('_', ' ')}` : '';
  const saving = endpoint.replacesKey
    ? `It replaces the key of the provider “${keyProvider}”, for every run.`
    : `It is saved as the provider “${keyProvider}”.`;
  return (
    <>
      {others.length > 0 && (
        <SelectField
          name={`provider-${at}`}
          label={`Provider${whose}`}
          hint={moves ? 'The model stays the same, and the run records the change.' : undefined}
          value={provider}
          onChange={(event) => setProvider(event.target.value)}
        >
          <option value="">As before: {endpoint.provider ?? url}</option>
          {others.map(({ name, url: itsUrl, lacksPrice }) => (
            <option key={name} value={name} disabled={lacksPrice}>
              {name} ({lacksPrice ? 'the cap needs its price: see Settings, Prices' : itsUrl})
            </option>
          ))}
        </SelectField>
      )}
      {!provider && (
        <TextField
          name={`key-${at}`}
          type="password"
          label={`API key${whose}`}
          required={endpoint.keyIsMissing}
          placeholder={endpoint.needsKey ? undefined : 'Unchanged'}
          hint={`Sent only to ${url}. ${saving}`}
        />
      )}
    </>
  );
}

function CapField({ run, options: { unpriced, suggestedCap } }: { run: Run; options: Options }) {
  if (unpriced.length > 0) {
    return (
      <p className="text-muted">
        A spending cap needs the price of {listSome(unpriced)}. Add it under{' '}
        <Link href="/settings?tab=prices" className="link">
          Settings, Prices
        </Link>
        .
      </p>
    );
  }
  return (
    <TextField
      name="cap"
      label="Spending cap ($)"
      placeholder="None"
      hint={
        run.experimentId
          ? `For all arms of ${run.experimentId} together`
          : `For the whole run. Spent so far: ${formatSpend(run.spend)}`
      }
      {...AMOUNT}
      onInput={({ currentTarget: field }) => {
        const isTooLow = suggestedCap !== null && field.valueAsNumber <= (run.maxCost ?? 0);
        field.setCustomValidity(isTooLow ? 'The run has reached that cap. Give a higher one.' : '');
      }}
      defaultValue={suggestedCap ?? run.maxCost ?? ''}
    />
  );
}

const changesIn = (form: Submitted, { endpoints }: Options) => ({
  maxCost: form.has('cap') ? (form.number('cap') ?? null) : undefined,
  credentials: endpoints
    .map(({ roles }, at) => ({ roles, provider: form.text(`provider-${at}`), key: form.text(`key-${at}`) }))
    .filter(({ provider, key }) => provider ?? key),
});

export function RestartRun({ run, how, trigger }: { run: Run; how: 'resume' | 'retry'; trigger: ReactNode }) {
  const options = useRestartOptions(run);
  if (!options) return null;
  const words =
    how === 'resume'
      ? {
          title: 'Resume this run?',
          action: 'Resume run',
          description: `It goes on with ${plural(run.counts.pending, 'unfinished attempt')}. Verdicts so far are kept.`,
        }
      : {
          title: `Retry ${plural(run.counts.technical_failure, 'technical failure')}?`,
          action: 'Retry',
          description: 'Resolved and unresolved attempts are not run again.',
        };
  const endpoints = options.endpoints.map((endpoint, at) => (
    <EndpointFields key={at} endpoint={endpoint} options={options} at={at} />
  ));
  const cap = endpoints.length > 0 && <CapField key="cap" run={run} options={options} />;
  return (
    <FormDialog
      trigger={trigger}
      {...words}
      startsWork
      submit={(form, once) => trpc.runs[how].mutate({ runId: run.id, ...changesIn(form, options) }, once)}
    >
      {options.suggestedCap === null ? [...endpoints, cap] : [cap, ...endpoints]}
    </FormDialog>
  );
}

function resumeLabel(run: Run, { endpoints, suggestedCap }: Options): string {
  if (endpoints.some(({ needsKey }) => needsKey)) return 'Give a key and resume';
  if (suggestedCap !== null) return 'Raise the cap and resume';
  return run.statusReason?.startsWith('No worker has the Docker engine')
    ? 'Resume on another engine'
    : 'Resume';
}

/** Why a run is paused or waiting, beside what mends it. */
export function PauseNotice({ run, reason }: { run: Run; reason: string }) {
  const options = useRestartOptions(run);
  if (run.status !== 'paused') return <Notice tone="warn" title={reason} />;
  const action = options && (
    <RestartRun
      run={run}
      how="resume"
      trigger={<Button variant="primary">{resumeLabel(run, options)}</Button>}
    />
  );
  return (
    <Notice tone="warn" icon={Pause} title="This run is paused" action={action}>
      {withoutCommands(reason)}
    </Notice>
  );
}
