import { Dialog as Primitive } from 'radix-ui';
import type { ReactNode } from 'react';

export const OVERLAY = 'fixed inset-0 z-40 bg-scrim';
const CENTRED = 'card fixed top-[12vh] left-1/2 z-50 max-w-[92vw] -translate-x-1/2 shadow-2xl';
export const SHEET = `${CENTRED} w-lg`;

interface Props {
  trigger?: ReactNode;
  /** With `onOpenChange`, for a dialog that its owner opens or closes. */
  open?: boolean;
  onOpenChange?: (open: boolean) => void;
  title: string;
  description: string;
  wide?: boolean;
  children: ReactNode;
}

export function Dialog({ trigger, title, description, wide, children, ...state }: Props) {
  return (
    <Primitive.Root {...state}>
      {trigger && <Primitive.Trigger asChild>{trigger}</Primitive.Trigger>}
      <Primitive.Portal>
        <Primitive.Overlay className={OVERLAY} />
        <Primitive.Content
          className={`${wide ? `${CENTRED} w-4xl` : SHEET} max-h-[82vh] space-y-4 overflow-y-auto p-5`}
        >
          <div>
            <Primitive.Title className="text-base font-semibold">{title}</Primitive.Title>
            <Primitive.Description className="mt-1 text-muted">{description}</Primitive.Description>
          </div>
          {children}
        </Primitive.Content>
      </Primitive.Portal>
    </Primitive.Root>
  );
}

export const DialogClose = Primitive.Close;
