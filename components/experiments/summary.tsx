import clsx from 'clsx';
import { sumBy } from 'es-toolkit';
import { Hourglass, Scale, Trophy } from 'lucide-react';
import { ProgressBar, progressOf } from '@/components/runs/score';
import { TONES } from '@/components/ui/badge';
import { formatCount, formatSpend } from '@/components/ui/format';
import { Ago } from '@/components/ui/time';
import { dollars } from '@/server/domain/pricing';
import { plural } from '@/server/domain/words';
import type { Experiment } from './result';

const FIGURE = 'font-semibold text-ink';

/** The answer, and what it took. */
export function Summary({
  experiment: { result, counts, spend, maxCost, createdAt },
}: {
  experiment: Experiment;
}) {
  const { done, total } = progressOf(counts);
  const saved = sumBy(result.arms, ({ stopped, unfinished }) => (stopped ? unfinished : 0));
  const Icon = result.winner ? Trophy : result.finished ? Scale : Hourglass;
  return (
    <section aria-label="Result" className="card">
      <div className="flex gap-3.5 p-4 sm:items-center sm:py-5">
        <span
          className={clsx(
            'grid size-10 shrink-0 place-items-center rounded-lg',
            TONES[result.winner ? 'pass' : 'neutral'].fill,
          )}
        >
          <Icon className="size-5" />
        </span>
        <div className="max-w-4xl space-y-1 wrap-anywhere">
          <h2 className="text-base font-medium sm:text-lg">{result.sentence}</h2>
          {result.adjusted && (
            <p className="text-muted">Those are the tested verdicts. {result.adjusted.sentence}</p>
          )}
        </div>
      </div>
      <div className="flex flex-wrap items-center gap-x-8 gap-y-1.5 border-t px-4 py-2.5 text-muted tabular-nums">
        <div className="flex items-center gap-3">
          <div className="w-28">
            <ProgressBar run={{ counts, kind: 'run' }} />
          </div>
          <p>
            <b className={FIGURE}>{formatCount(done)}</b> of {plural(total, 'attempt')}
          </p>
        </div>
        {saved > 0 && (
          <p>
            <b className={FIGURE}>{formatCount(saved)}</b> saved by stopping early
          </p>
        )}
        <p>
          Spend: <b className={FIGURE}>{formatSpend(spend)}</b>
          {maxCost === null ? ', with no cap' : ` of a ${dollars(maxCost)} cap`}
        </p>
        <p className="sm:ml-auto">
          Launched <Ago date={createdAt} />
        </p>
      </div>
    </section>
  );
}
