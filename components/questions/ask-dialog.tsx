import { skipToken, useQuery } from '@tanstack/react-query';
import { MessageCircleQuestionMark } from 'lucide-react';
import { type ChangeEvent, useState } from 'react';
import { api, type Inputs, trpc } from '@/components/api/client';
import { useSettled } from '@/components/api/use-settled';
import { Button } from '@/components/ui/button';
import { AMOUNT, AreaField, SelectField, TextField } from '@/components/ui/field';
import { FormDialog } from '@/components/ui/form-dialog';
import { formatDollars, sentenceCase } from '@/components/ui/format';
import { DEFAULT_QUESTION_CAP, LONGEST_QUESTION, QUESTION_FILTERS } from '@/server/domain/questions';
import { plural } from '@/server/domain/words';

const TYPING_PAUSE_MS = 400;
const BLANK = { text: '', provider: '', model: '', only: '', maxCost: String(DEFAULT_QUESTION_CAP) };
type Draft = typeof BLANK;

const requestOf = (runIds: string[], draft: Draft): Inputs['questions']['ask'] => ({
  runIds,
  text: draft.text,
  model: { provider: draft.provider || undefined, model: draft.model.trim() || undefined },
  only: QUESTION_FILTERS.find((filter) => filter === draft.only),
  maxCost: draft.maxCost === '' ? undefined : Number(draft.maxCost),
});

function Estimate({ runIds, draft }: { runIds: string[]; draft: Draft }) {
  const settled = useSettled(draft, TYPING_PAUSE_MS);
  const request = settled.text.trim() ? requestOf(runIds, settled) : skipToken;
  const { data, error } = useQuery(api.questions.preview.queryOptions(request));
  return (
    <p role="status" aria-label="Estimate" className="rounded-lg bg-inset p-3 wrap-anywhere">
      {error ? (
        <span className="text-warn">{error.message}</span>
      ) : !data ? (
        <span className="text-muted">
          {request === skipToken ? 'Write a question to see its cost.' : 'Estimating…'}
        </span>
      ) : (
        <>
          {data.model} reads {plural(data.unread, 'transcript')} for about {formatDollars(data.estimatedCost)}
          .
          {data.unread < data.transcripts &&
            ` It has answered for ${data.transcripts - data.unread} more before.`}
          {data.estimatedCost > data.maxCost && ' The cap will pause it before the end.'}
        </>
      )}
    </p>
  );
}

function Fields({ draft, onChange }: { draft: Draft; onChange: (draft: Draft) => void }) {
  const { data: options } = useQuery(api.launch.options.queryOptions());
  const bind = (name: keyof Draft) => ({
    value: draft[name],
    onChange: ({ target }: ChangeEvent<{ value: string }>) => onChange({ ...draft, [name]: target.value }),
  });
  const usual = options?.providers.find(({ name }) => name === draft.provider) ?? options?.endpoint;
  return (
    <>
      <AreaField
        label="Question"
        hint="One that yes or no answers. The model is not told the verdict."
        placeholder="Did it look for the answer?"
        required
        autoFocus
        maxLength={LONGEST_QUESTION}
        {...bind('text')}
      />
      <div className="grid gap-3 sm:grid-cols-2">
        <SelectField label="Provider" {...bind('provider')}>
          <option value="">Default</option>
          {options?.providers.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </SelectField>
        <TextField
          label="Model"
          list="question-models"
          placeholder={usual?.model ?? 'Its name'}
          {...bind('model')}
        />
        <SelectField label="Attempts" {...bind('only')}>
          <option value="">All finished</option>
          {QUESTION_FILTERS.map((filter) => (
            <option key={filter} value={filter}>
              {sentenceCase(filter)}
            </option>
          ))}
        </SelectField>
        <TextField label="Cap in dollars" required {...AMOUNT} {...bind('maxCost')} />
      </div>
      <datalist id="question-models">
        {options?.pricedModels.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}

export function AskDialog({ runIds, onAsked }: { runIds: string[]; onAsked: (id: number) => void }) {
  const [draft, setDraft] = useState(BLANK);
  return (
    <FormDialog
      trigger={
        <Button>
          <MessageCircleQuestionMark /> Ask a question
        </Button>
      }
      title="Ask a question of the transcripts"
      description="Each transcript is sent to the model. No run is charged, and no verdict changes."
      action="Ask"
      startsWork
      submit={async () => {
        const { id } = await trpc.questions.ask.mutate(requestOf(runIds, draft));
        setDraft({ ...draft, text: '' });
        onAsked(id);
      }}
    >
      <Fields draft={draft} onChange={setDraft} />
      <Estimate runIds={runIds} draft={draft} />
    </FormDialog>
  );
}
