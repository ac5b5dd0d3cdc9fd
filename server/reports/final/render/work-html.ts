import { showControls } from '@/server/domain/words';
import { escapeMarkup } from '@/server/files/write';
import type { WorkBlock } from '../document/blocks';
import type { Entry } from '../work/model';

const escape = (text: string): string => escapeMarkup(text.split(/\r?\n/).map(showControls).join('\n'));

const LINE_CLASSES: [RegExp, string][] = [
  [/^(diff --git |\+\+\+ |--- )/, 'file'],
  [/^(@@|index )/, 'muted'],
  [/^\+/, 'added'],
  [/^-/, 'removed'],
];

function diffLine(line: string): string {
  const name = LINE_CLASSES.find(([pattern]) => pattern.test(line))?.[1];
  return name ? `<span class="${name}">${escape(line)}</span>` : escape(line);
}

function entry({ kind, label, text }: Entry): string {
  if (kind === 'heading') return `<h4>${escape(label)}</h4>`;
  if (kind === 'note') return `<p class="muted">${escape(text)}</p>`;
  return `<div class="entry ${kind}"><b>${escape(label)}</b><pre>${escape(text.trim())}</pre></div>`;
}

type Task = WorkBlock['tasks'][number];

function attempt({ name, colour, outcome, notes, diff, transcript }: Task['attempts'][number]): string[] {
  return [
    `<h3><span class="${colour}">${escape(name)}</span> · ${escape(outcome)}</h3>`,
    ...notes.map((note) => `<p class="muted">${escape(note)}</p>`),
    ...(diff ? [`<pre class="diff">${diff.trimEnd().split(/\r?\n/).map(diffLine).join('\n')}</pre>`] : []),
    ...(transcript?.length
      ? ['<details><summary>Transcript</summary>', ...transcript.map(entry), '</details>']
      : []),
  ];
}

/** Each task folds open, without any script. */
export const renderWork = ({ tasks }: WorkBlock): string =>
  [
    '<section class="work"><h2>Work on the flipped tasks</h2>',
    '<p>Open a task to see one attempt of each run. Hidden tests, their output and reference fixes are left out.</p>',
    ...tasks.flatMap(({ id, title, attempts }) => [
      `<details><summary>${escape(id)} <span class="muted">${escape(title)}</span></summary>`,
      ...attempts.flatMap(attempt),
      '</details>',
    ]),
    '</section>',
  ].join('\n');
