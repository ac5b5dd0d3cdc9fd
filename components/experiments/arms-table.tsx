import clsx from 'clsx';
import { CircleStop, Gavel, TriangleAlert, Trophy } from 'lucide-react';
import Link from 'next/link';
import { routes } from '@/components/api/routes';
import { conclusionMark } from '@/components/compare/sides';
import { RunLabels, STATUS_MARKS } from '@/components/runs/marks';
import { formatInterval } from '@/components/runs/score';
import { Badge, MarkBadge, TONES } from '@/components/ui/badge';
import { formatCount, formatDollars, formatPercent } from '@/components/ui/format';
import { failuresInWords, signedPoints, signedRange } from '@/server/domain/comparison/wording';
import { plural } from '@/server/domain/words';
import type { Arm, Result } from './result';

type Comparison = Result['comparisons'][number];

const EXTENTS = [0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8];
const ROW = 'grid grid-cols-2 gap-x-6 gap-y-2 px-4 md:grid-cols-[minmax(0,3fr)_9rem_minmax(0,4fr)_7rem]';
const WIDE = 'max-md:col-span-2';
const NOTE = 'text-xs text-muted';

/** The gap as a dot and its interval as a bar. All rows share one axis about zero. */
function GapPlot({ of, extent }: { of?: Comparison; extent: number }) {
  const at = (value: number) => `${50 + (50 * value) / extent}%`;
  return (
    <div aria-hidden className="relative mx-1.5 h-6">
      <div className="absolute inset-x-0 top-1/2 h-px bg-line" />
      <div className="absolute inset-y-0 left-1/2 w-px bg-muted" />
      <div className={TONES[of ? conclusionMark(of).tone : 'neutral'].text}>
        {of && (
          <div
            className="absolute top-2 h-2 rounded-full bg-current opacity-30"
            style={{ left: at(of.interval[0]), right: at(-of.interval[1]) }}
          />
        )}
        <div
          className={clsx(
            'absolute top-1.5 size-3 -translate-x-1/2 rounded-full border-2 border-current',
            of ? 'bg-current' : 'bg-surface',
          )}
          style={{ left: at(of?.difference ?? 0) }}
        />
      </div>
    </div>
  );
}

function AgainstBaseline({ arm, result, extent }: { arm: Arm; result: Result; extent: number }) {
  const of = result.comparisons.find((one) => one.arm === arm.name);
  if (arm.is_baseline) return <GapPlot extent={extent} />;
  if (!of) return <p className={`${NOTE} md:text-center`}>No task to compare on yet</p>;
  return (
    <>
      <GapPlot of={of} extent={extent} />
      <div className="mt-1 flex flex-wrap items-center justify-center gap-x-2">
        <MarkBadge mark={conclusionMark(of)} />
        <Link
          href={routes.compare({ a: of.a.id, b: of.b.id })}
          prefetch={false}
          title={`Compare ${arm.name} with ${of.baseline}, task by task`}
          className="link"
        >
          <b className="font-semibold">{signedPoints(of.difference)}</b> points
        </Link>
        <span className={NOTE}>
          {signedRange(of.interval)}, on {plural(of.paired, 'task')}
        </span>
      </div>
      {of.without_failures && <p className={`${NOTE} mt-1`}>{failuresInWords(of.without_failures)}</p>}
    </>
  );
}

function Name({ arm, isWinner }: { arm: Arm; isWinner: boolean }) {
  return (
    <>
      <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
        <Link
          href={routes.run(arm.run_id)}
          prefetch={false}
          className="font-semibold wrap-anywhere hover:underline"
        >
          {arm.name}
        </Link>
        {arm.is_baseline && <Badge>Baseline</Badge>}
        {isWinner && (
          <Badge tone="pass">
            <Trophy /> Best
          </Badge>
        )}
        {!arm.stopped && arm.status !== 'finished' && <MarkBadge mark={STATUS_MARKS[arm.status]} />}
        <RunLabels labels={arm.labels} />
      </div>
      <p className={`${NOTE} wrap-anywhere`}>{arm.title}</p>
      {arm.stopped && (
        <p className={NOTE}>
          <CircleStop className="mr-1 inline size-3" />
          {arm.stopped.sentence}
        </p>
      )}
    </>
  );
}

