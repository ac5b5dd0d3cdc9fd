import { useQuery } from '@tanstack/react-query';
import clsx from 'clsx';
import { Hourglass, ListTree } from 'lucide-react';
import { api } from '@/components/api/client';
import { useUrlState } from '@/components/api/use-url-state';
import { Empty, Loaded, Notice } from '@/components/ui/states';
import { Filter, Toolbar } from '@/components/ui/url-controls';
import { plural } from '@/server/domain/words';
import { AttemptList } from './attempt-list';
import { type Report, useGroup } from './figure-link';
import { CauseTable, HabitTables } from './figures';

export interface WhyScope {
  runIds: string[];
  /** What to call each run, in the same order. Default: its id. */
  names?: string[];
}

const REFRESH_MS = 3000;
const CATCH_UP_MS = 100;

const refreshAfter = (report?: Report) =>
  report !== undefined && (report.pending > 0 ? CATCH_UP_MS : !report.isSettled && REFRESH_MS);

/** Where the runs' failed attempts went wrong, and their solvers' habits. */
export function Causes({ runIds, names }: WhyScope) {
  const url = useUrlState();
  const listed = useGroup(runIds);
  const counting = url.oneOf('count', ['all']);
  const query = useQuery(
    api.why.get.queryOptions(
      { runIds, allTasks: counting === 'all', page: url.paging.page, ...listed },
      {
        // Other runs' figures must never stand under these names.
        placeholderData: (previous) =>
          previous?.runs.map(({ run_id }) => run_id).join() === runIds.join() ? previous : undefined,
        refetchInterval: ({ state }) => refreshAfter(state.data),
      },
    ),
  );
  return (
    <Loaded query={query}>
      {({ tasks, pending, attempts, ...report }) => {
        if (tasks.all === 0)
          return <Empty icon={ListTree} title="Causes appear when the first attempt has a verdict" />;
        const runs = report.runs.map((run) => ({
          ...run,
          name: names?.[runIds.indexOf(run.run_id)] ?? run.run_id,
        }));
        const choices = [
          { value: undefined, label: 'Tasks that every run finished', count: tasks.shared },
          { value: 'all', label: 'All tasks', count: tasks.all },
        ];
        return (
          <div className="space-y-4">
            {pending > 0 && (
              <Notice tone="neutral" icon={Hourglass} title={`Still reading ${plural(pending, 'attempt')}`} />
            )}
            {tasks.shared > 0 && tasks.shared < tasks.all && (
              <Toolbar>
                <Filter label="Tasks to count" param="count" current={counting} choices={choices} />
              </Toolbar>
            )}
            <div className={clsx('grid grid-cols-1 items-start gap-4', runs.length <= 2 && 'xl:grid-cols-2')}>
              <div className="min-w-0 space-y-2">
                <CauseTable runs={runs} />
                <p className="text-xs text-muted">
                  Rules sort the attempts that failed their tests. The first rule from the top that applies is
                  an attempt&apos;s main cause.
                </p>
              </div>
              <HabitTables runs={runs} />
            </div>
            <div
              aria-busy={query.isPlaceholderData}
              className={clsx(query.isPlaceholderData && 'opacity-50')}
            >
              <AttemptList page={attempts} runs={runs} {...listed} />
            </div>
          </div>
        );
      }}
    </Loaded>
  );
}
