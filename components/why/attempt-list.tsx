import Link from 'next/link';
import { routes } from '@/components/api/routes';
import { toStep } from '@/components/turns/tree';
import { Badge } from '@/components/ui/badge';
import { formatCount } from '@/components/ui/format';
import { Empty } from '@/components/ui/states';
import { RowLink, Table } from '@/components/ui/table';
import { Pager, ViewLink } from '@/components/ui/url-controls';
import { type AttemptGroup, CAUSE_NAMES } from '@/server/domain/causes';
import { plural } from '@/server/domain/words';
import { LIST_ID, type NamedRun, type Report } from './figure-link';

const TITLES = {
  failed: 'Failed attempts',
  ran_tests: 'Ran a test',
  false_claim: 'Failed, but claimed success',
  steps: 'Most steps first',
  patch: 'Largest patch first',
};

const SUFFIXES = { main: '', applies: ', main cause or not', undecided: ': the records do not show it' };

function titleOf(group: AttemptGroup): string {
  if (!('value' in group)) return TITLES[group.by];
  if (group.by === 'tool') return `Used ${group.value}`;
  return CAUSE_NAMES[group.value] + SUFFIXES[group.by];
}

function Row({
  attempt,
  group,
  runName,
}: {
  attempt: Report['attempts']['rows'][number];
  group: AttemptGroup;
  runName?: string;
}) {
  const { run_id, attempt_id, findings, falseClaim, steps, patch } = attempt;
  const finding = findings.find(({ cause }) => 'value' in group && cause === group.value) ?? findings[0];
  const step = group.by === 'false_claim' ? falseClaim?.step : finding?.step;
  const others = findings.filter((other) => other !== finding);
  return (
    <tr className="align-top">
      <td>
        <RowLink href={routes.attempt(run_id, attempt_id, step && toStep(step))}>
          {attempt.task_id}
          {attempt.sample > 0 && <span className="font-normal text-muted"> · sample {attempt.sample}</span>}
        </RowLink>
        {runName && <div className="truncate text-xs text-muted">{runName}</div>}
      </td>
      <td className="space-y-0.5 wrap-anywhere">
        <div>{finding ? CAUSE_NAMES[finding.cause] : 'Resolved'}</div>
        <div className="line-clamp-2 text-muted">{finding?.detail}</div>
        {falseClaim && (
          <div className="line-clamp-2 text-muted">
            <Link
              prefetch={false}
              href={routes.attempt(run_id, attempt_id, toStep(falseClaim.step))}
              className="link relative"
            >
              It claimed
            </Link>{' '}
            <q>{falseClaim.quote}</q>
          </div>
        )}
        <div className="flex flex-wrap gap-1">
          {attempt.overridden_to && <Badge tone="warn">Overridden to {attempt.overridden_to}</Badge>}
          {others.map(({ cause }) => (
            <Badge key={cause}>{CAUSE_NAMES[cause]}</Badge>
          ))}
        </div>
      </td>
      <td className="text-right tabular-nums">{steps === null ? '–' : formatCount(steps)}</td>
      <td className="text-right tabular-nums">{patch ? formatCount(patch.lines) : '–'}</td>
    </tr>
  );
}

interface Props {
  page: Report['attempts'];
  runs: NamedRun[];
  group: AttemptGroup;
  of: string | undefined;
}

export function AttemptList({ page, runs, group, of }: Props) {
  const nameOf = (id?: string) =>
    runs.length > 1 ? runs.find(({ run_id }) => run_id === id)?.name : undefined;
  const columns = {
    Task: 'w-[27%]',
    'What went wrong': '',
    Steps: 'w-18 text-right',
    Lines: 'w-20 text-right',
  };
  return (
    <section id={LIST_ID} aria-label="Attempts behind the figure" className="min-h-64 scroll-mt-20 space-y-3">
      <div className="flex flex-wrap items-baseline gap-x-3">
        <h2 className="font-medium wrap-anywhere">
          {[titleOf(group), nameOf(of)].filter(Boolean).join(' · ')}
        </h2>
        <span className="text-muted">{plural(page.total, 'attempt')}</span>
        {(group.by !== 'failed' || nameOf(of)) && (
          <ViewLink to={{ list: null, which: null, of: null }} className="link">
            Show all failed attempts
          </ViewLink>
        )}
      </div>
      {page.total === 0 ? (
        <Empty title={group.by === 'failed' ? 'No attempt has failed' : 'No attempts match'} />
      ) : (
        <Table label="Attempts" columns={columns}>
          {page.rows.map((attempt) => (
            <Row key={attempt.attempt_id} attempt={attempt} group={group} runName={nameOf(attempt.run_id)} />
          ))}
        </Table>
      )}
      <Pager of={page} />
    </section>
  );
}
