import { writeFile } from 'node:fs/promises';
import { describeAdjusted } from '@/server/domain/judgement';
import { showControls } from '@/server/domain/words';
import { escapeMarkup } from '@/server/files/write';
import { type AttemptReport, runReport } from '../run-report';
import type { ExportForm } from './publish';

const text = (line: string): string => escapeMarkup(showControls(line));

const attributes = (values: Record<string, string | number>): string =>
  Object.entries(values)
    .map(([name, value]) => ` ${name}="${text(String(value))}"`)
    .join('');

function outcomeOf({ status, verdict }: AttemptReport) {
  if (status !== 'finished' || verdict === null) return 'skipped';
  return ({ resolved: null, unresolved: 'failure', technical_failure: 'error' } as const)[verdict];
}

function childrenOf(attempt: AttemptReport): string[] {
  const { status, explanation, reason, buckets, flag_details: flags, override, excluded } = attempt;
  const outcome = outcomeOf(attempt);
  const message = status === 'finished' ? (explanation ?? '') : `The attempt is ${status}.`;
  const failing = (['fail_to_fail', 'pass_to_fail'] as const).flatMap((bucket) =>
    buckets[bucket].map((name) => text(`${bucket}: ${name}`)),
  );
  const remarks = [
    ...flags.map((flag) => `${flag.code}: ${flag.message}`),
    ...(override ? [`overridden as ${override.verdict}: ${override.reason}`] : []),
    ...(excluded ? [`excluded: ${excluded.reason}`] : []),
  ].map(text);
  const children = [];
  if (outcome === 'skipped') children.push(`<skipped${attributes({ message })}/>`);
  else if (outcome)
    children.push(
      `<${outcome}${attributes({ message, type: reason ?? '' })}>${failing.join('\n')}</${outcome}>`,
    );
  if (remarks.length > 0) children.push(`<system-out>${remarks.join('\n')}</system-out>`);
  return children;
}

export const junitForm: ExportForm = {
  name: 'junit',
  title: 'JUnit XML',
  description: 'a test case for each attempt, for CI systems',
  kind: 'file',
  extension: 'xml',
  async write(db, run, path) {
    const { run: summary, attempts } = await runReport(db, run);
    const hasSamples = attempts.some(({ sample }) => sample > 0);
    const count = (outcome: string) => attempts.filter((attempt) => outcomeOf(attempt) === outcome).length;
    const time = attempts.reduce((sum, attempt) => sum + (attempt.work_seconds ?? 0), 0).toFixed(3);
    const totals = {
      name: run.id,
      tests: attempts.length,
      failures: count('failure'),
      errors: count('error'),
      time,
    };
    const properties = {
      title: run.title,
      status: run.status,
      labels: run.labels.join(' '),
      dataset_hash: summary.dataset.content_hash,
      ...(summary.adjusted && { adjusted: describeAdjusted(summary.adjusted) }),
    };
    const testCase = (attempt: AttemptReport) => {
      const name = hasSamples ? `${attempt.task_id}#${attempt.sample}` : attempt.task_id;
      const own = { classname: summary.dataset.name, name, time: (attempt.work_seconds ?? 0).toFixed(3) };
      return `    <testcase${attributes(own)}>${childrenOf(attempt).join('')}</testcase>`;
    };
    const lines = [
      '<?xml version="1.0" encoding="UTF-8"?>',
      `<testsuites${attributes(totals)}>`,
      `  <testsuite${attributes({ ...totals, skipped: count('skipped'), timestamp: run.createdAt.toISOString().slice(0, 19) })}>`,
      '    <properties>',
      ...Object.entries(properties).map(([name, value]) => `      <property${attributes({ name, value })}/>`),
      '    </properties>',
      ...attempts.map(testCase),
      '  </testsuite>',
      '</testsuites>\n',
    ];
    await writeFile(path, lines.join('\n'));
  },
};
