import { chunk, sumBy } from 'es-toolkit';
import { signedRange } from '@/server/domain/comparison/wording';
import { stoppedEarly } from '@/server/domain/statistics';
import { plural } from '@/server/domain/words';
import type { Report, Tally } from '../model';
import {
  type Block,
  type Cell,
  CELL_PADDING,
  CHARACTER_WIDTH,
  type Colour,
  heading,
  numberColumn,
  paragraph,
  table,
  taskTable,
  grouped,
  textColumn,
} from './blocks';
import type { ShownRun, Subject } from './subject';

export function method({ comparison }: Report): Block[] {
  const { clusters, test, degrees_of_freedom: freedom } = comparison;
  const perTask = comparison.task_interval ?? comparison.interval;
  const isSequential = test === 'sequential';
  const error = isSequential
    ? `A run was stopped early, so every interval is a confidence sequence, which holds wherever the tasks end.${clusters ? ` It is widened because the tasks come from ${grouped(clusters)} repositories or groups.` : ''}`
    : clusters
      ? `Tasks from one repository or group are correlated, so its interval is the wider of two. One takes the tasks as independent, and speaks only for these repositories: ${signedRange(perTask)}. The other is clustered over the ${grouped(clusters)} groups (CR2, with Bell and McCaffrey’s degrees of freedom). The wider has ${freedom?.toFixed(1)} degrees of freedom.`
      : 'Its interval uses Student’s t and the standard error over tasks, and treats the tasks as independent.';
  const pValue =
    test === 'exact McNemar'
      ? 'The p-value is from the exact McNemar test, a two-sided binomial test on the flipped tasks.'
      : `The p-value is from the two-sided ${isSequential ? 'sequential test' : 'paired t-test'}.`;
  return [
    heading('Method'),
    paragraph(
      `Both runs attempted the same tasks. Samples are averaged within a task, and each rate is the mean over tasks, with ${isSequential ? 'an' : 'a Wilson'} interval that speaks for these repositories. A technical failure counts as not resolved. The paired difference is the mean over tasks of B’s rate minus A’s, in percentage points. ${error} ${pValue}`,
    ),
    paragraph(
      'B is called better or worse only if the interval excludes zero and enough tasks differ, both with technical failures and without them. Inconclusive does not mean equal: the detectable gap, at least 2.8 standard errors, is about the smallest true difference that this many tasks would show four times in five.',
    ),
  ];
}

export function provenance({ dataset, runs, patchcourt }: Subject): Block[] {
  const ofRun = ({ run, backing, letter, colour }: ShownRun): Cell[][] => {
    const { id, title, finished_at: finished, image_ids: images } = run;
    const image = images.length === 1 ? images.join() : `${grouped(images.length)}, listed in report.json`;
    return [
      [{ text: `Run ${letter}`, colour }, id],
      ['Solver', title],
      ...(finished ? [['Finished', `${finished.slice(0, 16).replace('T', ' ')} UTC`]] : []),
      ...(images.length > 0 ? [[images.length === 1 ? 'Image' : 'Images', image]] : []),
      ['Fact report', backing.facts_sha256],
      ['Evidence manifest', backing.evidence_manifest_sha256],
    ];
  };
  const derived = sumBy(runs, ({ backing }) => backing.verdicts_derived);
  return [
    heading('Provenance'),
    paragraph(
      `Before writing this report, Patchcourt ${patchcourt} derived ${plural(derived, 'verdict')} again from their logs and declared tests. Running “patchcourt verify” on the report’s folder computes its figures again from the runs’ fact reports. Hashes are SHA-256.`,
    ),
    {
      ...table(
        [textColumn('Item', 1), { heading: 'Identity', share: 4.2, style: 'code' }],
        [
          ['Dataset', `${dataset.name} (${dataset.format})`],
          ['Dataset hash', dataset.content_hash],
          ...runs.flatMap(ofRun),
        ],
      ),
      dense: true,
    },
  ];
}

function mark({ resolved, unresolved, technical_failure: faults }: Tally, colour: Colour): Cell {
  const graded = resolved + unresolved;
  if (graded === 0) return faults > 0 ? { text: 'fault', colour: 'caution' } : '–';
  const text =
    graded + faults > 1 ? `${resolved}/${graded + faults}${faults > 0 ? '*' : ''}` : resolved ? 'yes' : 'no';
  return { text, colour: resolved > 0 ? colour : 'muted' };
}

/** In points: what the runs' columns may take of a row, and the least that one needs. */
const ROOM_FOR_RUNS = 280;
const NARROWEST = 32;
/** Headings are bold. */
const HEADING_WIDTH = 1.2 * CHARACTER_WIDTH;

export function taskList({ runs, tasks }: Subject): Block[] {
  const marks = runs.map(({ tallies, colour }) => tallies.map((tally) => mark(tally, colour)));
  const texts = marks.flat().flatMap((cell) => (typeof cell === 'string' ? [] : cell.text));
  const widthOf = (title: string) => Math.max(NARROWEST, title.length * HEADING_WIDTH + CELL_PADDING);
  const namesFit = sumBy(runs, (run) => widthOf(run.heading)) <= ROOM_FOR_RUNS;
  const columns = runs.map((run, i) => ({
    title: namesFit ? run.heading : run.letter,
    cells: marks[i] ?? [],
  }));
  const tables = chunk(columns, Math.floor(ROOM_FOR_RUNS / NARROWEST)).map((some) =>
    taskTable(
      tasks.map(({ index, task_id }, i) => [
        String(index),
        task_id,
        ...some.map(({ cells }) => cells[i] ?? ''),
      ]),
      { before: [numberColumn('#', 30)], after: some.map(({ title }) => textColumn(title, widthOf(title))) },
    ),
  );
  const key = [
    'Every task, with its place in the dataset and whether each run resolved it.',
    !namesFit && `${runs.map(({ letter, name }) => `${letter} is ${name}`).join('; ')}.`,
    texts.some((text) => text.includes('/')) && 'A fraction counts samples.',
    texts.includes('fault') && 'A fault is a technical failure.',
    texts.some((text) => text.endsWith('*')) && 'A star marks a task with technical failures among them.',
    runs.some(({ run }) => stoppedEarly(run)) && 'A dash means no verdict, as after an early stop.',
  ];
  return [heading('All tasks'), paragraph(key.filter(Boolean).join(' ')), ...tables];
}
