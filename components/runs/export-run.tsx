import { useQuery } from '@tanstack/react-query';
import { Download } from 'lucide-react';
import { api, trpc } from '@/components/api/client';
import { download } from '@/components/api/download';
import { Button } from '@/components/ui/button';
import { FormDialog } from '@/components/ui/form-dialog';

function ExportForms({ runId }: { runId: string }) {
  const forms = useQuery(api.runs.exportForms.queryOptions({ runId }, { staleTime: 'static' })).data ?? [];
  return (
    <div role="radiogroup" aria-label="Form" className="space-y-1.5">
      {forms.map(({ name, title, description, kind }, i) => (
        <label
          key={name}
          className="flex cursor-pointer gap-2.5 rounded-lg border px-3 py-2 has-checked:border-accent has-checked:bg-accent-soft/40"
        >
          <input
            type="radio"
            name="form"
            value={name}
            defaultChecked={i === 0}
            className="mt-[3px] size-3.5 shrink-0"
          />
          <span className="font-medium">
            {title} {kind === 'folder' && <span className="font-normal text-muted">(.tar.gz)</span>}
            <span className="block text-xs font-normal text-muted first-letter:uppercase">{description}</span>
          </span>
        </label>
      ))}
    </div>
  );
}

export function ExportRun({ runId }: { runId: string }) {
  return (
    <FormDialog
      trigger={
        <Button>
          <Download /> Export
        </Button>
      }
      title="Export this run"
      description="The same files as the export command writes. Their verdicts are the tested ones."
      action="Download"
      submit={async (form) => {
        download(await trpc.runs.export.mutate({ runId, form: form.text('form') ?? '' }));
      }}
    >
      <ExportForms runId={runId} />
    </FormDialog>
  );
}
