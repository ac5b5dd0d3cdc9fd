'use client';

import { useQuery } from '@tanstack/react-query';
import clsx from 'clsx';
import { ChevronLeft, ChevronRight, Flag } from 'lucide-react';
import Link from 'next/link';
import { useRouter } from 'next/navigation';
import { api } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { useUrlState } from '@/components/api/use-url-state';
import { AttemptJudgement } from '@/components/judgement/panels';
import { RunLabels } from '@/components/runs/marks';
import { AttemptCharts } from '@/components/scoreboard/attempt-charts';
import { useKeys } from '@/components/shell/use-keys';
import { ForkButton } from '@/components/turns/fork-dialog';
import { describeSpending } from '@/components/turns/spending';
import type { Tree } from '@/components/turns/tree';
import { TurnTree } from '@/components/turns/turn-tree';
import { Badge, MarkIcon, TONES } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { sentenceCase } from '@/components/ui/format';
import { PageHeader } from '@/components/ui/page';
import { Empty, Loaded, Notice } from '@/components/ui/states';
import { Elapsed } from '@/components/ui/time';
import { TitleText } from '@/components/ui/title-text';
import { ViewLink } from '@/components/ui/url-controls';
import { StepLink } from './diff-pane';
import { markOf, validationSubject } from './marks';
import { type Attempt, placeIn } from './place';
import { TurnPanes } from './turn-panes';

const WITHOUT_VERDICT: Partial<Record<Attempt['state'], string>> = {
  queued: 'Waiting for a free worker.',
  running: 'The verdict will appear here.',
  cancelled: 'The run was cancelled before this attempt had a verdict.',
};

function Verdict({ attempt, tree }: { attempt: Attempt; tree: Tree }) {
  const spent = describeSpending(
    tree.turns.flatMap((turn) => (turn.attemptId === attempt.id ? turn.spending : [])),
  );
  const mark = markOf(attempt);
  const waitsFor =
    attempt.state === 'queued' ? tree.branches.find(({ id }) => id === attempt.id)?.waitsFor : null;
  return (
    <section aria-label="Verdict" aria-live="polite" className="card flex items-center gap-3.5 px-4 py-3">
      <span className={clsx('grid size-9 shrink-0 place-items-center rounded-lg', TONES[mark.tone].fill)}>
        <MarkIcon mark={mark} className="size-5" />
      </span>
      <div className="min-w-0 flex-1">
        <h2 className={clsx('text-base font-semibold', TONES[mark.tone].text)}>{mark.label}</h2>
        <p className="wrap-anywhere">{waitsFor ?? WITHOUT_VERDICT[attempt.state] ?? attempt.explanation}</p>
      </div>
      <div aria-live="off" className="text-right text-muted tabular-nums">
        <Elapsed of={attempt} running={attempt.state === 'running'} />
        {spent && (
          <p>
            {spent.tokens} · {spent.cost}
          </p>
        )}
      </div>
    </section>
  );
}

function Neighbours({ attempt: { run, previousId, nextId } }: { attempt: Attempt }) {
  const router = useRouter();
  const tab = useUrlState().text('tab');
  const open = (id: number | null) => () => {
    if (id !== null)
      router.push(routes.attempt(run.id, id) + (tab ? `?${new URLSearchParams({ tab })}` : ''));
  };
  useKeys({ '[': open(previousId), ']': open(nextId) });
  return (
    <>
      <Button
        aria-label="Previous attempt"
        title="Previous attempt: ["
        disabled={previousId === null}
        onClick={open(previousId)}
      >
        <ChevronLeft />
      </Button>
      <Button
        aria-label="Next attempt"
        title="Next attempt: ]"
        disabled={nextId === null}
        onClick={open(nextId)}
      >
        <ChevronRight />
      </Button>
    </>
  );
}

function Turns({ attempt, tree }: { attempt: Attempt; tree: Tree }) {
  const place = placeIn(useUrlState(), attempt, tree);
  if (!place) return <Empty title="No turn has begun" />;
  const { turn, branch, role } = place;
  return (
    <div className="grid grid-cols-[15rem_minmax(0,1fr)] items-start gap-5 xl:grid-cols-[17rem_minmax(0,1fr)]">
      <div className="sticky top-16 space-y-3">
        <TurnTree tree={tree} turnId={turn.id} role={role} />
        {attempt.run.kind !== 'validation' && <ForkButton turn={turn} branch={branch} />}
      </div>
      <div className="space-y-3">
        <TurnPanes key={turn.id} place={place} />
      </div>
    </div>
  );
}

function AttemptPage({ attempt, tree }: { attempt: Attempt; tree: Tree }) {
  const { run, task } = attempt;
  return (
    <>
      <PageHeader
        trail={[
          { label: 'Runs', href: '/' },
          { label: run.id, href: routes.run(run.id) },
        ]}
        title={task.name}
        badges={
          run.kind === 'validation' ? (
            <Badge>Validation: {validationSubject(run.config, attempt.sample).toLowerCase()}</Badge>
          ) : (
            <RunLabels labels={run.labels} />
          )
        }
        actions={<Neighbours attempt={attempt} />}
      >
        <Link href={routes.task(task.datasetId, task.position)} className="link">
          <TitleText text={task.title || 'Open the task'} />
        </Link>{' '}
        · {run.title}
        {run.config.samples > 1 && ` · sample ${attempt.sample}`}
      </PageHeader>
      <Verdict attempt={attempt} tree={tree} />
      {attempt.flags.map(({ code, message, paths, hunks, steps }, i) => (
        <Notice
          key={i}
          tone="warn"
          icon={Flag}
          title={sentenceCase(code)}
          action={
            steps && (
              <span className="flex max-w-sm flex-wrap justify-end gap-x-4 gap-y-1">
                {steps.map((step) => (
                  <StepLink key={step.id} step={step} tree={tree} />
                ))}
              </span>
            )
          }
        >
          {message}
          {paths?.some((path) => !message.includes(path)) && (
            <code className="block text-xs/5">{paths.join(', ')}</code>
          )}
          {hunks?.map(({ path, line, text }) => (
            <span key={`${path}:${line}`} className="mt-2 block text-xs/5">
              <ViewLink
                to={{ tab: 'diff', file: path, turn: null, role: null, scope: null, patch: null }}
                className="link font-mono"
              >
                {path}:{line}
              </ViewLink>
              <code className="block wrap-anywhere whitespace-pre-wrap">{text}</code>
            </span>
          ))}
        </Notice>
      ))}
      <AttemptJudgement attempt={attempt} />
      {run.config.max_turns > 1 && (
        <AttemptCharts
          runId={run.id}
          attemptId={attempt.id}
          isSettled={!['queued', 'running'].includes(attempt.state)}
        />
      )}
      <Turns attempt={attempt} tree={tree} />
    </>
  );
}

export function AttemptScreen(input: { runId: string; id: number }) {
  const attempt = useQuery(api.attempts.get.queryOptions(input));
  const tree = useQuery(api.attempts.tree.queryOptions({ id: input.id }));
  return (
    <Loaded query={attempt}>
      {(attempt) => <Loaded query={tree}>{(tree) => <AttemptPage attempt={attempt} tree={tree} />}</Loaded>}
    </Loaded>
  );
}
