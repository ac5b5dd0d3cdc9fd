import type { Outputs } from '@/components/api/client';
import { useReview } from '@/components/review/review-links';
import { CheckField, SelectField, TextField, WHOLE } from '@/components/ui/field';
import { formatCount, sentenceCase } from '@/components/ui/format';
import { Panel } from '@/components/ui/page';
import { plural } from '@/server/domain/words';
import { LABEL } from './fields';
import type { FormControl } from './use-form';

interface Props {
  datasets: Outputs['datasets']['choices'];
  labels: Outputs['launch']['dataset']['labels'];
  usesModel: boolean;
  control: FormControl;
}

export function TasksPanel({ datasets, labels, usesModel, control }: Props) {
  const { form, set, bind, bindSwitch, defaults } = control;
  const held = useReview(datasets.find(({ id }) => id === form.dataset)?.id).data?.held ?? 0;
  const filters = Object.keys(form).filter((key) => key.startsWith(LABEL));
  // A filter from a link or an earlier run stays in sight even if this dataset does not offer it.
  const unoffered = filters
    .filter((key) => form[key] && !labels.some(({ name }) => LABEL + name === key))
    .map((key) => ({ name: key.slice(LABEL.length), values: [] }));
  const choose = (dataset: string) =>
    set({ dataset, ...Object.fromEntries(filters.map((key) => [key, ''])) });
  return (
    <Panel title="Tasks">
      <div className="mb-3 grid grid-cols-2 gap-4 sm:grid-cols-4">
        <div className="col-span-2">
          <SelectField label="Dataset" value={form.dataset} onChange={({ target }) => choose(target.value)}>
            {!datasets.some(({ id }) => id === form.dataset) && <option>{form.dataset}</option>}
            {datasets.map(({ id, name, taskCount }) => (
              <option key={id} value={id}>
                {name} ({plural(taskCount, 'task')})
              </option>
            ))}
          </SelectField>
        </div>
        <TextField label="Positions" placeholder="All, or 1,3,7-10" {...bind('indices')} />
        <TextField
          label="Samples"
          {...WHOLE}
          {...bind('samples')}
          {...(form.solver === 'replay'
            ? { disabled: true, value: '', placeholder: 'From file' }
            : { placeholder: String((usesModel && defaults.samples) || 1) })}
        />
        {[...labels, ...unoffered].map(({ name, values }) => {
          const chosen = bind(LABEL + name);
          return (
            <SelectField key={name} label={sentenceCase(name)} {...chosen}>
              <option value="">Any</option>
              {chosen.value && !values.some(({ value }) => value === chosen.value) && (
                <option>{chosen.value}</option>
              )}
              {values.map(({ value, tasks }) => (
                <option key={value} value={value}>
                  {value} ({formatCount(tasks)})
                </option>
              ))}
            </SelectField>
          );
        })}
      </div>
      <CheckField
        label="Leave out broken and flaky tasks"
        hint="As found by the last validation. The run lists what it left out."
        {...bindSwitch('skip-broken')}
      />
      {(held > 0 || form['include-held']) && (
        <div className="mt-3">
          <CheckField
            label="Include held tasks"
            hint={`This dataset has ${plural(held, 'task')} that may be unfair to any solver.`}
            {...bindSwitch('include-held')}
          />
        </div>
      )}
    </Panel>
  );
}
