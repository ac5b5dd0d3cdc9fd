import clsx from 'clsx';
import Link from 'next/link';
import { routes } from '@/components/api/routes';
import { useUrlState } from '@/components/api/use-url-state';
import { STATE_MARKS, STATES } from '@/components/attempts/marks';
import { MarkIcon, TONES } from '@/components/ui/badge';
import { NoMatches } from '@/components/ui/states';
import { TitleText } from '@/components/ui/title-text';
import { Filter, Pager, SearchBox, Toolbar } from '@/components/ui/url-controls';
import type { Result } from './result';

type Row = Result['grid'][number];

const PAGE_SIZE = 50;
const isJudged = ({ cells }: Row) => cells.some(({ judged }) => judged > 0);
const PATTERNS = [
  { value: undefined, label: 'All', fits: () => true },
  { value: 'differ', label: 'Arms differ', fits: (row: Row) => row.arms_differ },
  {
    value: 'never',
    label: 'None resolved',
    fits: (row: Row) => isJudged(row) && row.cells.every(({ resolved }) => resolved === 0),
  },
];

/** A box for each sample, which opens that attempt. */
function Cell({ cell, place, runId }: { cell: Row['cells'][number]; place: string; runId: string }) {
  return (
    <div className="flex flex-wrap gap-0.5">
      {cell.attempts.map(({ id, state }, i) => {
        const mark = STATE_MARKS[state];
        const name = `${place}${cell.attempts.length > 1 ? `, sample ${i}` : ''}: ${mark.label}`;
        return (
          <Link
            key={id}
            href={routes.attempt(runId, id)}
            prefetch={false}
            title={name}
            aria-label={name}
            className={clsx(
              'grid h-6 min-w-6 flex-1 place-items-center rounded border border-current/20 hover:border-current',
              TONES[mark.tone].fill,
            )}
          >
            <MarkIcon mark={mark} />
          </Link>
        );
      })}
    </div>
  );
}

/** Tasks down, in the order in which they run, and arms across. */
export function TaskGrid({ result: { grid, arms }, datasetId }: { result: Result; datasetId: string }) {
  const url = useUrlState();
  const { search = '', page } = url.paging;
  const pattern = PATTERNS.find(({ value }) => value === url.text('show'));
  const needle = search.trim().toLowerCase();
  const rows = grid.filter(
    (row) => (pattern?.fits(row) ?? true) && `${row.task_id}\n${row.title}`.toLowerCase().includes(needle),
  );
  const shown = rows.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
  const states = new Set(
    shown.flatMap(({ cells }) => cells.flatMap((cell) => cell.attempts.map(({ state }) => state))),
  );
  return (
    <section aria-label="Tasks" className="space-y-3">
      <Toolbar>
        <SearchBox label="Search tasks" />
        <Filter
          label="Show"
          param="show"
          current={pattern?.value}
          choices={PATTERNS.map(({ fits, ...choice }) => ({ ...choice, count: grid.filter(fits).length }))}
        />
        <ul aria-label="Legend" className="ml-auto flex flex-wrap gap-x-3 text-xs text-muted">
          {STATES.filter((state) => states.has(state)).map((state) => (
            <li key={state} className="flex items-center gap-1">
              <MarkIcon mark={STATE_MARKS[state]} /> {STATE_MARKS[state].label}
            </li>
          ))}
        </ul>
      </Toolbar>
      {shown.length === 0 ? (
        <NoMatches noun="tasks" onClear={() => url.set({ q: null, show: null })} />
      ) : (
        <div className="card relative isolate max-h-[80vh] overflow-auto">
          <table
            aria-label="Tasks by arm"
            className="w-full table-fixed border-separate border-spacing-0 pr-3 pb-2"
            style={{ minWidth: `${7 + 3.5 * arms.length}rem` }}
          >
            <thead>
              <tr className="text-xs *:sticky *:top-0 *:h-9 *:border-b *:bg-surface *:font-medium">
                <th scope="col" className="w-2/5 px-4 text-left text-muted">
                  Task
                </th>
                {arms.map(({ name }) => (
                  <th key={name} scope="col" title={name} className="truncate px-1">
                    {name}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody className="[&>:first-child>*]:pt-2">
              {shown.map(({ task_id: task, title, index, cells }) => (
                <tr key={task}>
                  <th scope="row" className="px-4 text-left font-normal">
                    <Link
                      href={routes.task(datasetId, index)}
                      prefetch={false}
                      title={task}
                      className="block truncate leading-6 hover:underline"
                    >
                      {task}
                      <span className="ml-2 text-xs text-muted max-md:hidden">
                        <TitleText text={title} />
                      </span>
                    </Link>
                  </th>
                  {cells.map((cell, i) => (
                    <td key={i} className="p-0.5">
                      <Cell cell={cell} place={`${task} in ${arms[i]?.name}`} runId={arms[i]?.run_id ?? ''} />
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
      <Pager of={{ page, size: PAGE_SIZE, total: rows.length }} />
    </section>
  );
}
