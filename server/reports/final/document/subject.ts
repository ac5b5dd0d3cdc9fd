import type { ListedExclusion, ListedOverride } from '@/server/domain/judgement';
import { groupsBy } from '../groups';
import type { ExperimentReport } from '../experiment-model';
import { type Adjusted, type Backing, type OwnMetrics, type Report, SIDES, type Tally } from '../model';
import type { Work } from '../work/model';
import { type Colour, RUN_COLOURS, shorten, type WorkBlock } from './blocks';

/** One of two runs, or an experiment's arm. */
export interface ShownRun {
  /** Stands for it in charts. */
  letter: string;
  name: string;
  /** Its letter and name. */
  label: string;
  /** The label, short enough to head a column. */
  heading: string;
  colour: Colour;
  run: Report['runs']['a'];
  backing: Backing;
  figures: Report['comparison']['a'];
  failures: { task_id: string; sample: number; reason: string | null }[];
  /** One for each of the subject's tasks. */
  tallies: Tally[];
  /** With people's overrides and exclusions. `gap` is to the baseline. */
  adjusted: {
    rate?: number | null;
    gap?: Pick<Adjusted, 'difference' | 'interval' | 'conclusion' | 'on_these_repositories'>;
  };
}

interface ShownPair {
  a: ShownRun;
  b: ShownRun;
  outcomes: { task_id: string; outcome: string }[];
  scoreboard: OwnMetrics | null;
  differences: { setting: string; unfair: boolean }[];
}

/** What the reports of two runs and of an experiment have in common. */
export interface Subject extends Pick<Report, 'patchcourt' | 'dataset'> {
  presentation: ExperimentReport['presentation'];
  runs: ShownRun[];
  /** Each run against the baseline. */
  pairs: ShownPair[];
  tasks: { index: number; task_id: string }[];
  /** The tasks that the runs' figures are of. */
  scope: string;
  adjusted?: Pick<Adjusted, 'summary' | 'sentence'> & {
    overrides: Omit<ListedOverride, 'attempt_id'>[];
    excluded: ListedExclusion[];
  };
}

const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ';

function named(name: string, place: number) {
  const round = Math.floor(place / LETTERS.length);
  const letter = LETTERS.charAt(round - 1) + LETTERS.charAt(place % LETTERS.length);
  const colour = RUN_COLOURS[place % RUN_COLOURS.length] ?? 'ink';
  return { letter, name, colour, label: `${letter}: ${name}`, heading: `${letter}: ${shorten(name, 28)}` };
}

export function subjectOfPair(report: Report): Subject & { runs: [ShownRun, ShownRun] } {
  const { comparison, census, scoreboard } = report;
  const { adjusted } = comparison;
  const shown = (side: (typeof SIDES)[number]): ShownRun => ({
    ...named(report.presentation[`name_${side}`], SIDES.indexOf(side)),
    run: report.runs[side],
    backing: report.backing[side],
    figures: comparison[side],
    failures: comparison.technical_failures[side],
    tallies: census.map((task) => task[side]),
    adjusted: { rate: adjusted?.[side].rate, gap: side === 'b' && adjusted?.paired ? adjusted : undefined },
  });
  const [a, b] = [shown('a'), shown('b')];
  const pair = { a, b, scoreboard, outcomes: comparison.tasks, differences: comparison.differences };
  return { ...report, adjusted, runs: [a, b], pairs: [pair], tasks: census, scope: 'the paired tasks' };
}

export function subjectOfExperiment(report: ExperimentReport): Subject {
  const { arms, experiment, census, result } = report;
  const shown = arms.flatMap((arm, i) => {
    const backing = experiment.arms[i]?.backing;
    const tallies = census.flatMap((task) => task.arms[i] ?? []);
    const { run, figures, technical_failures: failures } = arm;
    const adjusted = {
      rate: result.adjusted?.arms[i]?.rate,
      gap: result.adjusted?.comparisons.find((one) => one.arm === arm.name),
    };
    return backing
      ? { arm, run: { ...named(arm.name, i), run, figures, failures, backing, tallies, adjusted } }
      : [];
  });
  const a = shown.find(({ arm }) => arm.name === experiment.baseline)?.run;
  const pairs = shown.flatMap(({ arm, run: b }) => {
    const differences = result.comparisons.find((one) => one.arm === arm.name)?.differences ?? [];
    return a && a !== b ? { a, b, differences, outcomes: arm.flipped, scoreboard: arm.scoreboard } : [];
  });
  return {
    ...report,
    adjusted: result.adjusted,
    runs: shown.map(({ run }) => run),
    pairs,
    tasks: census,
    scope: 'each arm’s own tasks',
  };
}

export function workBlock({ runs }: Subject, work: Work): WorkBlock[] {
  const tasks = [...groupsBy(work, ({ task_id }) => task_id)].map(([id, own]) => ({
    id,
    title: own[0]?.title ?? '',
    attempts: own.map((one) => ({
      ...one,
      name: runs[one.run]?.label ?? '',
      colour: runs[one.run]?.colour ?? 'ink',
    })),
  }));
  return tasks.length > 0 ? [{ kind: 'work', tasks }] : [];
}
