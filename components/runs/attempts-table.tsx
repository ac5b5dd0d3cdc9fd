import type { Outputs } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { validationSubject } from '@/components/attempts/marks';
import { Outcome } from '@/components/attempts/outcome';
import { JudgementBadges } from '@/components/judgement/panels';
import { VALIDATION_MARKS } from '@/components/tasks/validation';
import { MarkBadge } from '@/components/ui/badge';
import { formatCount, formatSpend } from '@/components/ui/format';
import { RowLink, Table } from '@/components/ui/table';
import { Elapsed } from '@/components/ui/time';
import { TitleText } from '@/components/ui/title-text';

type Attempt = Outputs['attempts']['table']['rows'][number];

function TestsPassed({ counts }: { counts: Attempt['bucketCounts'] }) {
  const declared = Object.values(counts ?? {}).reduce((sum, count) => sum + count, 0);
  if (!counts || declared === 0) return '–';
  return `${formatCount(counts.fail_to_pass + counts.pass_to_pass)}/${formatCount(declared)}`;
}

export function AttemptsTable({ run, attempts }: { run: Outputs['runs']['get']; attempts: Attempt[] }) {
  const isValidation = run.kind === 'validation';
  const hasTurns = run.config.max_turns > 1;
  const columns = {
    Task: 'w-[27%]',
    ...(isValidation && { Validation: 'w-32' }),
    Verdict: 'w-44',
    Reason: '',
    Tests: 'w-22 text-right',
    ...(hasTurns && { Turns: 'w-16 text-right' }),
    ...(run.usesModel && { Cost: 'w-24 text-right' }),
    Time: 'w-26 text-right',
  };
  return (
    <Table label="Attempts" columns={columns}>
      {attempts.map((attempt) => (
        <tr key={attempt.id}>
          <td>
            <RowLink href={routes.attempt(run.id, attempt.id)}>
              {attempt.task.name}
              {!isValidation && (run.config.samples > 1 || attempt.sample > 0) && (
                <span className="font-normal text-muted"> · sample {attempt.sample}</span>
              )}
            </RowLink>
            <div className="truncate text-xs text-muted">
              {isValidation ? (
                validationSubject(run.config, attempt.sample)
              ) : (
                <TitleText text={attempt.task.title} />
              )}
            </div>
          </td>
          {isValidation && (
            <td>{attempt.validation && <MarkBadge mark={VALIDATION_MARKS[attempt.validation]} />}</td>
          )}
          <td>
            <Outcome attempt={attempt} neutral={isValidation} />
            <JudgementBadges runId={run.id} attempt={attempt} />
          </td>
          <td>
            <div className="line-clamp-2 wrap-anywhere text-muted">{attempt.explanation}</div>
          </td>
          <td className="text-right tabular-nums">
            <TestsPassed counts={attempt.bucketCounts} />
          </td>
          {hasTurns && <td className="text-right tabular-nums">{attempt.turns || '–'}</td>}
          {run.usesModel && (
            <td className="text-right tabular-nums">
              {attempt.startedAt ? formatSpend(attempt.spend) : '–'}
            </td>
          )}
          <td className="text-right text-muted">
            <Elapsed of={attempt} running={attempt.state === 'running'} />
          </td>
        </tr>
      ))}
    </Table>
  );
}
