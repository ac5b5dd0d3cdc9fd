import type { Outputs } from '@/components/api/client';
import { Disclosure } from '@/components/ui/disclosure';
import { AMOUNT, AreaField, CheckField, SelectField, TextField, WHOLE } from '@/components/ui/field';
import { Panel } from '@/components/ui/page';
import { isConversation } from './fields';
import { NETWORKS } from './networks';
import type { FormControl } from './use-form';

interface Props {
  options: Outputs['launch']['options'];
  usesModel: boolean;
  control: FormControl;
}

const FEEDBACK = { public: 'Public test output', verdict: 'The hidden verdict', full: 'The hidden failures' };

const ATTEMPT_KEYS = [
  'timeout',
  'max-steps',
  'max-tokens',
  'max-attempt-cost',
  'seed',
  'solver-network',
  'hint',
  'withhold-tests',
];
const GRADING_KEYS = [
  'grading',
  'network',
  'test-timeout',
  'cpus',
  'memory',
  'disk',
  'timeout',
  'remove-images',
];

function AttemptLimits({ form, bind, bindSwitch }: FormControl) {
  return (
    <>
      <div className="grid gap-4 sm:grid-cols-3">
        <TextField label="Solving limit (s)" placeholder="The task’s own" {...WHOLE} {...bind('timeout')} />
        <TextField
          label="Steps"
          placeholder={isConversation(form) ? '200 messages' : '200 a coder and turn'}
          {...WHOLE}
          {...bind('max-steps')}
        />
        <TextField label="Tokens" placeholder="No limit" {...WHOLE} {...bind('max-tokens')} />
        <TextField label="Dollars" placeholder="No limit" {...AMOUNT} {...bind('max-attempt-cost')} />
        <TextField label="Seed" placeholder="None" {...WHOLE} min={0} {...bind('seed')} />
        {!isConversation(form) && (
          <SelectField label="Network while solving" {...bind('solver-network')}>
            {NETWORKS}
          </SelectField>
        )}
      </div>
      {!isConversation(form) && (
        <>
          <AreaField label="Hint" placeholder="Added to what the first turn is told" {...bind('hint')} />
          <CheckField
            label="Withhold graded test files"
            hint="Hides even their base versions from the solver."
            {...bindSwitch('withhold-tests')}
          />
        </>
      )}
    </>
  );
}

function Grading({ options: { defaults }, usesModel, control: { form, bind, bindSwitch } }: Props) {
  const hint = form.grading === 'official' ? 'The patch is applied whole.' : 'Changes to tests are left out.';
  return (
    <div className="grid gap-4 sm:grid-cols-3">
      <SelectField label="Grading" hint={hint} {...bind('grading')}>
        <option value="">Strict</option>
        <option value="official">Official</option>
      </SelectField>
      <SelectField label="Network while grading" {...bind('network')}>
        {NETWORKS}
      </SelectField>
      <TextField label="Test limit (s)" placeholder="The task’s own" {...WHOLE} {...bind('test-timeout')} />
      <TextField label="CPUs" placeholder={String(defaults.cpus)} {...AMOUNT} {...bind('cpus')} />
      <TextField
        label="Memory (MiB)"
        placeholder={String(defaults.memory_mb)}
        {...WHOLE}
        {...bind('memory')}
      />
      <TextField label="Disk (MiB)" placeholder={String(defaults.disk_mb)} {...WHOLE} {...bind('disk')} />
      {!usesModel && (
        <TextField label="Solving limit (s)" placeholder="The task’s own" {...WHOLE} {...bind('timeout')} />
      )}
      {form.solver === 'golden' && (
        <SelectField label="Network for a task’s solution" {...bind('solver-network')}>
          {NETWORKS}
        </SelectField>
      )}
      <div className="col-span-full">
        <CheckField
          label="Remove images after use"
          hint="Only those that this run pulls, once no run needs them."
          {...bindSwitch('remove-images')}
        />
      </div>
    </div>
  );
}

export function TurnFields({ form, bind, defaults }: FormControl) {
  const turns = Number(form['max-turns'] || (defaults.max_turns ?? 1));
  return (
    <>
      <TextField
        label="Turns"
        placeholder={String(defaults.max_turns ?? 1)}
        hint="Tries, with feedback in between"
        {...WHOLE}
        {...bind('max-turns')}
      />
      <SelectField
        label="Feedback"
        hint="What the next turn learns"
        disabled={turns <= 1 && !form.feedback && !defaults.feedback}
        {...bind('feedback')}
      >
        <option value="">
          {defaults.feedback ? `${FEEDBACK[defaults.feedback]} (default)` : 'Public, else hidden failures'}
        </option>
        {Object.entries(FEEDBACK).map(([mode, name]) => (
          <option key={mode} value={mode}>
            {name}
          </option>
        ))}
      </SelectField>
    </>
  );
}

/** The limits that are seldom changed, folded away. */
export function FoldedLimits(props: Props) {
  const { usesModel, control } = props;
  const changed = (keys: string[]) => keys.filter((key) => control.form[key]).length;
  return (
    <>
      {usesModel && (
        <Disclosure title="Each attempt" note="time, steps, tokens, dollars" changed={changed(ATTEMPT_KEYS)}>
          <AttemptLimits {...control} />
        </Disclosure>
      )}
      <Disclosure
        title="Grading and containers"
        changed={changed(GRADING_KEYS.filter((key) => !usesModel || key !== 'timeout'))}
      >
        <Grading {...props} />
      </Disclosure>
    </>
  );
}

export const OtherSettings = ({ form, bind }: FormControl) => (
  <Disclosure title="Other settings" changed={form.more ? 1 : 0}>
    <AreaField
      label="JSON, as in a configuration file"
      placeholder='{"max_processes": 8192}'
      hint="The fields above win."
      {...bind('more')}
    />
  </Disclosure>
);

export function LimitsPanel(props: Props) {
  const { options, usesModel, control } = props;
  const { form, bind } = control;
  return (
    <Panel title={usesModel && !isConversation(form) ? 'Turns and limits' : 'Limits'}>
      <div className="space-y-3">
        <div className="grid gap-4 sm:grid-cols-3">
          {usesModel && !isConversation(form) && <TurnFields {...control} />}
          {usesModel && (
            <TextField
              label="Spending cap ($)"
              placeholder="None"
              hint="The run pauses before it"
              {...AMOUNT}
              {...bind('max-cost')}
            />
          )}
          <TextField
            label="Attempts at once"
            placeholder={String(options.concurrency)}
            {...WHOLE}
            {...bind('workers')}
          />
          <TextField label="Run id" placeholder="Generated" {...bind('run-id')} />
          <TextField
            label="Title"
            placeholder="The solver’s name"
            hint="In lists and reports"
            {...bind('title')}
          />
        </div>
        <FoldedLimits {...props} />
        <OtherSettings {...control} />
      </div>
    </Panel>
  );
}
