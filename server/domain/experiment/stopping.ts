import {
  compareAllPairs,
  contendersOf,
  type Experiment,
  type Stop,
  tasksInOrder,
  tasksLookedAt,
} from './arms';

export type Decision = Stop & { arm: string };

/** What the rule knows of an arm. */
export interface Standing {
  name: string;
  isBaseline: boolean;
  contends: boolean;
  stopped: Stop | null;
  /** A person cancelled it, and may yet resume it. */
  cancelled?: boolean;
  /** Tasks finished from the start of the order. */
  done: number;
}

/** The rule itself, once it is known which arm `beats` which. */
export function stopsAmong(arms: readonly Standing[], beats: (x: string, y: string) => boolean): Decision[] {
  const contenders = arms.filter(({ contends }) => contends);
  const beatenBy = (arm: Standing) =>
    arm.contends ? contenders.find(({ name }) => beats(name, arm.name)) : undefined;
  const unbeaten = contenders.filter((arm) => arm.stopped?.reason !== 'beaten' && !beatenBy(arm));
  const rivals = unbeaten.filter(({ stopped, cancelled }) => !stopped && !cancelled);
  const isKnown = unbeaten.length <= 1;
  const hasNoRival =
    contenders.filter(({ cancelled }) => !cancelled).length > 1 &&
    rivals.length <= 1 &&
    rivals.every(({ done }) => unbeaten.every(({ stopped }) => done >= (stopped?.tasks ?? 0)));
  // Every arm is reported against the baseline, so that stays until each remaining arm has beaten it.
  const isNeeded = ({ isBaseline, name }: Standing) =>
    isBaseline && rivals.some((rival) => !beats(rival.name, name));

  return arms
    .filter(({ stopped }) => !stopped)
    .flatMap((arm): Decision[] => {
      const by = beatenBy(arm);
      if (arm.cancelled && !isKnown) return [];
      const isOver = isKnown || hasNoRival;
      if (by && (isOver || !isNeeded(arm)))
        return [{ arm: arm.name, reason: 'beaten', by: by.name, tasks: Math.min(arm.done, by.done) }];
      return isOver
        ? [{ arm: arm.name, reason: isKnown ? 'answer_known' : 'no_rival', by: null, tasks: arm.done }]
        : [];
    });
}

/**
 * The arms to stop now. It may be asked after every attempt: the chance that it ever calls an arm beaten that
 * is not worse stays under 5%. It reads the tested verdicts only.
 */
export function decide(experiment: Experiment): Decision[] {
  const { arms, baseline, stopEarly, taskOrder } = experiment;
  if (!stopEarly || arms.length < 2) return [];
  const contenders = contendersOf(arms);
  const standings = arms.map((arm) => ({
    name: arm.name,
    isBaseline: arm.name === baseline,
    contends: contenders.includes(arm),
    stopped: arm.stopped ?? null,
    cancelled: !arm.stopped && arm.facts.run.status === 'cancelled',
    done: tasksInOrder(experiment, arm),
  }));
  const named = (name: string | null) => arms.find((arm) => arm.name === name);
  return stopsAmong(standings, compareAllPairs(experiment).beats).flatMap((decision) => {
    const [arm, by] = [named(decision.arm), named(decision.by)];
    // An arm that has finished has nothing left to save.
    if (!arm || tasksInOrder(experiment, arm) === taskOrder.length) return [];
    return by ? { ...decision, tasks: tasksLookedAt(experiment, arm, by) } : decision;
  });
}
