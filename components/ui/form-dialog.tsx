import { useMutation } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { ReadOnlyNotice, useReadOnly } from '@/components/access/caller';
import { queryClient } from '@/components/api/client';
import { ignoreEnterInFields, newRequestKey, type Once } from '@/components/api/start-once';
import { Button } from './button';
import { Dialog, DialogClose } from './dialog';
import { ErrorNotice } from './states';

/** Reads a submitted form by field name. A blank field is undefined. */
export function readForm(element: HTMLFormElement) {
  const data = new FormData(element);
  const text = (name: string) => (data.get(name) as string | null)?.trim() || undefined;
  return {
    text,
    number: (name: string) => (text(name) === undefined ? undefined : Number(text(name))),
    has: (name: string) => data.has(name),
  };
}
export type Submitted = ReturnType<typeof readForm>;

interface Props {
  trigger: ReactNode;
  title: string;
  description: string;
  action: string;
  danger?: boolean;
  wide?: boolean;
  disabled?: boolean;
  /** It starts work that takes time or money, so Enter in a field does not submit it. */
  startsWork?: boolean;
  /** The dialog closes when this resolves, and shows the error if it rejects. Pass `once` to a mutation that starts work. */
  submit: (form: Submitted, once: Once) => Promise<unknown>;
  children?: ReactNode;
}

export function FormDialog({ action, danger, disabled, startsWork, submit, children, ...dialog }: Props) {
  const [open, setOpen] = useState(false);
  const [once, setOnce] = useState(newRequestKey);
  const readOnly = useReadOnly();
  const sending = useMutation({
    mutationFn: (form: Submitted) => submit(form, once),
    onSuccess() {
      setOpen(false);
      void queryClient.invalidateQueries();
    },
  });
  return (
    <Dialog
      {...dialog}
      open={open}
      onOpenChange={(next) => {
        setOpen(next);
        // While the answer is awaited, or was lost, another try is the same request.
        if (next && sending.isSuccess) setOnce(newRequestKey());
        if (sending.isError) sending.reset();
      }}
    >
      <form
        className="space-y-4"
        onKeyDown={startsWork ? ignoreEnterInFields : undefined}
        onSubmit={(event) => {
          event.preventDefault();
          // React passes events up through the portal, to any form around the trigger.
          event.stopPropagation();
          sending.mutate(readForm(event.currentTarget));
        }}
      >
        {readOnly ? <ReadOnlyNotice action="This" /> : children}
        {sending.error && <ErrorNotice title="That did not work" error={sending.error} />}
        <div className="flex justify-end gap-2">
          <DialogClose asChild>
            <Button>Close</Button>
          </DialogClose>
          <Button
            type="submit"
            variant={danger ? 'danger' : 'primary'}
            busy={sending.isPending}
            disabled={disabled || readOnly}
          >
            {action}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
