import { writeFile } from 'node:fs/promises';
import { stringify } from 'csv-stringify/sync';
import { BUCKETS } from '@/server/domain/tests';
import { showControls } from '@/server/domain/words';
import { type AttemptReport, runReport } from '../run-report';
import type { ExportForm } from './publish';

type Value = string | number | null | undefined;

/** A spreadsheet runs a cell that starts like a formula, even after spaces or in full-width letters. */
const asText = (text: string): string => showControls(text).replace(/^(?=\t|\s*[=+\-@＝＋－＠])/, "'");

export const csvForm: ExportForm = {
  name: 'csv',
  title: 'CSV',
  description: 'a row for each attempt, for spreadsheets and data frames',
  kind: 'file',
  async write(db, run, path) {
    const { attempts } = await runReport(db, run);
    const scores = [...new Set(attempts.flatMap((attempt) => Object.keys(attempt.scores ?? {})))].sort();
    type Column = [heading: string, valueOf: (attempt: AttemptReport) => Value];
    const fields = (
      ...names: {
        [K in keyof AttemptReport]: AttemptReport[K] extends Value ? K : never;
      }[keyof AttemptReport][]
    ) => names.map((name): Column => [name, (attempt) => attempt[name]]);
    const judged: Column[] = [
      ['override', ({ override }) => override?.verdict],
      ['override_reason', ({ override }) => override?.reason],
      ['excluded_reason', ({ excluded }) => excluded?.reason],
      ['tags', ({ tags }) => tags?.join(' ')],
      ['notes', ({ notes }) => notes?.join('\n')],
    ];
    const isJudged = attempts.some((attempt) => judged.some(([, valueOf]) => valueOf(attempt)));
    const columns: Column[] = [
      ['run_id', () => run.id],
      ...fields('index', 'task_id', 'sample', 'status', 'verdict', 'reason', 'explanation'),
      ['flags', ({ flags }) => flags.join(' ')],
      ['run_labels', () => run.labels.join(' ')],
      ...BUCKETS.map((bucket): Column => [bucket, ({ buckets }) => buckets[bucket].length]),
      ...fields('turns', 'stop_reason', 'tokens'),
      ['cost', ({ cost, model_calls: calls }) => (calls > 0 ? cost : null)],
      ['seconds', (attempt) => attempt.work_seconds],
      ...fields('candidate_sha256', 'image_id'),
      ...scores.map((name): Column => [`score_${name}`, (attempt) => attempt.scores?.[name]]),
      ...(isJudged ? judged : []),
    ];
    const rows = [
      columns.map(([heading]) => heading),
      ...attempts.map((attempt) => columns.map(([, valueOf]) => valueOf(attempt))),
    ];
    await writeFile(path, stringify(rows, { cast: { string: asText }, quoted_match: /[;\t]/ }));
  },
};
