import { meanBy } from 'es-toolkit';

/*
 * Tests and intervals that stay valid however often they are looked at, for the mean of values from 0 to 1.
 * A gambler bets on each value that it exceeds a supposed mean. If the true mean is no higher, the chance that
 * the stake ever grows k-fold is at most 1/k (Ville's inequality).
 */

/** How often each value was seen. Their order does not matter. */
export type Observations = readonly (readonly [value: number, count: number])[];

const GAMBLERS = 32;
/** The share of their wealth that each gambler bets, every time. They are closest together near 0 and 1. */
const BETS = Array.from(
  { length: GAMBLERS },
  (_unused, i) => Math.sin((Math.PI * (i + 0.5)) / (2 * GAMBLERS)) ** 2,
);
const HALVINGS = 40;

function meanOf(seen: Observations): number {
  let [total, size] = [0, 0];
  for (const [value, count] of seen) [total, size] = [total + value * count, size + count];
  return size > 0 ? total / size : 0;
}

/** Every entry is read many times, so equal values become one. */
function merged(seen: Observations): Observations {
  const counts = new Map<number, number>();
  for (const [value, count] of seen) counts.set(value, (counts.get(value) ?? 0) + count);
  return [...counts];
}

const mirrored = (seen: Observations): Observations => seen.map(([value, count]) => [1 - value, count]);

/** The evidence that the mean is above `supposed`. */
const wealth = (seen: Observations, supposed: number): number =>
  meanBy(BETS, (bet) => {
    let growth = 0;
    for (const [value, count] of seen) growth += count * Math.log1p(bet * (value / supposed - 1));
    return Math.exp(growth);
  });

/** The two-sided p-value of the mean being `supposed`. */
export function sequentialTest(given: Observations, supposed: number): number {
  const seen = merged(given);
  const evidence = meanOf(seen) > supposed ? wealth(seen, supposed) : wealth(mirrored(seen), 1 - supposed);
  return Math.min(1, 2 / evidence);
}

function lowerEnd(seen: Observations, alpha: number): number {
  let [refuted, possible] = [0, meanOf(seen)];
  if (possible === 0) return 0;
  for (let i = 0; i < HALVINGS; i++) {
    const middle = (refuted + possible) / 2;
    if (wealth(seen, middle) >= 2 / alpha) refuted = middle;
    else possible = middle;
  }
  return refuted;
}

/** A confidence sequence: the chance that it misses the mean at any look at all is at most `alpha`. */
export function sequentialInterval(given: Observations, alpha: number): [number, number] {
  const seen = merged(given);
  return [lowerEnd(seen, alpha), 1 - lowerEnd(mirrored(seen), alpha)];
}
