import { maxBy } from 'es-toolkit';
import type { Comparison } from '../comparison';
import type { Side } from '../comparison/side';
import { holdsOnlyHere } from '../comparison/wording';
import { plural } from '../words';

type Figures = Pick<Side, 'rate' | 'tasks' | 'cost_per_attempt'>;

type AgainstBaseline = { arm: string; a: Figures; b: Figures } & Pick<
  Comparison,
  'conclusion' | 'on_these_repositories' | 'depends_on_failures' | 'difference' | 'detectable_gap' | 'paired'
>;

export interface Findings {
  baseline: string;
  contenders: number;
  /** Some arms are oracles beside solvers, and are left out here. */
  hasYardsticks: boolean;
  winner: { name: string; onlyHere: boolean } | null;
  comparisons: readonly AgainstBaseline[];
  finished: boolean;
  /** The arms that were stopped early. */
  stopped: string[];
}

const list = (names: string[]) => new Intl.ListFormat('en-GB').format(names);
const share = (rate: number) => `${Number((100 * rate).toFixed(1))}%`;
const here = (onlyHere: boolean) => (onlyHere ? ' on these repositories' : '');

function costInWords({ cost_per_attempt: own }: Figures, { cost_per_attempt: other }: Figures): string {
  if (!own || !other) return '';
  const ratio = own / other;
  if (Math.abs(ratio - 1) < 0.05) return ', at about the same cost';
  return ratio > 1
    ? `, at ${ratio.toFixed(1)} times the cost`
    : `, at ${Number((100 * ratio).toPrecision(2))}% of the cost`;
}

const figures = (subject: string, own: Figures, other: Figures, otherName?: string) =>
  `${subject} resolved ${share(own.rate)} of ${plural(own.tasks, 'task')} against ${share(other.rate)}` +
  `${otherName ? ` for ${otherName}` : ''}${costInWords(own, other)}`;

function winnerClaim(
  { baseline, contenders, hasYardsticks, comparisons }: Findings,
  name: string,
  onlyHere: boolean,
): string {
  const isBaseline = name === baseline;
  const shown = isBaseline
    ? maxBy(comparisons, ({ difference }) => difference)
    : comparisons.find(({ arm }) => arm === name);
  const best = `${name} is the best of the ${contenders} ${hasYardsticks ? 'solvers' : 'arms'}${here(onlyHere)}`;
  if (!shown) return best;
  const [own, other, otherName] = isBaseline ? [shown.a, shown.b, shown.arm] : [shown.b, shown.a, baseline];
  return contenders === 2 && comparisons.length === 1
    ? `${name} is better than ${otherName}${here(onlyHere)}: ${figures('it', own, other)}`
    : `${best}: ${figures('it', own, other, isBaseline ? `the next best, ${otherName}` : `the baseline ${baseline}`)}`;
}

function claim(findings: Findings): string {
  const { baseline, winner, comparisons } = findings;
  if (winner) return winnerClaim(findings, winner.name, winner.onlyHere);
  const those = (conclusion: string) => comparisons.filter((one) => one.on_these_repositories === conclusion);
  const are = (some: AgainstBaseline[]) =>
    `${list(some.map(({ arm }) => arm))} ${some.length > 1 ? 'are' : 'is'}`;
  const [better, worse] = [those('better'), those('worse')];
  const top = maxBy(better, ({ difference }) => difference);
  if (top)
    return `${are(better)} better than the baseline ${baseline}${here(better.some(holdsOnlyHere))}, but no arm is clearly the best: ${figures(top.arm, top.b, top.a, baseline)}`;

  const none = `${findings.finished ? 'No' : 'no'} ${findings.hasYardsticks ? 'solver' : 'arm'}`;
  if (worse.length > 0)
    return `${none} is clearly better than the baseline ${baseline}, and ${are(worse)} worse${here(worse.some(holdsOnlyHere))}`;
  const unclear = `${none} is clearly better or worse than the baseline ${baseline}`;
  if (comparisons.some((one) => one.depends_on_failures)) return `${unclear}, because of technical failures`;
  const { paired = 0, detectable_gap: gap = 1 } = maxBy(comparisons, (one) => one.detectable_gap) ?? {};
  const power =
    gap >= 1
      ? 'too few to show a gap'
      : `too few to show a gap under about ${plural(Math.max(1, Math.round(100 * gap)), 'point')}`;
  return `${unclear}: ${plural(paired, 'task')} ${paired === 1 ? 'is' : 'are'} ${power}`;
}

/** The result, for someone who will read nothing else. */
export function sentenceOf(findings: Findings): string {
  const { baseline, comparisons, finished, stopped } = findings;
  if (comparisons.length === 0)
    return `There is no result${finished ? '' : ' yet'}: no arm can be compared with the baseline ${baseline} on any task.`;
  const which = finished ? '' : `${list(stopped)} ${stopped.length > 1 ? 'were' : 'was'} `;
  return `${finished ? '' : 'So far, '}${claim(findings)}${stopped.length > 0 ? ` (${which}stopped early)` : ''}.`;
}
