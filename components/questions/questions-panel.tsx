import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Bot, MessageCircleQuestionMark } from 'lucide-react';
import { api, type Outputs } from '@/components/api/client';
import { useUrlState } from '@/components/api/use-url-state';
import { Badge, MarkBadge } from '@/components/ui/badge';
import { Select } from '@/components/ui/field';
import { formatCount, formatDollars, formatSpend } from '@/components/ui/format';
import { Empty, Loaded, Notice } from '@/components/ui/states';
import { ANSWER_KINDS } from '@/server/domain/questions';
import { plural } from '@/server/domain/words';
import { Answers } from './answers';
import { AskDialog } from './ask-dialog';
import { isUnderWay, type Question, QUESTION_MARKS } from './marks';
import { QuestionActions } from './question-actions';

/** Questions are no part of a run, so its live updates do not cover them. */
const REFRESH_MS = { underWay: 1000, idle: 20_000 };

function Heading({ question }: { question: Question }) {
  const { text, model, status, answered, transcripts, onlyVerdict, runs, cost, maxCost } = question;
  const facts = [
    `${formatCount(answered)} of ${plural(transcripts, onlyVerdict ? `${onlyVerdict} attempt` : 'transcript')} read`,
    runs.length > 1 && `in ${plural(runs.length, 'run')}`,
  ];
  return (
    <div className="card flex flex-wrap items-center justify-between gap-x-4 gap-y-2 px-4 py-3">
      <div className="min-w-0 flex-1 basis-64 space-y-1">
        <h2 className="text-base font-semibold wrap-anywhere">{text}</h2>
        <p className="flex flex-wrap items-center gap-x-2 gap-y-1 text-muted">
          <Badge tone="accent" title="A model gave these answers, and may be wrong. They change no verdict.">
            <Bot /> Model-labelled
          </Badge>
          <span role="status" aria-label="Question status" className="flex">
            <MarkBadge mark={QUESTION_MARKS[status]} />
          </span>
          <span className="wrap-anywhere">
            {model} · {facts.filter(Boolean).join(' ')} · {/* Calls in flight have no cost yet. */}
            {isUnderWay(question) ? formatDollars(cost.known) : formatSpend(cost)} of a{' '}
            {formatDollars(maxCost)} cap
          </span>
        </p>
      </div>
      <div className="flex gap-2">
        <QuestionActions question={question} />
      </div>
    </div>
  );
}

function OpenQuestion({ id, runIds }: { id: number; runIds: string[] }) {
  const url = useUrlState();
  const filter = { runId: url.oneOf('answersOf', runIds), answer: url.oneOf('answer', ANSWER_KINDS) };
  const query = useQuery(
    api.questions.get.queryOptions(
      { id, runIds: filter.runId ? [filter.runId] : runIds, answer: filter.answer, page: url.paging.page },
      {
        placeholderData: keepPreviousData,
        refetchInterval: ({ state: { data } }) =>
          REFRESH_MS[data && isUnderWay(data.question) ? 'underWay' : 'idle'],
      },
    ),
  );
  return (
    <Loaded query={query}>
      {({ question, answers }) => (
        <>
          <Heading question={question} />
          {question.pauseReason && <Notice tone="warn" title={question.pauseReason} />}
          <Answers question={question} answers={answers} runIds={runIds} {...filter} />
        </>
      )}
    </Loaded>
  );
}

function Questions({ runIds, questions }: { runIds: string[]; questions: Outputs['questions']['list'] }) {
  const url = useUrlState();
  const open = (id: number) => url.set({ question: id, answer: null, answersOf: null }, 'pushState');
  const question = questions.find(({ id }) => id === url.number('question')) ?? questions[0];
  const ask = <AskDialog runIds={runIds} onAsked={open} />;
  if (!question) {
    return (
      <Empty icon={MessageCircleQuestionMark} title="No question has been asked" action={ask}>
        A model reads each transcript, answers yes or no, and cites the steps that show it.
      </Empty>
    );
  }
  return (
    <>
      <div className="flex flex-wrap justify-end gap-2">
        {questions.length > 1 && (
          <Select
            aria-label="Questions asked"
            className="min-w-0 flex-1 basis-56"
            value={question.id}
            onChange={({ target }) => open(Number(target.value))}
          >
            {questions.map(({ id, text, model }) => (
              <option key={id} value={id}>
                {id}. {text} ({model})
              </option>
            ))}
          </Select>
        )}
        {ask}
      </div>
      <OpenQuestion key={question.id} id={question.id} runIds={runIds} />
    </>
  );
}

/** Questions that a model answers for each transcript of these runs. */
export function QuestionsPanel({ runIds }: { runIds: string[] }) {
  const query = useQuery(api.questions.list.queryOptions({ runIds }, { refetchInterval: REFRESH_MS.idle }));
  return (
    <section aria-label="Questions" className="space-y-3">
      <Loaded query={query}>{(questions) => <Questions runIds={runIds} questions={questions} />}</Loaded>
    </section>
  );
}
