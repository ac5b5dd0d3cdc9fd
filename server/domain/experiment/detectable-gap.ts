import { signTest } from '../comparison/paired';
import { sequentialTest } from '../sequential';
import { ALPHA } from '../statistics';
import { plural } from '../words';
import { plannedAlpha } from './arms';

/** The share of tasks that only one of two arms solves, which cannot be known before they run. */
const FLIPPING = 0.3;
/** Four results in five fall short of the true gap by fewer standard errors than this. */
const SHORTFALL = 0.84;

export interface Plan {
  tasks: number;
  arms: number;
  stopEarly?: boolean;
}

function isShown({ tasks, arms, stopEarly }: Plan, gap: number): boolean {
  const seen = gap - SHORTFALL * Math.sqrt((Math.max(FLIPPING, gap) - gap ** 2) / tasks);
  if (seen <= 0) return false;
  const flips = tasks * Math.max(FLIPPING, seen);
  const [ups, downs] = [(flips + tasks * seen) / 2, (flips - tasks * seen) / 2];
  return stopEarly
    ? sequentialTest(
        [
          [1, ups],
          [0, downs],
        ],
        0.5,
      ) <= plannedAlpha(arms)
    : signTest(ups, downs) < ALPHA / Math.max(1, arms - 1);
}

/** The smallest gap to the baseline, as a fraction, that the plan shows four times in five. Null if it can show none. */
export function detectableGap(plan: Plan): { gap: number | null; sentence: string } {
  const points = Array.from({ length: 100 }, (_unused, i) => i + 1).find((one) => isShown(plan, one / 100));
  const size = `With ${plural(plan.tasks, 'task')} and ${plural(plan.arms, 'arm')}`;
  return points === undefined
    ? { gap: null, sentence: `${size}, no gap to the baseline can be told from chance.` }
    : {
        gap: points / 100,
        sentence: `${size}, a gap to the baseline of about ${plural(points, 'point')} or more is likely to be detected.`,
      };
}
