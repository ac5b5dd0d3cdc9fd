import clsx from 'clsx';
import { Flag } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Outputs } from '@/components/api/client';
import { STATE_MARKS } from '@/components/attempts/marks';
import { ValidationCounts } from '@/components/tasks/validation';
import { MarkIcon } from '@/components/ui/badge';
import { formatCount, formatPercent, formatRoughly, formatSpend } from '@/components/ui/format';
import { Ago, Elapsed } from '@/components/ui/time';
import { ViewLink } from '@/components/ui/url-controls';
import { dollars } from '@/server/domain/pricing';
import { countBehind } from '@/server/domain/statistics';
import { VERDICTS } from '@/server/domain/verdict';
import { plural } from '@/server/domain/words';
import { formatInterval, IntervalGauge, ProgressBar, progressOf, Score } from './score';

const Stat = ({ title, children }: { title: string; children: ReactNode }) => (
  <section aria-label={title} className="space-y-2 p-4">
    <h2 className="text-xs font-medium text-muted">{title}</h2>
    {children}
  </section>
);

const FIGURE = 'text-2xl/9 xl:text-3xl font-semibold tracking-tight whitespace-nowrap tabular-nums';

function WithoutFlagged({ run: { flagged, unflaggedRate: rate } }: { run: Outputs['runs']['get'] }) {
  return (
    <p className="text-muted tabular-nums">
      <Flag className="mr-1 inline text-warn" />
      Without{' '}
      <ViewLink to={{ tab: null, show: 'flagged' }} className="link">
        {plural(flagged, 'flagged attempt')}
      </ViewLink>
      :{' '}
      {rate ? (
        <>
          <b className="font-semibold text-ink">{formatPercent(rate.value)}</b>{' '}
          <span className="whitespace-nowrap">
            ({countBehind(rate)}, CI {formatInterval(rate)})
          </span>
        </>
      ) : (
        'no verdict is left'
      )}
    </p>
  );
}

function Spend({ run: { spend, maxCost, experimentId } }: { run: Outputs['runs']['get'] }) {
  return (
    <Stat title="Spend">
      <p className={FIGURE}>{formatSpend(spend)}</p>
      <p className="-mt-2 text-muted">
        {maxCost === null
          ? 'No cap'
          : `Of ${experimentId ? 'its experiment’s' : 'a'} ${dollars(maxCost)} cap`}
        {!spend.complete && <span className="block">Has unpriced calls</span>}
      </p>
    </Stat>
  );
}

export function RunSummary({ run }: { run: Outputs['runs']['get'] }) {
  const { done, total } = progressOf(run.counts);
  const isValidation = run.kind === 'validation';
  return (
    <div
      className={clsx(
        'card grid divide-x',
        run.usesModel
          ? 'grid-cols-[1fr_1fr_11rem_10rem] xl:grid-cols-[2fr_2fr_1.1fr_1.1fr]'
          : 'grid-cols-[2fr_2.2fr_1.2fr]',
      )}
    >
      {isValidation ? (
        <Stat title="Validation">
          <ValidationCounts counts={run.validations} />
          <p className="text-muted">
            An untouched task should be unresolved, and its reference fix resolved. A task that was validated
            again later is not counted here.
          </p>
        </Stat>
      ) : (
        <Stat title="Resolved">
          <Score run={run} large />
          {run.rate && <IntervalGauge rate={run.rate} />}
          {run.flagged > 0 && <WithoutFlagged run={run} />}
        </Stat>
      )}
      <Stat title="Progress">
        <div>
          <p className="flex items-center gap-2 text-muted">
            <span className={`${FIGURE} text-ink`}>{formatCount(done)}</span> of {plural(total, 'attempt')}
          </p>
          <p className="flex flex-wrap gap-x-3 text-muted">
            {VERDICTS.filter((verdict) => !isValidation || verdict === 'technical_failure').map((verdict) => (
              <span key={verdict} className="inline-flex items-center gap-1">
                <MarkIcon mark={STATE_MARKS[verdict]} />
                {verdict === 'technical_failure'
                  ? plural(run.counts[verdict], 'technical failure')
                  : `${formatCount(run.counts[verdict])} ${verdict}`}
              </span>
            ))}
          </p>
        </div>
        <ProgressBar run={run} />
      </Stat>
      <Stat title="Time worked">
        <p className={FIGURE}>
          <Elapsed of={run} running={run.status === 'running'} />
        </p>
        <p className="-mt-2 text-muted">
          {run.timeLeftMs === null ? (
            <>
              {run.labels.includes('imported_logs') ? 'Imported' : 'Launched'} <Ago date={run.createdAt} />
            </>
          ) : (
            `About ${formatRoughly(run.timeLeftMs)} left`
          )}
        </p>
      </Stat>
      {run.usesModel && <Spend run={run} />}
    </div>
  );
}
