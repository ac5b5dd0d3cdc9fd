import { keepPreviousData, useIsMutating, useQuery } from '@tanstack/react-query';
import clsx from 'clsx';
import { Plus } from 'lucide-react';
import { useState } from 'react';
import { api, type Inputs, type Outputs, trpc } from '@/components/api/client';
import { useSettled } from '@/components/api/use-settled';
import { formOf } from '@/components/launch/earlier-run';
import type { Form } from '@/components/launch/fields';
import { useDatasetTraits } from '@/components/launch/readiness';
import { TYPING_PAUSE_MS } from '@/components/launch/use-form';
import { Button } from '@/components/ui/button';
import { FormDialog } from '@/components/ui/form-dialog';
import { plural } from '@/server/domain/words';
import { ArmFields } from './arm-fields';
import { CapField } from './cap-field';
import { type ArmDraft, armRequest, namesOf } from './draft';
import type { Experiment } from './result';

interface Props {
  experiment: Experiment;
  options: Outputs['launch']['options'];
  baseline: Form;
}

function Estimate(input: Inputs['experiments']['previewArm']) {
  const { data, error } = useQuery(
    api.experiments.previewArm.queryOptions(input, { placeholderData: keepPreviousData }),
  );
  return (
    <p role="status" className={clsx('sm:pt-6', error ? 'text-warn' : 'text-muted')}>
      {error?.message ?? data?.cost.sentence ?? 'Planning…'}
    </p>
  );
}

function AddArmDialog({ experiment, options, baseline }: Props) {
  const { id, dataset, result } = experiment;
  const traits = useDatasetTraits(dataset.id, options);
  const [arm, setArm] = useState<ArmDraft>({ key: 0, form: baseline, uploads: {} });
  const form = traits.inEffect(arm.form);
  const [name = ''] = namesOf(
    [form],
    result.arms.map((other) => other.name),
  );
  const [settled, settledName] = [useSettled(arm, TYPING_PAUSE_MS), useSettled(name, TYPING_PAUSE_MS)];
  return (
    <FormDialog
      trigger={
        <Button>
          <Plus /> Add an arm
        </Button>
      }
      title="Add an arm"
      description={`It starts as a copy of the baseline, and catches up on the same ${plural(result.grid.length, 'task')}. The other arms are not run again.`}
      action="Launch arm"
      wide
      startsWork
      disabled={useIsMutating() > 0}
      submit={(fields, once) =>
        trpc.experiments.addArm.mutate(
          { id, arm: armRequest(name, form, arm, traits), maxCost: fields.number('cap') },
          once,
        )
      }
    >
      <ArmFields arm={arm} suggestion={name} traits={traits} onChange={setArm} />
      <div className="grid items-start gap-4 border-t pt-4 sm:grid-cols-[18rem_1fr]">
        <CapField experiment={experiment} required={experiment.maxCost !== null} />
        <Estimate id={id} arm={armRequest(settledName, traits.inEffect(settled.form), settled, traits)} />
      </div>
    </FormDialog>
  );
}

export function AddArm({ experiment }: { experiment: Experiment }) {
  const { arms } = experiment.result;
  const runId = arms.find((arm) => arm.is_baseline)?.run_id ?? '';
  const options = useQuery(api.launch.options.queryOptions()).data;
  const earlier = useQuery(api.launch.earlier.queryOptions({ runId })).data;
  if (!options || !earlier) return null;
  const baseline = { ...formOf(earlier, options.defaults), title: '' };
  return <AddArmDialog key={arms.length} experiment={experiment} options={options} baseline={baseline} />;
}
