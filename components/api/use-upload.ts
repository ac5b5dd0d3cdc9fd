import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import type { Failure } from '@/server/routers/failure';
import type { receiveUpload } from '@/server/routers/uploads';

export interface PickedFile {
  file: File;
  /** Its path within the chosen folder, or just its name. */
  path: string;
}

export type Upload = Awaited<ReturnType<typeof receiveUpload>>;

// XMLHttpRequest, because fetch reports no upload progress.
function send(files: PickedFile[], onProgress: (fraction: number) => void): Promise<Upload> {
  const form = new FormData();
  for (const { file, path } of files) form.append('file', file, path);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open('POST', '/api/uploads');
    request.responseType = 'json';
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onerror = () => reject(new Error('The upload was interrupted. Nothing was stored.'));
    request.onload = () => {
      if (request.status === 200) return resolve(request.response as Upload);
      const body = request.response as { error?: Failure } | null;
      reject(new Error(body?.error?.message ?? `The server answered ${request.status}.`));
    };
    request.send(form);
  });
}

export function useUpload(onUploaded?: (upload: Upload) => void) {
  const [fraction, setFraction] = useState(0);
  const mutation = useMutation({
    mutationFn: (files: PickedFile[]) => send(files, setFraction),
    onMutate: () => setFraction(0),
    onSuccess: onUploaded,
  });
  return { ...mutation, fraction };
}

/** What a field needs of an upload. */
export type UploadControl = Pick<
  ReturnType<typeof useUpload>,
  'error' | 'fraction' | 'isPending' | 'mutate' | 'reset'
> & { data?: { name: string } };
