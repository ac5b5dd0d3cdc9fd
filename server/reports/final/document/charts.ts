import { signedPoints } from '@/server/domain/comparison/wording';
import { percent } from '@/server/domain/words';
import { type Report, SIDES } from '../model';
import { type Chart, type Colour, type Shape, WIDTH } from './blocks';
import type { ShownRun } from './subject';

type Anchor = Extract<Shape, { kind: 'label' }>['anchor'];
type Point = [x: number, y: number];

function line([x1, y1]: Point, [x2, y2]: Point, colour: Colour, width = 0.5): Shape {
  return { kind: 'line', x1, y1, x2, y2, colour, width };
}
const dot = ([x, y]: Point, colour: Colour): Shape => ({ kind: 'dot', x, y, colour });
function label([x, y]: Point, text: string, anchor: Anchor, colour: Colour = 'muted'): Shape {
  return { kind: 'label', x, y, text, anchor, colour };
}

/** Round ticks that cover `low` to `high`, and where a value falls between `from` and `to`. */
function axis(low: number, high: number, from: number, to: number, leastStep = 1e-6) {
  const rough = Math.max((high - low) / 5, leastStep);
  const unit = 10 ** Math.floor(Math.log10(rough) + 1e-9);
  const step = unit * ([1, 2, 5].find((factor) => factor * unit >= rough * (1 - 1e-9)) ?? 10);
  const first = Math.floor(low / step + 1e-9);
  const steps = Math.max(1, Math.ceil(high / step - 1e-9) - first);
  return {
    ticks: Array.from({ length: steps + 1 }, (_unused, i) => Number(((first + i) * step).toPrecision(6))),
    at: (value: number) => from + ((value / step - first) / steps) * (to - from),
  };
}

type Axis = ReturnType<typeof axis>;

const scale = ({ ticks, at }: Axis, y: number, name: (tick: number) => string): Shape[] => [
  line([at(Math.min(...ticks)), y], [at(Math.max(...ticks)), y], 'muted'),
  ...ticks.flatMap((tick) => [
    line([at(tick), y], [at(tick), y + 3], 'muted'),
    label([at(tick), y + 13], name(tick), 'middle'),
  ]),
];

const wholePercent = (fraction: number) => `${Math.round(100 * fraction)}%`;
const wholePoints = (fraction: number) => signedPoints(fraction).replace(/\.0$/, '');

function whisker({ at }: Axis, y: number, value: number, [low, high]: Point, colour: Colour): Shape[] {
  return [
    line([at(low), y], [at(high), y], colour, 1.4),
    ...[low, high].map((end) => line([at(end), y - 3.5], [at(end), y + 3.5], colour, 1.1)),
    dot([at(value), y], colour),
  ];
}

/** The two rates on the left, and the paired difference on the right. */
export function resultChart({ comparison }: Report): Chart {
  const { difference, interval } = comparison;
  const [top, bottom, split] = [16, 76, 282];
  const rates = axis(0, 1, 16, split - 40);
  const gap = axis(Math.min(interval[0], -0.01), Math.max(interval[1], 0.01), split + 8, WIDTH - 10, 0.01);
  const inside = (x: number) => Math.min(Math.max(x, 30), WIDTH - 12);
  const shapes = [
    label([0, 8], 'Resolved rate', 'start', 'ink'),
    ...scale(rates, bottom, wholePercent),
    ...SIDES.flatMap((side, i) => {
      const [y, { rate, interval: range }] = [top + 17 + 27 * i, comparison[side]];
      return [
        label([0, y + 3], side.toUpperCase(), 'start', side),
        line([rates.at(0), y], [rates.at(1), y], 'rule'),
        ...whisker(rates, y, rate, range, side),
        label([inside(rates.at(rate)), y - 7], percent(rate), 'middle', side),
      ];
    }),
    label([split, 8], 'Paired difference, B − A, in points', 'start', 'ink'),
    ...scale(gap, bottom, wholePoints),
    line([gap.at(0), top], [gap.at(0), bottom], 'rule', 1),
    ...whisker(gap, top + 32, difference, interval, 'ink'),
    label([inside(gap.at(difference)), top + 25], signedPoints(difference), 'middle', 'ink'),
  ];
  const caption =
    'Dots are estimates and bars are 95% intervals. The paired difference decides, not the rates’ overlap.';
  return { kind: 'chart', height: bottom + 18, shapes, caption };
}

interface Difference {
  shown: ShownRun;
  difference: number;
  interval: Point;
}

