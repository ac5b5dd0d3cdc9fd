import type { UseQueryResult } from '@tanstack/react-query';
import { LoaderCircle } from 'lucide-react';
import type { Outputs } from '@/components/api/client';
import { LeftOutTasks } from '@/components/runs/left-out';
import { RunLabels } from '@/components/runs/marks';
import { CheckList } from '@/components/ui/check-list';
import { CopyButton } from '@/components/ui/copy';
import { formatDollars, formatRoughly } from '@/components/ui/format';
import { Panel } from '@/components/ui/page';
import { plural } from '@/server/domain/words';
import type { commandOf } from './form';

type Plan = Outputs['launch']['plan'];

/** A form's fields, with its plan beside them where there is room. */
export const FORM_COLUMNS =
  'grid grid-cols-1 items-start gap-4 lg:grid-cols-[minmax(0,1fr)_20rem] xl:grid-cols-[minmax(0,1fr)_24rem]';
export const PLAN_COLUMN = 'space-y-4 lg:sticky lg:top-17 lg:max-h-[calc(100vh-5rem)] lg:overflow-y-auto';

function Estimate({
  estimate,
  usesModel,
  cap,
}: {
  estimate: Plan['estimate'];
  usesModel: boolean;
  cap?: number;
}) {
  if (!estimate) return <p className="text-muted">No earlier run to estimate from.</p>;
  const { ms, cost, basis } = estimate;
  return (
    <div>
      <p className="font-medium">
        About {formatRoughly(ms)}
        {usesModel && (cost === null ? ', at an unknown cost' : ` and ${formatDollars(cost)}`)}
        {cost !== null && cap !== undefined && cost > cap && (
          <span className="text-warn">, over the cap</span>
        )}
      </p>
      <p className="text-xs text-muted">
        From {plural(basis.attempts, 'attempt')} in {plural(basis.runs, 'earlier run')} on{' '}
        {basis.sameDataset ? 'this dataset' : 'other datasets'}
      </p>
    </div>
  );
}

interface Props {
  plan: Plan;
  datasetName: string;
  usesModel: boolean;
  cap?: number;
  preflight: UseQueryResult<Outputs['launch']['preflight'], { message: string }>;
}

export const Preflight = ({ preflight }: Pick<Props, 'preflight'>) => (
  <div className="border-t pt-3">
    {preflight.data ? (
      <div aria-busy={preflight.isPlaceholderData}>
        <CheckList label="Preflight" checks={preflight.data} />
      </div>
    ) : (
      <p className="flex min-h-16 items-center gap-2 text-muted">
        {!preflight.error && <LoaderCircle className="animate-spin" />}
        {preflight.error?.message ?? 'Checking the engine, images and disk'}
      </p>
    )}
  </div>
);

export function PlanSummary({ plan, datasetName, preflight, ...money }: Props) {
  return (
    <>
      <div role="status" className="text-muted wrap-anywhere">
        <p className="flex flex-wrap items-center gap-x-2 text-xl font-semibold text-ink">
          {plural(plan.attemptCount, 'attempt')} <RunLabels labels={plan.labels} />
        </p>
        {plan.title}, on {plural(plan.taskCount, 'task')} of {datasetName}
      </div>
      <LeftOutTasks groups={plan.leftOut} />
      <Estimate estimate={plan.estimate} {...money} />
      <Preflight preflight={preflight} />
    </>
  );
}

export function CommandPanel({ command: { parts, input, text } }: { command: ReturnType<typeof commandOf> }) {
  return (
    <Panel title="From a terminal" aside={<CopyButton text={text} label="Copy the command" />}>
      <code className="block text-xs/5 whitespace-pre-wrap wrap-anywhere">
        {parts.map((part, i) => (
          <span key={i} className="inline-block">
            {part}{' '}
          </span>
        ))}
        {input && `\n${input}`}
      </code>
    </Panel>
  );
}
