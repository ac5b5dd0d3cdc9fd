import { EyeOff, Gavel, MessageSquarePlus } from 'lucide-react';
import { useState } from 'react';
import { trpc } from '@/components/api/client';
import { STATE_MARKS } from '@/components/attempts/marks';
import type { Attempt } from '@/components/attempts/place';
import { Button } from '@/components/ui/button';
import { AreaField, SelectField, TextField } from '@/components/ui/field';
import { FormDialog } from '@/components/ui/form-dialog';
import { LONGEST_NOTE, LONGEST_REASON, splitTags } from '@/server/domain/notes';
import { OVERRIDE_VERDICTS } from '@/server/domain/run-facts';

const ReasonField = () => (
  <AreaField
    name="reason"
    label="Reason"
    hint="Reports and evidence quote it."
    required
    maxLength={LONGEST_REASON}
  />
);

const nameOf = ({ run, task, sample }: Attempt) => ({ runId: run.id, task: task.name, sample });

export function OverrideVerdict({ attempt }: { attempt: Attempt }) {
  // The page is live, so the result may change while the reason is being written.
  const [seen, setSeen] = useState(attempt.evaluationId);
  const choices = OVERRIDE_VERDICTS.filter((verdict) => verdict !== attempt.state);
  return (
    <FormDialog
      trigger={
        <Button onClick={() => setSeen(attempt.evaluationId)}>
          <Gavel /> Override verdict
        </Button>
      }
      title="Override this verdict"
      description="The tested verdict is kept. Rates, comparisons, reports and evidence give both figures."
      action="Override"
      submit={(form) =>
        trpc.judgement.override.mutate({
          ...nameOf(attempt),
          evaluationId: seen ?? undefined,
          verdict: form.text('verdict') === 'resolved' ? 'resolved' : 'unresolved',
          reason: form.text('reason') ?? '',
        })
      }
    >
      <SelectField name="verdict" label="Your verdict">
        {choices.map((verdict) => (
          <option key={verdict} value={verdict}>
            {STATE_MARKS[verdict].label}
          </option>
        ))}
      </SelectField>
      <ReasonField />
    </FormDialog>
  );
}

export interface TaskName {
  dataset: string;
  task: string;
}

export function ExcludeTask({ dataset, task }: TaskName) {
  return (
    <FormDialog
      trigger={
        <Button>
          <EyeOff /> Exclude task
        </Button>
      }
      title="Exclude this task as unfair"
      description="This holds for every run of its dataset. Rates and comparisons give their figures with the task and without it."
      action="Exclude"
      submit={(form) => trpc.judgement.exclude.mutate({ dataset, task, reason: form.text('reason') ?? '' })}
    >
      <ReasonField />
    </FormDialog>
  );
}

export function AddNote({ attempt, ...task }: TaskName & { attempt?: Attempt }) {
  return (
    <FormDialog
      trigger={
        <Button>
          <MessageSquarePlus /> Add note
        </Button>
      }
      title="Add a note or tags"
      description="They change no figure, and no solver sees them. Exports and evidence hold them."
      action="Add"
      submit={(form) =>
        trpc.judgement.note.mutate({
          ...(attempt && form.text('on') === 'attempt' ? nameOf(attempt) : task),
          note: form.text('note'),
          tags: splitTags(form.text('tags') ?? ''),
        })
      }
    >
      <AreaField name="note" label="Note" maxLength={LONGEST_NOTE} />
      <TextField name="tags" label="Tags" hint="Single words, between spaces or commas." />
      {attempt && (
        <SelectField name="on" label="About">
          <option value="attempt">This attempt</option>
          <option value="task">The task, in all runs</option>
        </SelectField>
      )}
    </FormDialog>
  );
}