function Rate({ arm: { rate, interval, resolved, attempts, technical_failures: failures } }: { arm: Arm }) {
  if (rate === null || !interval) return <span className={NOTE}>No verdicts</span>;
  return (
    <>
      <b className="mr-2 text-base font-semibold">{formatPercent(rate)}</b>
      <span className="whitespace-nowrap text-muted">
        {formatCount(resolved)} of {formatCount(attempts)}
      </span>
      <p className={NOTE}>95% CI {formatInterval({ low: interval[0], high: interval[1] })}</p>
      {failures > 0 && (
        <p className="flex items-center gap-1 text-xs font-medium text-warn">
          <TriangleAlert className="size-3" /> {plural(failures, 'technical failure')}
        </p>
      )}
    </>
  );
}

/** The rate with people's overrides and exclusions, where they change it. */
function AdjustedRate({ arm, result }: { arm: Arm; result: Result }) {
  const { rate = null, attempts } = result.adjusted?.arms.find(({ name }) => name === arm.name) ?? {};
  if (rate === null || (rate === arm.rate && attempts === arm.attempts)) return null;
  return (
    <p className="text-xs text-accent" title={`With ${result.adjusted?.summary}`}>
      <Gavel className="mr-1 inline size-3" />
      {formatPercent(rate)} as judged
    </p>
  );
}

function Cost({ arm: { cost, cost_per_resolved: each, attempts, labels } }: { arm: Arm }) {
  if (cost === null)
    return <span className="text-muted">{attempts > 0 && !labels.includes('oracle') ? 'Unknown' : '–'}</span>;
  return (
    <>
      {formatDollars(cost)}
      {each !== null && <p className={NOTE}>{formatDollars(each)}/resolved</p>}
    </>
  );
}

/** Each arm against the baseline. It is a grid, so that a narrow window can stack a row's cells. */
export function ArmsTable({ result }: { result: Result }) {
  const widest = Math.max(0, ...result.comparisons.flatMap(({ interval }) => interval.map(Math.abs)));
  const extent = EXTENTS.find((each) => each >= widest) ?? 1;
  const arms = result.arms.toSorted((a, b) => Number(b.is_baseline) - Number(a.is_baseline));
  return (
    <div className="card">
      <div role="table" aria-label="Arms" className="tabular-nums">
        <div role="row" className={`${ROW} ${NOTE} h-9 items-center border-b font-medium max-md:sr-only`}>
          <div role="columnheader">Arm</div>
          <div role="columnheader">Resolved</div>
          <div role="columnheader" className="flex justify-between gap-2 whitespace-nowrap">
            <span aria-hidden className="font-normal">
              −{100 * extent}
            </span>
            Points against the baseline
            <span aria-hidden className="font-normal">
              +{100 * extent}
            </span>
          </div>
          <div role="columnheader" className="text-right">
            Cost
          </div>
        </div>
        {arms.map((arm) => (
          <div
            key={arm.name}
            role="row"
            aria-label={arm.name}
            className={`${ROW} items-center border-b py-3`}
          >
            <div role="rowheader" className={`${WIDE} normal-nums`}>
              <Name arm={arm} isWinner={arm.name === result.winner} />
            </div>
            <div role="cell">
              <Rate arm={arm} />
              <AdjustedRate arm={arm} result={result} />
            </div>
            <div role="cell" className={clsx(WIDE, 'max-md:order-last', arm.is_baseline && 'max-md:hidden')}>
              <AgainstBaseline arm={arm} result={result} extent={extent} />
            </div>
            <div role="cell" className="text-right">
              <Cost arm={arm} />
            </div>
          </div>
        ))}
      </div>
      <p className={`${NOTE} px-4 py-2.5`}>{result.method} A bar that crosses the line may be chance.</p>
    </div>
  );
}
