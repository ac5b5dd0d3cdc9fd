import { FileCheck } from 'lucide-react';
import type { UploadControl } from '@/components/api/use-upload';
import { Button } from './button';
import { DropZone } from './drop-zone';
import { ErrorNotice, Notice } from './states';

interface Props {
  title: string;
  hint: string;
  allowFolders?: boolean;
  upload: UploadControl;
}

/** Uploads at once, then shows the name of what waits on the server. */
export function UploadField({ upload, ...zone }: Props) {
  if (upload.data) {
    return (
      <Notice
        tone="neutral"
        icon={FileCheck}
        title={upload.data.name}
        action={
          <Button className="-my-1.5" onClick={upload.reset}>
            Replace
          </Button>
        }
      />
    );
  }
  return (
    <>
      <DropZone
        {...zone}
        progress={upload.isPending ? { label: 'Uploading', fraction: upload.fraction } : undefined}
        onFiles={(files) => upload.mutate(files)}
      />
      {upload.error && <ErrorNotice title="The file was not uploaded" error={upload.error} />}
    </>
  );
}
