import Link from 'next/link';
import type { Outputs } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { STATE_MARKS } from '@/components/attempts/marks';
import { toStep } from '@/components/turns/tree';
import { Badge, MarkBadge } from '@/components/ui/badge';
import { formatCount, formatPercent, formatSpend } from '@/components/ui/format';
import { Table } from '@/components/ui/table';
import { Filter, Pager, Toolbar, ViewLink } from '@/components/ui/url-controls';
import { ANSWER_KINDS, ANSWER_NAMES, type AnswerKind, citedStepName } from '@/server/domain/questions';
import { plural } from '@/server/domain/words';
import type { Question } from './marks';

type Answer = Outputs['questions']['get']['answers']['rows'][number];

function AnswerRow({ answer, namesRun }: { answer: Answer; namesRun: boolean }) {
  const { runId, attemptId, task, sample, steps, inventedSteps } = answer;
  return (
    <li className="space-y-1 px-4 py-2.5">
      <div className="flex flex-wrap items-center gap-x-2 gap-y-1">
        <Badge tone={answer.answer === 'yes' ? 'accent' : 'neutral'}>{ANSWER_NAMES[answer.answer]}</Badge>
        <Link
          prefetch={false}
          href={routes.attempt(runId, attemptId)}
          className="link font-medium wrap-anywhere"
        >
          {task}
        </Link>
        {sample > 0 && <span className="text-muted">sample {sample}</span>}
        {namesRun && <span className="text-muted wrap-anywhere">{runId}</span>}
        <span className="ml-auto flex items-center gap-2 text-xs text-muted tabular-nums">
          {formatSpend(answer.cost)} <MarkBadge mark={STATE_MARKS[answer.state]} />
        </span>
      </div>
      <p className="wrap-anywhere">{answer.explanation}</p>
      <p className="flex flex-wrap gap-x-3 text-xs/5 text-muted empty:hidden">
        {steps.map((step) => (
          <Link
            key={step.id}
            prefetch={false}
            href={routes.attempt(runId, attemptId, toStep(step))}
            className="link text-accent"
          >
            Open {citedStepName(step)}
          </Link>
        ))}
        {inventedSteps > 0 && (
          <span>The model cited {plural(inventedSteps, 'step')} that it was not shown.</span>
        )}
        {answer.clipped && <span>The transcript was shortened to fit the model.</span>}
      </p>
    </li>
  );
}

function ByRun({ runs, chosen }: { runs: Question['runs']; chosen?: string }) {
  return (
    <Table
      label="Answers by run"
      columns={{ Run: '', Yes: 'w-40', No: 'w-20', Other: 'w-20', Answered: 'w-32' }}
    >
      {runs.map(({ runId, counts, answered, transcripts }) => (
        <tr key={runId} aria-current={runId === chosen} className="tabular-nums aria-[current=true]:bg-inset">
          <td className="truncate">
            <ViewLink to={{ answersOf: runId === chosen ? null : runId }} className="link">
              {runId}
            </ViewLink>
          </td>
          <td>
            {formatCount(counts.yes)}
            {answered > 0 && <span className="text-muted"> ({formatPercent(counts.yes / answered)})</span>}
          </td>
          <td>{formatCount(counts.no)}</td>
          <td>{formatCount(answered - counts.yes - counts.no)}</td>
          <td>
            {formatCount(answered)} of {formatCount(transcripts)}
          </td>
        </tr>
      ))}
    </Table>
  );
}

interface Props {
  question: Question;
  answers: Outputs['questions']['get']['answers'];
  /** The runs of this page, which may be only some of the question's. */
  runIds: string[];
  /** The one run, and the one answer, that the list is limited to. */
  runId?: string;
  answer?: AnswerKind;
}

export function Answers({ question, answers, runIds, runId, answer }: Props) {
  const runs = question.runs.filter((run) => runIds.includes(run.runId));
  const shown = runs.filter((run) => run.runId === (runId ?? run.runId));
  const choices = ANSWER_KINDS.map((value) => ({
    value,
    label: ANSWER_NAMES[value],
    count: shown.reduce((sum, { counts }) => sum + counts[value], 0),
  })).filter(({ value, count }) => count > 0 || ['yes', 'no', answer].includes(value));
  return (
    <>
      {runs.length > 1 && <ByRun runs={runs} chosen={runId} />}
      <Toolbar>
        <Filter
          label="Answer"
          param="answer"
          current={answer}
          choices={[{ value: undefined, label: 'All' }, ...choices]}
        />
        {runId && (
          <ViewLink to={{ answersOf: null }} className="link">
            Show all runs
          </ViewLink>
        )}
      </Toolbar>
      <ul aria-label="Answers" className="card divide-y">
        {answers.rows.map((row) => (
          <AnswerRow key={row.attemptId} answer={row} namesRun={runIds.length > 1} />
        ))}
        {answers.total === 0 && <li className="px-4 py-2.5 text-muted">No answers here.</li>}
      </ul>
      <Pager of={answers} />
    </>
  );
}
