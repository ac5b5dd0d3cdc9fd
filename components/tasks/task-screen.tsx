'use client';

import { useQuery } from '@tanstack/react-query';
import { Play } from 'lucide-react';
import { api, type Outputs } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { useUrlState } from '@/components/api/use-url-state';
import { DiffView } from '@/components/diff/diff-view';
import { TaskJudgement } from '@/components/judgement/panels';
import { HeldNotice } from '@/components/review/review-links';
import { MarkBadge } from '@/components/ui/badge';
import { ButtonLink } from '@/components/ui/button';
import { sentenceCase } from '@/components/ui/format';
import { Markdown } from '@/components/ui/markdown';
import { Facts, PageHeader, Panel } from '@/components/ui/page';
import { Empty, Loaded } from '@/components/ui/states';
import { TitleText } from '@/components/ui/title-text';
import { Tabs } from '@/components/ui/url-controls';
import { isHeld } from '@/server/domain/fairness';
import { listSome } from '@/server/domain/words';
import { DeclaredTests } from './declared-tests';
import { DownloadTask } from './download-task';
import { SOURCE_LABELS, SourcePanel } from './source';
import { TaskAttempts } from './task-attempts';
import { VALIDATION_MARKS, ValidationPanel } from './validation';

type Task = Outputs['tasks']['get'];

const code = (text: string | null | undefined) =>
  text ? <code className="text-xs whitespace-pre-wrap">{text}</code> : null;

function Statement({ task }: { task: Task }) {
  const labels = Object.entries(task.labels)
    .filter(([name]) => !SOURCE_LABELS.includes(name))
    .map(([name, value]) => [sentenceCase(name), value] as const);
  return (
    <div className="grid grid-cols-[minmax(0,3fr)_minmax(0,2fr)] items-start gap-4">
      <div className="space-y-4">
        <Panel title="What the solver is told">
          <Markdown text={task.public.statement} />
        </Panel>
        {task.summary.scenario && (
          <Panel title="What only the simulated user is told">
            <Markdown text={task.summary.scenario} />
          </Panel>
        )}
      </div>
      <div className="space-y-4">
        {task.validation && <ValidationPanel validation={task.validation} />}
        <SourcePanel labels={task.labels} />
        <Panel title="Environment">
          <Facts
            facts={{
              ...Object.fromEntries(labels),
              Image: code(task.image),
              Folder: code(task.public.workdir),
              'Public tests': code(task.public.publicTestCommand),
              'Test command': code(task.summary.testCommand),
              'Hidden files': code(listSome(task.summary.hiddenPaths, 12)),
            }}
          />
        </Panel>
      </div>
    </div>
  );
}

function TaskPage({ task }: { task: Task }) {
  const tab = useUrlState().oneOf('tab', ['tests', 'reference', 'attempts']);
  const { dataset, summary } = task;
  const held = isHeld(task.labels);
  return (
    <>
      <PageHeader
        trail={[
          { label: 'Datasets', href: '/datasets' },
          { label: dataset.name, href: routes.dataset(dataset.id) },
        ]}
        title={task.name}
        badges={<MarkBadge mark={VALIDATION_MARKS[task.validation?.status ?? 'unchecked']} />}
        actions={
          <>
            <DownloadTask dataset={dataset.id} task={task.name} />
            <ButtonLink
              href={routes.launch({
                dataset: dataset.id,
                indices: String(task.position),
                ...(held && { 'include-held': 'yes' }),
              })}
            >
              <Play /> Run this task
            </ButtonLink>
          </>
        }
      >
        <TitleText text={task.title} />
      </PageHeader>
      {held && (
        <HeldNotice
          title={`This task is held: it ${task.labels.fairness}`}
          datasetId={dataset.id}
          task={task.name}
        />
      )}
      <TaskJudgement dataset={dataset.id} task={task.name} />
      <Tabs
        current={tab}
        choices={[
          { value: undefined, label: 'Statement' },
          {
            value: 'tests',
            label: 'Tests',
            count: summary.declared.failToPass.length + summary.declared.passToPass.length,
          },
          { value: 'reference', label: 'Reference fix' },
          { value: 'attempts', label: 'Attempts' },
        ]}
      />
      {tab === undefined && <Statement task={task} />}
      {tab === 'tests' && <DeclaredTests declared={summary.declared} />}
      {tab === 'reference' &&
        (summary.reference ? (
          <DiffView patch={summary.reference} />
        ) : (
          <Empty
            title={
              summary.reference === null ? 'This task has no reference fix' : 'The reference changes nothing'
            }
          />
        ))}
      {tab === 'attempts' && <TaskAttempts taskId={task.id} />}
    </>
  );
}

export function TaskScreen(input: { datasetId: string; position: number }) {
  return (
    <Loaded query={useQuery(api.tasks.get.queryOptions(input))}>{(task) => <TaskPage task={task} />}</Loaded>
  );
}
