import { type Upload, type UploadControl, useUpload } from '@/components/api/use-upload';
import { type Form, isAgent, isConversation } from '@/components/launch/fields';
import type { Uploads } from '@/components/launch/form';
import { InputsFields } from '@/components/launch/inputs-fields';
import { OtherSettings, TurnFields } from '@/components/launch/limits-panel';
import { AddProvider, hasProvider, ModelFields, NoProvider } from '@/components/launch/models-panel';
import type { DatasetTraits } from '@/components/launch/readiness';
import { SolverFields } from '@/components/launch/solver-fields';
import { controlOf } from '@/components/launch/use-form';
import { Disclosure } from '@/components/ui/disclosure';
import { TextField } from '@/components/ui/field';
import type { ArmDraft } from './draft';

interface Props {
  arm: ArmDraft;
  /** Its name while none is typed. */
  suggestion: string;
  traits: DatasetTraits;
  onChange: (change: (arm: ArmDraft) => ArmDraft) => void;
}

/** An upload that is kept in the draft, so that it is copied and restored with its arm. */
function useArmUpload(slot: keyof Uploads, { arm, onChange }: Props): UploadControl {
  const keep = (upload?: Upload) =>
    onChange((before) => ({ ...before, uploads: { ...before.uploads, [slot]: upload } }));
  return { ...useUpload(keep), data: arm.uploads[slot], reset: () => keep() };
}

/** One arm: a solver, its models and what else is its own. */
export function ArmFields(props: Props) {
  const { arm, suggestion, traits, onChange } = props;
  const { options, defaults } = traits;
  const predictions = useArmUpload('predictions', props);
  const uploads = { files: useArmUpload('files', props), mcp: useArmUpload('mcp', props) };
  const form = traits.inEffect(arm.form);
  const set = (changes: Form) => onChange((before) => ({ ...before, form: { ...before.form, ...changes } }));
  const control = { ...controlOf(form, set), defaults };
  const usesModel = traits.usesModel(form);
  return (
    <div className="space-y-3">
      <div className="flex items-end justify-between gap-4">
        <div className="w-64">
          <TextField label="Name" placeholder={suggestion} {...control.bind('name')} />
        </div>
        {usesModel && hasProvider(options) && <AddProvider control={control} variant="quiet" />}
      </div>
      <SolverFields
        solvers={options.solvers}
        presets={options.presets}
        control={control}
        upload={predictions}
      />
      {usesModel &&
        (hasProvider(options) ? (
          <ModelFields options={options} control={control} />
        ) : (
          <NoProvider control={control} />
        ))}
      {isAgent(form, usesModel) && <InputsFields control={control} uploads={uploads} />}
      {usesModel && !isConversation(form) && (
        <Disclosure
          title="Turns"
          note="further tries, with feedback"
          changed={[form['max-turns'], form.feedback].filter(Boolean).length}
        >
          <div className="grid gap-4 sm:grid-cols-3">
            <TurnFields {...control} />
          </div>
        </Disclosure>
      )}
      <OtherSettings {...control} />
    </div>
  );
}
