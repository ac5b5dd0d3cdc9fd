import { EyeOff, Gavel, MessageSquare, Tag } from 'lucide-react';
import Link from 'next/link';
import type { ReactNode } from 'react';
import { useReadOnly } from '@/components/access/caller';
import { type Outputs, trpc } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { STATE_MARKS } from '@/components/attempts/marks';
import { Badge } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { FormDialog } from '@/components/ui/form-dialog';
import { Ago } from '@/components/ui/time';

type Judged = Outputs['judgement']['ofRuns'];
type Override = Judged['overrides'][number];

/** An override, an exclusion, a note or a tag. */
export interface Entry extends Pick<Override, 'task_id' | 'index' | 'dataset_id' | 'by' | 'at'> {
  key: string;
  kind: 'override' | 'exclusion' | 'note' | 'tag';
  run_id: string | null;
  /** Null where it is about the task. */
  attempt_id: number | null;
  sample: number | null;
  badge: ReactNode;
  text?: string;
  tag?: string;
  remove: () => Promise<unknown>;
}

function overrideEntry(override: Override): Entry {
  const { run_id: runId, task_id: task, sample, tested, verdict, stands, reason } = override;
  const change = `Tested as ${STATE_MARKS[tested ?? 'unscored'].label.toLowerCase()}, overridden as ${verdict}`;
  return {
    ...override,
    key: `override ${override.attempt_id}`,
    kind: 'override',
    badge: (
      <Badge tone={stands ? 'accent' : 'neutral'}>
        <Gavel /> {stands ? `Overridden: ${verdict}` : 'Lapsed override'}
      </Badge>
    ),
    text: `${change}: ${reason}${stands ? '' : '\nThe attempt no longer has that result, so this does not count.'}`,
    remove: () => trpc.judgement.removeOverride.mutate({ runId, task, sample }),
  };
}

function exclusionEntry(exclusion: Judged['excluded'][number]): Entry {
  const { run_id: runId, dataset_id: dataset, task_id: task } = exclusion;
  return {
    ...exclusion,
    key: `exclusion ${dataset} ${runId} ${task}`,
    kind: 'exclusion',
    attempt_id: null,
    sample: null,
    badge: (
      <Badge tone="warn">
        <EyeOff /> Excluded
      </Badge>
    ),
    text: exclusion.reason,
    remove: () => trpc.judgement.include.mutate(runId ? { runId, task } : { dataset, task }),
  };
}

const noteEntry = ({ id, text, ...note }: Judged['notes'][number]): Entry => ({
  ...note,
  key: `note ${id}`,
  ...(note.kind === 'tag' ? { tag: text } : { text }),
  badge: (
    <Badge>
      {note.kind === 'tag' ? <Tag /> : <MessageSquare />}
      <span className="truncate">{note.kind === 'tag' ? text : 'Note'}</span>
    </Badge>
  ),
  remove: () => trpc.judgement.removeNote.mutate({ id }),
});

export interface OneAttempt {
  id: number;
  task: { name: string };
}

/** With `attempt`, only those about it or about its task. */
export function entriesOf(judged: Judged | undefined, attempt?: OneAttempt): Entry[] {
  const isWanted = ({ task_id, attempt_id: id }: { task_id: string; attempt_id?: number | null }) =>
    !attempt || (id ? id === attempt.id : task_id === attempt.task.name);
  const { overrides = [], excluded = [], notes = [] } = judged ?? {};
  return [
    ...overrides.filter(isWanted).map(overrideEntry),
    ...excluded.filter(isWanted).map(exclusionEntry),
    ...notes.filter(isWanted).map(noteEntry),
  ];
}

function Remove({ entry: { kind, task_id: task, remove } }: { entry: Entry }) {
  const changesFigures = kind === 'override' || kind === 'exclusion';
  const action = changesFigures ? 'Take back' : 'Remove';
  return (
    <FormDialog
      trigger={
        <Button variant="quiet" className="-my-1.5" aria-label={`${action} the ${kind} on ${task}`}>
          {action}
        </Button>
      }
      title={`${action} this ${kind}`}
      description={changesFigures ? `${task} will count as it was tested.` : 'This cannot be undone.'}
      action={action}
      danger
      submit={remove}
    />
  );
}

/** `link` leads to what each is about, and `linkWithRun` names its run too. */
type Naming = 'plain' | 'link' | 'linkWithRun';

function Subject({ entry, naming }: { entry: Entry; naming: Naming }) {
  const { run_id: runId, attempt_id: attemptId, task_id: task, sample } = entry;
  if (naming === 'plain') return attemptId === null ? 'On the task' : 'On this attempt';
  if (runId === null || attemptId === null) {
    return (
      <Link href={routes.task(entry.dataset_id, entry.index)} prefetch={false} className="link text-ink">
        Task {task}
      </Link>
    );
  }
  return (
    <Link href={routes.attempt(runId, attemptId)} prefetch={false} className="link text-ink">
      {task}
      {sample ? `, sample ${sample}` : ''}
      {naming === 'linkWithRun' && ` in ${runId}`}
    </Link>
  );
}

export function Entries({ of, naming }: { of: Entry[]; naming: Naming }) {
  const readOnly = useReadOnly();
  return (
    <ul className="divide-y">
      {of.map((entry) => (
        <li key={entry.key} className="flex items-start gap-3 px-4 py-2.5">
          <div className="min-w-0 flex-1 wrap-anywhere">
            <p className="text-muted">
              {entry.badge} <Subject entry={entry} naming={naming} /> · {entry.by} ·{' '}
              <Ago date={new Date(entry.at)} />
            </p>
            {entry.text && <p className="mt-1 whitespace-pre-line">{entry.text}</p>}
          </div>
          {!readOnly && <Remove entry={entry} />}
        </li>
      ))}
    </ul>
  );
}
