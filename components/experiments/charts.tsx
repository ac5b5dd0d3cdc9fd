import type { UseQueryResult } from '@tanstack/react-query';
import { Chart, type Drawing } from '@/components/analysis/chart';
import { colour, NamedBars } from '@/components/analysis/pictures';
import { RateAgainstCost } from '@/components/compare/cost-pictures';
import { formatDollars, formatDuration, formatPercent } from '@/components/ui/format';
import type { Experiment } from './result';

const listed = (names: string[], type?: Intl.ListFormatType) =>
  new Intl.ListFormat('en-GB', { type }).format(names);

function drawCost({ result: { arms, frontier } }: Experiment): Drawing | null {
  const points = arms.flatMap(
    ({ name, cost_per_attempt: cost, rate, interval, on_frontier, dominated_by }) =>
      cost === null || rate === null || !interval || on_frontier === null
        ? []
        : { name, cost, rate, interval, stressed: on_frontier, beatenBy: dominated_by },
  );
  const unpriced = arms
    .filter((arm) => arm.rate !== null && arm.cost_per_attempt === null && !arm.labels.includes('oracle'))
    .map(({ name }) => name);
  const gap = unpriced.length > 0 ? `Left out, because the cost is unknown: ${listed(unpriced)}.` : '';
  if (points.length === 0) return null;
  return {
    summary: `No arm beats ${listed(frontier, 'disjunction')} on both rate and the cost of an attempt. ${gap}`,
    picture: <RateAgainstCost points={points} />,
    table: [
      ['Arm', 'Cost of an attempt', 'Rate', 'Beaten on both by'],
      ...points.map(({ name, cost, rate, beatenBy }) => [
        name,
        formatDollars(cost),
        formatPercent(rate),
        beatenBy.join(', ') || 'None',
      ]),
    ],
  };
}

const duration = (seconds: number) => formatDuration(1000 * seconds);

function drawTime({ result: { arms } }: Experiment): Drawing | null {
  const timed = arms
    .flatMap(({ name, time }) => (time ? { name, ...time } : []))
    .sort((a, b) => a.median_seconds - b.median_seconds);
  if (timed.length === 0) return null;
  const bars = timed.map(({ name, median_seconds: value }, i) => ({
    name,
    value,
    text: duration(value),
    fill: colour(i === 0 ? 'accent' : 'line-strong'),
  }));
  return {
    summary: `The median time of an attempt. It is shortest for ${timed[0]?.name}.`,
    picture: <NamedBars bars={bars} />,
    table: [
      ['Arm', 'Median', 'Mean', 'In all'],
      ...timed.map((arm) => [
        arm.name,
        ...[arm.median_seconds, arm.mean_seconds, arm.total_seconds].map(duration),
      ]),
    ],
  };
}

export function ExperimentCharts({ query }: { query: UseQueryResult<Experiment, { message: string }> }) {
  return (
    <div className="grid auto-cols-[minmax(0,1fr)] gap-4 empty:hidden md:grid-flow-col">
      <Chart title="Rate against cost" query={query} draw={drawCost} />
      <Chart title="Time" query={query} draw={drawTime} />
    </div>
  );
}
