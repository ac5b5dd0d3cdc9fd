import type { Command } from 'commander';
import { meanBy, sumBy } from 'es-toolkit';
import { wholeNumber } from '@/server/cli/command';
import { experimentResult } from '@/server/domain/experiment';
import { percent } from '@/server/domain/words';
import { seededRandom } from '../compare/simulate';
import { printReport } from '../harness/report';
import { type Design, drawArms, experimentOf, leadOf, runToEnd, trueRate } from './simulate';

const TASKS = 500;
const DESIGNS: Design[] = [0, 0.15, 0.05].flatMap((gap) =>
  [5, 2].map((arms) => ({ arms, gap, tasks: TASKS })),
);

const holds = (interval: readonly [number, number] | null, truth: number) =>
  interval !== null && interval[0] <= truth && truth <= interval[1];

/** The winner and the intervals are those that the experiment's page would show. */
function trial(random: () => number, design: Design) {
  const arms = drawArms(random, design);
  runToEnd(arms, design.tasks);
  const result = experimentResult(experimentOf(arms));
  const best = design.gap > 0 ? arms.at(-1)?.name : undefined;
  const mayBeDropped = (name: string, by: string | null) => by === null || (by === best && name !== best);
  return {
    rightWinner: Number(result.winner === best),
    falseWinner: Number(result.winner !== null && result.winner !== best),
    falseDrop: Number(arms.some(({ name, stopped }) => stopped && !mayBeDropped(name, stopped.by))),
    saved: 1 - sumBy(arms, ({ done }) => done) / (design.arms * design.tasks),
    gapsCovered: Number(
      result.comparisons.every(({ interval }, i) => holds(interval, leadOf(design, i + 1))),
    ),
    ratesCovered: meanBy([...result.arms.entries()], ([i, { interval }]) =>
      Number(holds(interval, trueRate(design, i))),
    ),
  };
}

const FIGURES = {
  rightWinner: 'RIGHT WINNER',
  falseWinner: 'FALSE WINNER',
  falseDrop: 'ANY FALSE DROP',
  saved: 'ATTEMPTS SAVED',
  gapsCovered: 'ALL GAPS COVERED',
  ratesCovered: 'RATES COVERED',
};
type Figure = keyof typeof FIGURES;

function measure({ experiments, seed }: { experiments: number; seed: number }): void {
  const results = DESIGNS.map((design) => {
    const random = seededRandom(seed);
    const trials = Array.from({ length: experiments }, () => trial(random, design));
    return { ...design, share: (figure: Figure) => meanBy(trials, (one) => one[figure]) };
  });
  const figures = Object.keys(FIGURES) as Figure[];
  printReport(null, {
    title: `Stopping early: ${experiments} experiments each, on ${TASKS} tasks of which 30% flip, with a look after every task.`,
    rows: [
      ['ARMS', 'TRUE GAP', ...Object.values(FIGURES)],
      ...results.map(({ arms, gap, share }) => [
        arms,
        `${100 * gap} points`,
        ...figures.map((figure) => percent(share(figure))),
      ]),
    ],
    targets: {
      'a false winner is named in at most 5%': results.every(({ share }) => share('falseWinner') <= 0.05),
      'an arm is dropped wrongly in at most 5%': results.every(({ share }) => share('falseDrop') <= 0.05),
      'a gap of 15 points saves at least 40%': results.every(
        ({ gap, share }) => gap !== 0.15 || share('saved') >= 0.4,
      ),
      'all intervals of gaps hold together in at least 95%': results.every(
        ({ share }) => share('gapsCovered') >= 0.95,
      ),
    },
  });
}

export function stoppingBench(program: Command): void {
  program
    .command('stopping')
    .description('simulate experiments that stop when the answer is known')
    .option('--experiments <count>', 'for each design', wholeNumber(1), 2000)
    .option('--seed <number>', 'of the simulation', wholeNumber(0), 1)
    .action(measure);
}
