import clsx from 'clsx';
import { Flag, TriangleAlert } from 'lucide-react';
import type { Outputs } from '@/components/api/client';
import { AdjustedRate } from '@/components/judgement/adjusted-rate';
import { formatCount, formatPercent } from '@/components/ui/format';
import type { RunCounts } from '@/server/domain/run';
import { countBehind, type Interval, type PassRate } from '@/server/domain/statistics';
import { plural } from '@/server/domain/words';
import { RunLabels } from './marks';

type Run = Pick<Outputs['runs']['get'], 'rate' | 'adjusted' | 'counts' | 'labels' | 'kind' | 'flagged'>;

export function progressOf(counts: RunCounts) {
  const done = counts.resolved + counts.unresolved + counts.technical_failure + counts.unscored;
  return { done, total: done + counts.pending };
}

/** The rate as a dot, and its interval as a band, on a scale from 0 to 100%. */
export function IntervalGauge({ rate: { value, low, high } }: { rate: PassRate }) {
  return (
    <div aria-hidden className="relative mx-1 h-2">
      <div className="absolute inset-x-0 top-1/2 h-px bg-line-strong" />
      <div
        className="absolute inset-y-px rounded-full bg-accent/25"
        style={{ left: `${low * 100}%`, right: `${(1 - high) * 100}%` }}
      />
      <div
        className="absolute size-2 -translate-x-1/2 rounded-full bg-accent"
        style={{ left: `${value * 100}%` }}
      />
    </div>
  );
}

/** Rounded outwards. */
export const formatInterval = ({ low, high }: Interval): string =>
  `${Math.floor(low * 100)}–${Math.ceil(high * 100)}%`;

/** A rate never appears without its interval, its technical failures and its labels. */
export function Score({
  run: { rate, adjusted, counts, labels, flagged },
  large,
}: {
  run: Run;
  large?: boolean;
}) {
  const failures = counts.technical_failure;
  return (
    <div className="tabular-nums">
      <div className="flex flex-wrap items-center gap-x-2">
        <span className={clsx('font-semibold', large && 'text-2xl/9 tracking-tight xl:text-3xl')}>
          {rate ? formatPercent(rate.value) : <span className="font-normal text-muted">–</span>}
        </span>
        {rate && <span className="text-muted">{countBehind(rate)}</span>}
        <RunLabels labels={labels} />
      </div>
      <div className={clsx('flex flex-wrap gap-x-1.5 text-muted', !large && 'text-xs')}>
        {rate ? (
          <>
            <span title="95% interval, for tasks like these from the same repositories">
              95% CI {formatInterval(rate)} ·
            </span>
            <span className={clsx('inline-flex items-center gap-1', failures > 0 && 'font-medium text-warn')}>
              {failures > 0 && <TriangleAlert className="size-3" />}
              {plural(failures, 'technical failure')}
            </span>
            {flagged > 0 && !large && (
              <span className="inline-flex items-center gap-1 text-warn">
                <Flag className="size-3" /> {formatCount(flagged)} flagged
              </span>
            )}
          </>
        ) : counts.unscored > 0 ? (
          'Not scored: there are no tests'
        ) : (
          'No verdicts'
        )}
      </div>
      {adjusted && <AdjustedRate of={adjusted} large={large} />}
    </div>
  );
}

export function ProgressBar({ run: { counts, kind } }: { run: Pick<Run, 'counts' | 'kind'> }) {
  const { done, total } = progressOf(counts);
  const parts: [count: number, className: string][] =
    kind === 'validation'
      ? [[done, 'bg-muted']]
      : [
          [counts.resolved, 'bg-pass'],
          [counts.unresolved, 'bg-fail/35'],
          [counts.technical_failure, 'bg-warn'],
          [counts.unscored, 'bg-muted'],
        ];
  return (
    <div
      role="progressbar"
      aria-label="Finished attempts"
      aria-valuemax={total}
      aria-valuenow={done}
      className="flex h-1.5 overflow-hidden rounded-full bg-line"
    >
      {parts.map(([count, className]) => (
        <div
          key={className}
          className={clsx('transition-[width]', className)}
          style={{ width: `${(100 * count) / Math.max(1, total)}%` }}
        />
      ))}
    </div>
  );
}
