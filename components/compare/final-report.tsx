import { FileText } from 'lucide-react';
import type { ReactNode } from 'react';
import { trpc } from '@/components/api/client';
import { download } from '@/components/api/download';
import { Button } from '@/components/ui/button';
import { AreaField, CheckField, SelectField, TextField } from '@/components/ui/field';
import { FormDialog, type Submitted } from '@/components/ui/form-dialog';
import { plural } from '@/server/domain/words';
import type { Compared } from './sides';

const FORMATS = { archive: 'An archive of every format, which can be verified', pdf: 'PDF', html: 'HTML' };

const optionsIn = ({ text, has }: Submitted) => ({
  title: text('title'),
  author: text('author'),
  date: text('date'),
  notes: text('notes'),
  format: text('format') as keyof typeof FORMATS,
  diffs: has('diffs'),
  transcripts: has('transcripts'),
  allowTechnicalFailures: has('allowTechnicalFailures'),
});

interface Props {
  requirement: string;
  failures?: number;
  write: (form: Submitted) => Promise<{ url: string }>;
  children?: ReactNode;
}

function ReportDialog({ requirement, failures, write, children }: Props) {
  const count = failures === undefined ? '' : `These runs have ${plural(failures, 'technical failure')}. `;
  return (
    <FormDialog
      trigger={
        <Button>
          <FileText /> Final report
        </Button>
      }
      title="Write the final report"
      description={`${requirement} Nothing you type here changes a number.`}
      action="Download report"
      submit={async (form) => download(await write(form))}
    >
      <div className="grid grid-cols-2 gap-3">
        {children}
        <TextField name="author" label="Author" />
        <TextField name="date" label="Date" type="date" />
      </div>
      <TextField name="title" label="Title" placeholder="From the names" />
      <AreaField name="notes" label="Notes" />
      <SelectField name="format" label="Download as">
        {Object.entries(FORMATS).map(([value, name]) => (
          <option key={value} value={value}>
            {name}
          </option>
        ))}
      </SelectField>
      <CheckField
        name="diffs"
        label="Include diffs"
        hint="Of the flipped tasks, in the HTML. Hidden tests and reference fixes are left out."
      />
      <CheckField
        name="transcripts"
        label="Include transcripts"
        hint="Likewise. They show the tasks and any code that the agents read."
      />
      <CheckField
        name="allowTechnicalFailures"
        label="Allow technical failures"
        hint={`${count}The first page will state any.`}
      />
    </FormDialog>
  );
}

export function FinalReport({ of: { a, b, failures } }: { of: Compared }) {
  return (
    <ReportDialog
      requirement="Both runs must be complete, on the same tasks."
      failures={failures.a + failures.b}
      write={(form) =>
        trpc.finalReport.write.mutate({
          a: a.id,
          b: b.id,
          nameA: form.text('nameA'),
          nameB: form.text('nameB'),
          ...optionsIn(form),
        })
      }
    >
      <TextField name="nameA" label="Name of A" placeholder={a.id} />
      <TextField name="nameB" label="Name of B" placeholder={b.id} />
    </ReportDialog>
  );
}

export function ExperimentReport({ experiment, failures }: { experiment: string; failures?: number }) {
  return (
    <ReportDialog
      requirement="It covers every arm, and each must have finished or stopped early."
      failures={failures}
      write={(form) => trpc.finalReport.ofExperiment.mutate({ experiment, ...optionsIn(form) })}
    />
  );
}
