import {
  CartesianGrid,
  ErrorBar,
  LabelList,
  Legend,
  Line,
  LineChart,
  Scatter,
  ScatterChart,
  Tooltip,
  XAxis,
  YAxis,
} from 'recharts';
import { AXIS, colour, FRAME, HEIGHT, LEGEND, STILL, TOOLTIP } from '@/components/analysis/pictures';
import { formatDollars, formatPercent } from '@/components/ui/format';

const COST_AXIS = {
  ...AXIS,
  type: 'number',
  domain: [0, 'auto'] as [number, 'auto'],
  tickFormatter: (amount: number) => `$${Number(amount.toPrecision(3))}`,
} as const;
const RATE_AXIS = {
  ...AXIS,
  type: 'number',
  width: 42,
  domain: [0, 1] as [number, number],
  tickFormatter: (rate: number) => `${rate * 100}%`,
} as const;

export interface CostPoint {
  name: string;
  cost: number;
  rate: number;
  interval: [number, number];
  stressed: boolean;
}

/** About the room that a name takes, as a share of each axis. */
const NAME = { cost: 0.3, rate: 0.09 };

/** The rate at which each point's name stands. A name moves down until it is clear of those above. */
function nameHeights(points: CostPoint[], dearest: number): Map<CostPoint, number> {
  const heights = new Map<CostPoint, number>();
  for (const point of points.toSorted((a, b) => b.rate - a.rate)) {
    const near = [...heights].filter(([other]) => Math.abs(other.cost - point.cost) <= NAME.cost * dearest);
    heights.set(point, Math.min(point.rate, ...near.map(([, height]) => height - NAME.rate)));
  }
  const lift = Math.max(0, -Math.min(...heights.values()));
  return new Map(
    [...heights].map(([point, height]) => [
      point,
      height < NAME.rate * points.length ? height + lift : height,
    ]),
  );
}

/** Each run as a named point, with its interval. A line joins the stressed ones. */
export function RateAgainstCost({ points }: { points: CostPoint[] }) {
  const dearest = Math.max(...points.map(({ cost }) => cost));
  const names = [...nameHeights(points, dearest)].map(([{ name, cost }, rate]) => ({ name, cost, rate }));
  const longest = Math.max(...points.map(({ name }) => name.length));
  return (
    <ScatterChart {...FRAME} height={HEIGHT} margin={{ top: 10, right: Math.min(140, 16 + 7 * longest) }}>
      <CartesianGrid vertical={false} stroke={colour('line')} />
      <XAxis {...COST_AXIS} dataKey="cost" />
      <YAxis {...RATE_AXIS} dataKey="rate" />
      <Scatter
        {...STILL}
        data={points.filter(({ stressed }) => stressed).sort((a, b) => a.cost - b.cost)}
        line={{ stroke: colour('accent'), strokeDasharray: '4 3' }}
        fill="none"
      />
      {points.map(({ interval: [low, high], stressed, ...point }, i) => {
        const stroke = colour(stressed ? 'accent' : 'muted');
        return (
          <Scatter
            key={i}
            {...STILL}
            data={[{ ...point, reach: [point.rate - low, high - point.rate] }]}
            fill={stressed ? stroke : colour('surface')}
            stroke={stroke}
            strokeWidth={2}
          >
            <ErrorBar {...STILL} dataKey="reach" direction="y" width={4} stroke={stroke} />
          </Scatter>
        );
      })}
      <Scatter {...STILL} data={names} fill="none">
        <LabelList
          dataKey="name"
          position="right"
          offset={6}
          width={400}
          fill={colour('ink')}
          stroke="none"
        />
      </Scatter>
    </ScatterChart>
  );
}

/** B is solid, and A dashed. */
export function RatesOverCap({ rows }: { rows: { cap: number; a: number; b: number }[] }) {
  const line = { ...STILL, type: 'stepAfter', dot: false, strokeWidth: 2 } as const;
  return (
    <LineChart {...FRAME} height={HEIGHT} data={rows} margin={{ top: 10, right: 24 }}>
      <CartesianGrid vertical={false} stroke={colour('line')} />
      <XAxis {...COST_AXIS} dataKey="cap" />
      <YAxis {...RATE_AXIS} />
      <Tooltip
        {...TOOLTIP}
        formatter={(rate) => formatPercent(Number(rate))}
        labelFormatter={(cap) => `Up to ${formatDollars(Number(cap))}`}
        cursor={{ stroke: colour('line-strong') }}
      />
      <Legend {...LEGEND} iconType="plainline" iconSize={18} />
      <Line {...line} name="Run B" dataKey="b" stroke={colour('accent')} />
      <Line {...line} name="Run A" dataKey="a" stroke={colour('muted')} strokeDasharray="6 3" />
    </LineChart>
  );
}
