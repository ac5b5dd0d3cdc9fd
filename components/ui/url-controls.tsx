import clsx from 'clsx';
import { ChevronLeft, ChevronRight, Search } from 'lucide-react';
import { type ComponentProps, type ReactNode, useEffect, useRef } from 'react';
import { type UrlChanges, useUrlState } from '@/components/api/use-url-state';
import { type Mark, MarkIcon } from './badge';
import { Button } from './button';
import { formatCount } from './format';

const TYPING_PAUSE_MS = 200;

/** A link to another view of the same page. It needs no trip to the server. */
export function ViewLink({ to, ...props }: ComponentProps<'a'> & { to: UrlChanges }) {
  const url = useUrlState();
  return (
    <a
      href={url.href(to)}
      onClick={(event) => {
        if (event.metaKey || event.ctrlKey || event.shiftKey) return;
        event.preventDefault();
        url.set(to, 'pushState');
      }}
      {...props}
    />
  );
}

export function SearchBox({ label, param = 'q', wide }: { label: string; param?: string; wide?: boolean }) {
  const url = useUrlState();
  const value = url.text(param) ?? '';
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  useEffect(() => {
    if (input.current && input.current !== document.activeElement) input.current.value = value;
  }, [value]);
  useEffect(() => () => clearTimeout(timer.current), []);
  return (
    <div className={clsx('relative w-56 shrink-0', wide && 'grow')}>
      <Search className="pointer-events-none absolute top-[9px] left-2.5 text-muted" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        defaultValue={value}
        maxLength={200}
        className="control w-full pl-8"
        onChange={({ target }) => {
          clearTimeout(timer.current);
          timer.current = setTimeout(() => url.set({ [param]: target.value }), TYPING_PAUSE_MS);
        }}
      />
    </div>
  );
}

export interface Choice {
  /** Undefined for the default, which leaves the address bare. */
  value: string | undefined;
  label: string;
  count?: number;
  mark?: Mark;
}

interface Choices {
  label: string;
  param: string;
  current: string | undefined;
  choices: Choice[];
}

const Count = ({ value }: { value?: number }) =>
  value !== undefined && (
    <span className="text-xs font-normal text-muted tabular-nums">{formatCount(value)}</span>
  );

export function Filter({ label, param, current, choices }: Choices) {
  return (
    <div role="group" aria-label={label} className="flex flex-wrap gap-0.5 rounded-lg bg-inset p-0.5">
      {choices.map(({ value, label, count, mark }) => (
        <ViewLink
          key={value ?? ''}
          to={{ [param]: value }}
          aria-current={value === current}
          className={clsx(
            'flex h-7 items-center gap-1.5 rounded-md border px-2.5 font-medium whitespace-nowrap',
            value === current
              ? 'border-line-strong bg-surface'
              : 'border-transparent text-muted hover:text-ink',
          )}
        >
          {mark && <MarkIcon mark={mark} />}
          {label} <Count value={count} />
        </ViewLink>
      ))}
    </div>
  );
}

/** `resets` is the part of the address that belongs to one tab. */
export function Tabs({
  current,
  choices,
  resets = { q: null },
}: Pick<Choices, 'current' | 'choices'> & { resets?: UrlChanges }) {
  return (
    <nav aria-label="Views" className="flex gap-5 border-b">
      {choices.map(({ value, label, count }) => (
        <ViewLink
          key={label}
          to={{ tab: value, ...resets }}
          aria-current={value === current}
          className={clsx(
            '-mb-px flex h-9 items-center gap-1.5 border-b-2 font-medium',
            value === current ? 'border-ink' : 'border-transparent text-muted hover:text-ink',
          )}
        >
          {label} <Count value={count} />
        </ViewLink>
      ))}
    </nav>
  );
}

export const Toolbar = ({ children }: { children: ReactNode }) => (
  <div className="flex flex-wrap items-center gap-2">{children}</div>
);

export function Pager({ of: { page, size, total } }: { of: { page: number; size: number; total: number } }) {
  const url = useUrlState();
  if (total <= size) return null;
  const turnTo = (page: number) => url.set({ page }, 'pushState');
  return (
    <nav aria-label="Pages" className="flex items-center justify-end gap-2">
      <span className="mr-1 text-muted tabular-nums">
        {formatCount((page - 1) * size + 1)}–{formatCount(Math.min(total, page * size))} of{' '}
        {formatCount(total)}
      </span>
      <Button aria-label="Previous page" disabled={page === 1} onClick={() => turnTo(page - 1)}>
        <ChevronLeft />
      </Button>
      <Button aria-label="Next page" disabled={page * size >= total} onClick={() => turnTo(page + 1)}>
        <ChevronRight />
      </Button>
    </nav>
  );
}
