import { KeyRound } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Outputs } from '@/components/api/client';
import { ProviderDialog } from '@/components/settings/provider-dialog';
import { Button } from '@/components/ui/button';
import { Disclosure } from '@/components/ui/disclosure';
import { CheckField, SelectField, TextField } from '@/components/ui/field';
import { Panel } from '@/components/ui/page';
import { Notice } from '@/components/ui/states';
import type { ModelRole } from '@/server/domain/model-settings';
import { hasExternalAgent, isConversation, roleKey } from './fields';
import { RoleFields } from './role-fields';
import type { FormControl } from './use-form';

interface Props {
  /** With only the solvers that fit the dataset. */
  options: Outputs['launch']['options'];
  control: FormControl;
}

function CoderSolver({
  coder,
  options: { solvers, presets },
  control: { form, set },
}: Props & { coder: string }) {
  const choices = solvers
    .filter(({ name, usesModel }) => usesModel && name !== 'duo')
    .flatMap(({ name, title }) =>
      name === 'external'
        ? presets.map((preset) => [`external ${preset.name}`, preset.title])
        : [[name, title]],
    );
  const value = [form[`${coder}.solver`] || 'agent', form[`${coder}.agent`]?.split('@')[0]]
    .filter(Boolean)
    .join(' ');
  const choose = ([solver, agent = '']: string[]) =>
    set({ [`${coder}.solver`]: solver === 'agent' ? '' : solver, [`${coder}.agent`]: agent });
  return (
    <SelectField label="Solver" value={value} onChange={({ target }) => choose(target.value.split(' '))}>
      {!choices.some(([known]) => known === value) && <option>{value}</option>}
      {choices.map(([known, title]) => (
        <option key={known} value={known}>
          {title}
        </option>
      ))}
    </SelectField>
  );
}

function OwnRole({
  role,
  title,
  children,
  ...props
}: Props & { role: ModelRole; title: string; children?: ReactNode }) {
  const { form } = props.control;
  const prefix = `${role.replace('_', '-')}.`;
  const summary = [form[`${prefix}agent`], form[roleKey(role, 'model')] || 'the model above']
    .filter(Boolean)
    .join(' with ');
  const changed = Object.keys(form).filter((key) => key.startsWith(prefix) && form[key]).length;
  return (
    <div role="group" aria-label={title} className="rounded-lg border px-3 py-2">
      <Disclosure title={title} note={summary} changed={changed}>
        <RoleFields role={role} {...props}>
          {children}
        </RoleFields>
      </Disclosure>
    </div>
  );
}

export const AddProvider = ({
  control,
  variant,
}: Pick<Props, 'control'> & { variant: 'quiet' | 'primary' }) => (
  <ProviderDialog
    trigger={<Button variant={variant}>Add a provider</Button>}
    onSaved={(provider) => control.set({ provider })}
  />
);

export const hasProvider = ({ endpoint, providers }: Props['options']): boolean =>
  Boolean(endpoint) || providers.length > 0;

export const NoProvider = ({ control }: Pick<Props, 'control'>) => (
  <Notice
    tone="accent"
    icon={KeyRound}
    title="An agent needs a model"
    action={<AddProvider control={control} variant="primary" />}
  >
    Anthropic, Google, OpenAI, or any server that speaks one of their APIs, hosted or local.
  </Notice>
);

export function ModelFields(props: Props) {
  const { control } = props;
  const { form, set, defaults } = control;
  return (
    <div className="space-y-3">
      <div role="group" aria-label="Main model">
        <RoleFields role="executor" {...props} />
      </div>
      {hasExternalAgent(form) && (
        <TextField
          label="Helper models"
          placeholder="None"
          hint="Further models that the agent may call at the same provider, with commas between"
          {...control.bind('helper-model')}
        />
      )}
      {form.solver === 'duo' && (
        <div className="space-y-2">
          <OwnRole role="coder_a" title="Coder A" {...props}>
            <CoderSolver coder="coder-a" {...props} />
          </OwnRole>
          <OwnRole role="coder_b" title="Coder B" {...props}>
            <CoderSolver coder="coder-b" {...props} />
          </OwnRole>
          <OwnRole role="adjudicator" title="Adjudicator" {...props} />
        </div>
      )}
      {isConversation(form) ? (
        <div className="space-y-2">
          <OwnRole role="user" title="Simulated user" {...props} />
          <OwnRole role="judge" title="Judge of assertions" {...props} />
          <p className="text-xs text-muted">
            Scores compare only under the same user. The judge is called only for tasks with assertions in
            words.
          </p>
        </div>
      ) : (
        <CheckField
          label="Add a proposer"
          hint={`It turns the task and the last failures into requirements before each turn.${defaults.roles?.proposer ? ' This benchmark’s method has one.' : ''}`}
          checked={Boolean(form.proposer)}
          onChange={({ target: { checked } }) =>
            set(
              defaults.roles?.proposer
                ? { 'no-proposer': checked ? '' : 'yes' }
                : { proposer: checked ? 'yes' : '' },
            )
          }
        />
      )}
      {form.proposer && !isConversation(form) && <OwnRole role="proposer" title="Proposer" {...props} />}
    </div>
  );
}

export function ModelsPanel({ options, control }: Props) {
  if (!hasProvider(options)) return <NoProvider control={control} />;
  return (
    <Panel title="Models" aside={<AddProvider control={control} variant="quiet" />}>
      <ModelFields options={options} control={control} />
    </Panel>
  );
}
