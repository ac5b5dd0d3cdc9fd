import type { ReactNode } from 'react';
import type { NamedRun } from './figure-link';

export interface FigureRow {
  name: string;
  note?: string;
  cell: (run: NamedRun) => ReactNode;
}

/** A row for each figure, and a column for each run. Many runs scroll sideways. */
export function RunColumns({ title, runs, rows }: { title: string; runs: NamedRun[]; rows: FigureRow[] }) {
  return (
    <div className="card overflow-x-auto">
      <table aria-label={title} className="w-full tabular-nums [&_:is(td,th)]:px-4">
        <thead>
          <tr className="text-left text-xs text-muted *:h-9 *:font-medium">
            <th scope="col" className="w-2/5 min-w-40">
              {title}
            </th>
            {runs.map(({ run_id, name }) => (
              <th
                key={run_id}
                scope="col"
                className="min-w-36 wrap-anywhere"
                style={{ width: `${60 / runs.length}%` }}
              >
                {runs.length > 1 ? name : <span className="sr-only">{name}</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(({ name, note, cell }) => (
            <tr key={name} className="border-t *:py-2">
              <th scope="row" className="text-left font-normal wrap-anywhere">
                {name}
                {note && <div className="text-xs text-muted">{note}</div>}
              </th>
              {runs.map((run) => (
                <td key={run.run_id}>{cell(run)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
