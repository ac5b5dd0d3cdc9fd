import { conclusionInWords, signedPoints, signedRange } from '@/server/domain/comparison/wording';
import { percent } from '@/server/domain/words';
import { type Block, heading, numberColumn, paragraph, spaced, table, textColumn } from './blocks';
import type { Subject } from './subject';

const rateInWords = (rate: number | null | undefined) => (typeof rate === 'number' ? percent(rate) : 'none');

/** Stands right below the result. */
export function adjustedCaution({ adjusted, runs }: Subject): Block[] {
  if (!adjusted) return [];
  const rates = runs.map(
    (run) => `${run.name} ${rateInWords(run.adjusted.rate)} (${percent(run.figures.rate)})`,
  );
  const text = `${adjusted.sentence} The adjusted rates, with the tested ones in brackets: ${rates.join(', ')}. Every other figure is as tested.`;
  return [{ kind: 'caution', label: 'Adjusted', text }];
}

/** Reasons are given whole, so they are not in a table. */
const decision = (what: string, { by, at, reason }: { by: string; at: string; reason: string }): Block => ({
  kind: 'item',
  marker: '•',
  text: `${what}, by ${by} on ${at.slice(0, 10)}: ${reason.replace(/\s+/g, ' ')}`,
});

export function judgement({ adjusted, runs }: Subject): Block[] {
  if (!adjusted) return [];
  const rows = runs.map(({ label, colour, figures, adjusted: { rate, gap } }) => [
    { text: label, colour },
    percent(figures.rate),
    rateInWords(rate),
    gap ? `${signedPoints(gap.difference)} (${signedRange(gap.interval)}), ${conclusionInWords(gap)}` : '–',
  ]);
  const nameOf = (id: string) => {
    const [only, other] = runs.filter(({ run }) => run.id === id);
    return only && !other ? only.name : id;
  };
  const columns = [
    textColumn('Run', 3),
    numberColumn('As tested', 2),
    numberColumn('Adjusted', 2),
    numberColumn('Adjusted difference, in points', 5),
  ];
  return [
    heading('Overrides and exclusions'),
    paragraph(
      `The adjusted figures count ${adjusted.summary}. These are people’s decisions, which no test confirms.`,
    ),
    table(columns, rows),
    ...adjusted.overrides.map((one) => {
      const change = `from ${spaced(one.tested ?? 'no verdict')} to ${one.verdict}`;
      return decision(
        `${one.task_id}, sample ${one.sample} of ${nameOf(one.run_id)}, was overridden ${change}`,
        one,
      );
    }),
    ...adjusted.excluded.map((one) => decision(`${one.task_id} was excluded`, one)),
  ];
}
