import clsx from 'clsx';
import { Gavel } from 'lucide-react';
import { formatPercent } from '@/components/ui/format';
import { type AdjustedRate as Adjusted, countAdjustments } from '@/server/domain/judgement';
import { countBehind } from '@/server/domain/statistics';

/** Stands under the tested rate. */
export function AdjustedRate({ of, large }: { of: Adjusted; large?: boolean }) {
  return (
    <p className={clsx('text-muted', large ? 'mt-1' : 'text-xs')}>
      <Gavel className={clsx('mr-1 inline text-accent', !large && 'size-3')} />
      With {countAdjustments(of)}:{' '}
      {of.rate ? (
        <span className="whitespace-nowrap">
          <b className="font-semibold text-ink">{formatPercent(of.rate.value)}</b> ({countBehind(of.rate)})
        </span>
      ) : (
        'no verdict is left'
      )}
    </p>
  );
}
