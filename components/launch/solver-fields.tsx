import { type ReactNode, useId } from 'react';
import type { Outputs } from '@/components/api/client';
import type { UploadControl } from '@/components/api/use-upload';
import { SelectField, TextField } from '@/components/ui/field';
import { UploadField } from '@/components/ui/upload-field';
import type { FormControl } from './use-form';

type Options = Outputs['launch']['options'];

const CHOICE =
  'flex cursor-pointer gap-2.5 rounded-lg border hover:border-line-strong has-checked:border-accent has-checked:bg-accent-soft/40';

function ExternalAgent({ presets, control: { form, set, bind } }: Pick<Props, 'presets' | 'control'>) {
  const [agent = '', version = ''] = (form.agent ?? '').split('@');
  const preset = presets.find(({ name }) => name === agent);
  return (
    <div className="grid gap-4 sm:grid-cols-3">
      <SelectField
        label="Agent"
        value={agent}
        onChange={({ target }) => set({ agent: target.value, 'agent-command': '' })}
      >
        {presets.map(({ name, title }) => (
          <option key={name} value={name}>
            {title}
          </option>
        ))}
        <option value="">Another command</option>
      </SelectField>
      {preset && (
        <TextField
          label="Version"
          placeholder={preset.version}
          value={version}
          onChange={({ target }) => set({ agent: [agent, target.value.trim()].filter(Boolean).join('@') })}
        />
      )}
      {(!agent || form['agent-command']) && (
        <div className={preset ? '' : 'sm:col-span-2'}>
          <TextField
            label="Command"
            placeholder="my-agent --model {model} {prompt_file}"
            hint="Runs in the task’s container"
            {...bind('agent-command')}
          />
        </div>
      )}
    </div>
  );
}

interface Props extends Pick<Options, 'solvers' | 'presets'> {
  control: FormControl;
  upload: UploadControl;
  children?: ReactNode;
}

export function SolverFields({ solvers, presets, control, upload, children }: Props) {
  const { form, set, bind } = control;
  const group = useId();
  const radio = (name: string) => (
    <input
      type="radio"
      name={group}
      value={name}
      checked={form.solver === name}
      onChange={() =>
        set({
          solver: name,
          ...(name === 'external' && !form['agent-command'] && { agent: form.agent || presets[0]?.name }),
        })
      }
      className="mt-[3px] size-3.5 shrink-0"
    />
  );
  const chosen = solvers.find(({ name }) => name === form.solver);
  return (
    <div className="space-y-3">
      <div role="radiogroup" aria-label="Solver" className="space-y-3">
        <div className="grid auto-cols-fr gap-2 md:grid-flow-col">
          {solvers
            .filter(({ usesModel }) => usesModel)
            .map(({ name, title, description }) => (
              <label key={name} className={`${CHOICE} p-3`}>
                {radio(name)}
                <span className="min-w-0 font-medium">
                  {title}
                  <span className="mt-0.5 block text-xs font-normal text-muted">{description}</span>
                </span>
              </label>
            ))}
        </div>
        <div
          className="flex flex-wrap items-center gap-2"
          hidden={solvers.every(({ usesModel }) => usesModel)}
        >
          <span className="mr-1 text-muted">Without a model</span>
          {solvers
            .filter(({ usesModel }) => !usesModel)
            .toSorted((a, b) => Number(a.oracle) - Number(b.oracle))
            .map(({ name, title, description }) => (
              <label key={name} title={description} className={`${CHOICE} px-2.5 py-1`}>
                {radio(name)} {title}
              </label>
            ))}
        </div>
      </div>
      {chosen && !chosen.usesModel && <p className="text-muted">{chosen.description}</p>}
      {form.solver === 'external' && <ExternalAgent presets={presets} control={control} />}
      {chosen?.needsPredictions && (
        <UploadField
          title="Drop a predictions file"
          hint="One line for each attempt, in the benchmark’s own format"
          upload={upload}
        />
      )}
      {form.solver === 'sabotage' && (
        <TextField
          label="File to empty"
          placeholder="Chosen for each task"
          hint="A path in the workspace"
          {...bind('sabotage-target')}
        />
      )}
      {children}
    </div>
  );
}
