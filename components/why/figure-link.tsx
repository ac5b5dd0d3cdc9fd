import clsx from 'clsx';
import type { ReactNode } from 'react';
import type { Outputs } from '@/components/api/client';
import { useUrlState } from '@/components/api/use-url-state';
import { ViewLink } from '@/components/ui/url-controls';
import { type AttemptGroup, CAUSE_GROUPS, CAUSES, HABIT_GROUPS } from '@/server/domain/causes';

export type Report = Outputs['why']['get'];
export type NamedRun = Report['runs'][number] & { name: string };

export const LIST_ID = 'why-attempts';

/** The attempts that the address asks for. */
export function useGroup(runIds: string[]): { group: AttemptGroup; of: string | undefined } {
  const url = useUrlState();
  const [of, by] = [url.oneOf('of', runIds), url.oneOf('list', CAUSE_GROUPS)];
  const [cause, tool] = [url.oneOf('which', CAUSES), url.text('which')];
  if (cause && by) return { group: { by, value: cause }, of };
  if (tool && url.text('list') === 'tool') return { group: { by: 'tool', value: tool }, of };
  return { group: { by: url.oneOf('list', HABIT_GROUPS) ?? 'failed' }, of };
}

interface Props {
  run: NamedRun;
  group: AttemptGroup;
  /** What the figure is, for those who cannot see its row. */
  label: string;
  isEmpty?: boolean;
  className?: string;
  children: ReactNode;
}

/** A figure that opens the attempts behind it. */
export function FigureLink({ run, group, label, isEmpty, className, children }: Props) {
  const url = useUrlState();
  if (isEmpty) return <span className={clsx('text-muted', className)}>{children}</span>;
  const to = { list: group.by, which: 'value' in group ? group.value : undefined, of: run.run_id };
  const isOpen = Object.entries(to).every(([key, value]) => url.text(key) === value);
  return (
    <ViewLink
      to={to}
      title={`${label}: ${run.name}`}
      aria-current={isOpen}
      onClickCapture={() => document.getElementById(LIST_ID)?.scrollIntoView({ block: 'start' })}
      className={clsx('link', isOpen && '-mx-1 rounded bg-accent-soft px-1', className)}
    >
      {children}
    </ViewLink>
  );
}
