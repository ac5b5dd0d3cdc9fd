import { Play, Square, Trash2 } from 'lucide-react';
import { trpc } from '@/components/api/client';
import { Button } from '@/components/ui/button';
import { AMOUNT, TextField } from '@/components/ui/field';
import { FormDialog } from '@/components/ui/form-dialog';
import { formatDollars } from '@/components/ui/format';
import { plural } from '@/server/domain/words';
import { isUnderWay, type Question } from './marks';

export function QuestionActions({ question }: { question: Question }) {
  const { id, status, transcripts, answered, maxCost, charged } = question;
  if (isUnderWay(question)) {
    return (
      <FormDialog
        trigger={
          <Button disabled={status === 'stopping'}>
            <Square /> Stop asking
          </Button>
        }
        title="Stop asking"
        description="Its answers stay, and you can resume it."
        action="Stop"
        submit={() => trpc.questions.stop.mutate({ id })}
      />
    );
  }
  return (
    <>
      {status === 'paused' && (
        <FormDialog
          trigger={
            <Button>
              <Play /> Resume asking
            </Button>
          }
          title="Resume the question"
          description={`The model reads the remaining ${plural(transcripts - answered, 'transcript')}.`}
          action="Resume"
          startsWork
          submit={(form) => trpc.questions.resume.mutate({ id, maxCost: form.number('maxCost') })}
        >
          <TextField
            label="Cap in dollars"
            name="maxCost"
            hint={`For the whole question. ${formatDollars(charged)} counts against it so far.`}
            required
            defaultValue={maxCost}
            {...AMOUNT}
          />
        </FormDialog>
      )}
      <FormDialog
        trigger={
          <Button variant="quiet" aria-label="Delete the question" title="Delete the question">
            <Trash2 />
          </Button>
        }
        title="Delete the question"
        description="Its answers are deleted too, for all its runs."
        action="Delete"
        danger
        submit={() => trpc.questions.delete.mutate({ id })}
      />
    </>
  );
}
