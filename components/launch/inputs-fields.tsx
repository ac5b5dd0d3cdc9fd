import { FileCheck } from 'lucide-react';
import type { Outputs } from '@/components/api/client';
import type { UploadControl } from '@/components/api/use-upload';
import { Button } from '@/components/ui/button';
import { Disclosure } from '@/components/ui/disclosure';
import { AreaField } from '@/components/ui/field';
import { Notice } from '@/components/ui/states';
import { UploadField } from '@/components/ui/upload-field';
import { addressOf } from '@/server/domain/agent-inputs';
import { listSome } from '@/server/domain/words';
import type { FormControl } from './use-form';

const SHOWN_FILES = 12;

interface SlotProps {
  label: string;
  zone: { title: string; hint: string; allowFolders?: boolean };
  upload: UploadControl;
  /** The field that holds an earlier run's. */
  field: string;
  control: FormControl;
  /** What the plan found in it. */
  contents?: string;
}

function Slot({ label, zone, upload, field, control: { form, set }, contents }: SlotProps) {
  const remove = () => {
    upload.reset();
    set({ [field]: '' });
  };
  return (
    <div role="group" aria-label={label} className="min-w-0 space-y-1">
      <p className="font-medium">{label}</p>
      {upload.data || form[field] ? (
        <Notice
          tone="neutral"
          icon={FileCheck}
          title={upload.data?.name ?? 'As in the earlier run'}
          action={<Button onClick={remove}>Remove</Button>}
        >
          {contents && <code className="text-xs/5">{contents}</code>}
        </Notice>
      ) : (
        <UploadField {...zone} upload={upload} />
      )}
    </div>
  );
}

interface Props {
  control: FormControl;
  uploads: Record<'files' | 'mcp', UploadControl>;
  planned?: Outputs['launch']['plan']['inputs'];
}

/** What an agent is given beside the task. */
export function InputsFields({ control, uploads: { files, mcp }, planned }: Props) {
  const { form, bind } = control;
  const given = [files.data ?? form.files, mcp.data ?? form['mcp-servers'], form.setup];
  const servers = Object.entries(planned?.mcp_servers ?? {});
  return (
    <Disclosure
      title="What it is given"
      note="an AGENTS.md, skills, MCP servers, a set-up"
      changed={given.filter(Boolean).length}
    >
      <div className="grid gap-4 sm:grid-cols-2">
        <Slot
          label="Files"
          zone={{
            title: 'Drop a file or folder',
            hint: 'What it holds goes into the workspace',
            allowFolders: true,
          }}
          upload={files}
          field="files"
          control={control}
          contents={listSome(planned?.files?.map(({ path }) => path) ?? [], SHOWN_FILES)}
        />
        <Slot
          label="MCP servers"
          zone={{ title: 'Drop a JSON file', hint: 'With “mcpServers”, for an external agent' }}
          upload={mcp}
          field="mcp-servers"
          control={control}
          contents={servers.map(([name, server]) => `${name}: ${addressOf(server)}`).join('\n')}
        />
      </div>
      <AreaField
        label="Set-up command"
        placeholder="Runs in the solver’s container first"
        hint="Neither the files nor what the set-up changes are part of the patch."
        {...bind('setup')}
      />
    </Disclosure>
  );
}
