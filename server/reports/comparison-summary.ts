import type { Comparison } from '@/server/domain/comparison';
import type { Side } from '@/server/domain/comparison/side';
import { failuresInWords } from '@/server/domain/comparison/wording';
import type { Gate } from '@/server/domain/gate';
import { countBehind } from '@/server/domain/statistics';
import { listSome, percent } from '@/server/domain/words';
import {
  type Block,
  numberColumn,
  oneLine,
  paragraph,
  shorten,
  table,
  textColumn,
} from './final/document/blocks';
import { renderMarkdown } from './final/render/markdown';

const MOST_TASKS = 10;
const LONGEST_NAME = 100;

const name = (text: string) => shorten(oneLine(text), LONGEST_NAME);
const line = (text: string) => paragraph(oneLine(text));

const render = (title: string, byline: string, blocks: Block[]): string =>
  renderMarkdown({ title, byline: oneLine(byline), author: '', blocks })
    // In a pull request, a name such as @scope/package would notify someone.
    .replace(/@(?=\w)/g, '@<!-- -->');

const sideRow = (side: string, { id, rate, resolved, attempts, tasks, interval, cost }: Side) => [
  `${side}: ${name(id)}`,
  countBehind({ value: rate, resolved, judged: attempts, tasks }),
  percent(rate),
  interval.map(percent).join(' to '),
  cost === null ? 'unknown' : `$${cost.toFixed(cost < 1 ? 4 : 2)}`,
];

/** A few lines of Markdown for a pull request. */
export function comparisonSummary(comparison: Comparison, gate?: Gate): string {
  const { a, b, sentence, adjusted, warnings, without_failures: without } = comparison;
  const flipped = (outcome: string, title: string) => {
    const ids = comparison.tasks
      .filter((task) => task.outcome === outcome)
      .map(({ task_id }) => name(task_id));
    return ids.length > 0 ? [line(`${title} (${ids.length}): ${listSome(ids, MOST_TASKS)}`)] : [];
  };
  const figures = ['Resolved', 'Rate', '95% interval', 'Cost'].map((title) => numberColumn(title, 1));
  return render(
    gate?.headline ?? `${name(b.id)} against ${name(a.id)}`,
    gate?.reasons.join(' ') ?? sentence,
    [
      ...[gate && sentence, adjusted?.sentence, without && failuresInWords(without)].flatMap((text) =>
        text ? line(text) : [],
      ),
      table([textColumn('Run', 1), ...figures], [sideRow('A', a), sideRow('B', b)]),
      ...flipped('only_a', 'Lost'),
      ...flipped('only_b', 'Gained'),
      ...warnings.map(({ unfair, message }): Block => ({
        kind: 'caution',
        label: unfair ? 'Unfair' : 'Note',
        text: oneLine(message),
      })),
    ],
  );
}

/** In its place where there is no comparison, so that an earlier summary is never taken for this one. */
export const failureSummary = (cause: string): string =>
  render('The runs cannot be compared', cause.replace(/\s*\n\s*/g, ' '), []);