/** Each arm's difference from the baseline. */
export function differencesChart(rows: readonly Difference[], caption: string): Chart {
  const ends = rows.flatMap(({ interval }) => interval);
  const gap = axis(Math.min(...ends, -0.01), Math.max(...ends, 0.01), 30, WIDTH - 14, 0.01);
  const [top, step] = [14, 15];
  const bottom = top + step * rows.length + 4;
  const shapes = [
    label([0, 8], 'Difference from the baseline, in points', 'start', 'ink'),
    ...scale(gap, bottom, wholePoints),
    line([gap.at(0), top], [gap.at(0), bottom], 'rule', 1),
    ...rows.flatMap(({ shown: { letter, colour }, difference, interval }, i) => {
      const y = top + step * (i + 0.6);
      return [label([0, y + 3], letter, 'start', colour), ...whisker(gap, y, difference, interval, colour)];
    }),
  ];
  return { kind: 'chart', height: bottom + 18, shapes, caption };
}

export const dollarTick = (amount: number): string =>
  `$${amount.toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: 6 })}`;

const PLOT = { left: 30, right: WIDTH - 20, top: 20, bottom: 130 };
const RATES = axis(0, 1, PLOT.bottom, PLOT.top);

/** The resolved rate upwards, and anything across. */
function plot(
  x: Axis,
  xTitle: string,
  xName: (tick: number) => string,
  data: Shape[],
  caption: string,
): Chart {
  const { left, right, bottom } = PLOT;
  const shapes = [
    label([0, 8], 'Resolved rate', 'start', 'ink'),
    ...RATES.ticks.flatMap((tick) => [
      line([left, RATES.at(tick)], [right, RATES.at(tick)], 'rule'),
      label([left - 5, RATES.at(tick) + 3], wholePercent(tick), 'end'),
    ]),
    ...scale(x, bottom, xName),
    label([(left + right) / 2, bottom + 27], xTitle, 'middle', 'ink'),
    ...data,
  ];
  return { kind: 'chart', height: bottom + 31, shapes, caption };
}

const LETTER_ROOM = 9;

export function costChart(
  arms: readonly { shown: ShownRun; rate: number; cost: number; onFrontier: boolean }[],
): Chart {
  const x = axis(0, Math.max(...arms.map(({ cost }) => cost)), PLOT.left, PLOT.right);
  const placed = arms
    .map((arm) => ({ ...arm, at: [x.at(arm.cost), RATES.at(arm.rate)] satisfies Point }))
    .sort((one, other) => one.cost - other.cost);
  const frontier = placed.filter(({ onFrontier }) => onFrontier).map(({ at }) => at);
  const letters: Point[] = [];
  const marks = placed.flatMap(({ at, shown: { letter, colour } }) => {
    const spot: Point = [at[0] - 7, at[1] - 5];
    while (letters.some((taken) => Math.hypot(taken[0] - spot[0], taken[1] - spot[1]) < LETTER_ROOM))
      spot[0] += 2;
    letters.push(spot);
    return [dot(at, colour), label(spot, letter, 'start', colour)];
  });
  const path = frontier.slice(1).map((point, n) => line(frontier[n] ?? point, point, 'muted', 1));
  const caption = `Up and to the left is better.${path.length > 0 ? ' The line joins the arms that no other beats on both.' : ''}`;
  return plot(x, 'Cost per attempt', dollarTick, [...path, ...marks], caption);
}

interface Curves {
  series: { shown: ShownRun; points: Point[] }[];
  /** Holds each rate until the next point. */
  stepped: boolean;
  xTitle: string;
  xName: (tick: number) => string;
  caption: string;
}

/** Each run's rate over turns or spend. Later runs are drawn thinner, so that all show where they coincide, and in grey. */
export function curveChart({ series, stepped, xTitle, xName, caption }: Curves): Chart {
  const { left, right, bottom } = PLOT;
  const xs = series.flatMap(({ points }) => points.map(([value]) => value));
  const x = axis(Math.min(...xs), Math.max(...xs), left, right, stepped ? 1e-6 : 1);
  const curves = series.flatMap(({ shown: { letter, colour }, points }, i) => {
    const width = 2.4 - (1.4 * i) / Math.max(1, series.length - 1);
    const own = points.map(([value, rate]): Point => [x.at(value), RATES.at(rate)]);
    // A run that spent less, or stopped sooner, keeps its last rate.
    const placed: Point[] = [...own, [x.at(Math.max(...xs)), own.at(-1)?.[1] ?? bottom]];
    const path = placed.flatMap((point, n): Point[] =>
      stepped && n > 0 ? [[point[0], placed[n - 1]?.[1] ?? bottom], point] : [point],
    );
    const key = right - Math.min(40, (right - 70) / series.length) * (series.length - i);
    return [
      ...path.slice(1).map((point, n) => line(path[n] ?? point, point, colour, width)),
      ...(stepped ? [] : own.map((point) => dot(point, colour))),
      line([key + 14, 5], [key + 28, 5], colour, width),
      label([key + 32, 8], letter, 'start', colour),
    ];
  });
  return plot(x, xTitle, xName, curves, caption);
}
