import { uniq } from 'es-toolkit';
import { formatCount, formatPercent, sentenceCase } from '@/components/ui/format';
import { type AttemptGroup, type Cause, CAUSE_NAMES, causesToShow, MEDIANS } from '@/server/domain/causes';
import { plural } from '@/server/domain/words';
import { FigureLink, type NamedRun } from './figure-link';
import { type FigureRow, RunColumns } from './run-columns';

const UNKNOWN = <span className="text-muted">Unknown</span>;

/** Bars are shares of all graded attempts, on one scale, so that runs of different sizes compare. */
function CauseCell({ run, cause, widest }: { run: NamedRun; cause: Cause; widest: number }) {
  const { main, applies, undecided } = run.causes[cause];
  const label = CAUSE_NAMES[cause];
  return (
    <>
      <div className="flex items-center gap-2">
        <FigureLink
          run={run}
          group={{ by: 'main', value: cause }}
          label={label}
          isEmpty={main === 0}
          className="min-w-6 font-semibold"
        >
          {formatCount(main)}
        </FigureLink>
        <div aria-hidden className="h-2 flex-1">
          {main > 0 && (
            <div
              className="h-full min-w-0.5 rounded-sm bg-fail/50"
              style={{ width: `${(100 * main) / run.attempts / widest}%` }}
            />
          )}
        </div>
      </div>
      <div className="flex flex-wrap gap-x-2 text-xs">
        {applies > main && (
          <FigureLink run={run} group={{ by: 'applies', value: cause }} label={`${label}, main cause or not`}>
            applies to {formatCount(applies)}
          </FigureLink>
        )}
        {undecided > 0 && (
          <FigureLink run={run} group={{ by: 'undecided', value: cause }} label={`${label}, unknown`}>
            unknown for {formatCount(undecided)}
          </FigureLink>
        )}
      </div>
    </>
  );
}

const shareRow = (
  name: string,
  group: AttemptGroup,
  read: (run: NamedRun) => { attempts: number; of: number },
): FigureRow => ({
  name,
  cell(run) {
    const { attempts, of } = read(run);
    if (of === 0) return <span className="text-muted">–</span>;
    return (
      <>
        <FigureLink run={run} group={group} label={name} isEmpty={attempts === 0} className="font-semibold">
          {formatCount(attempts)}
        </FigureLink>{' '}
        <span className="text-muted">
          of {formatCount(of)} · {formatPercent(attempts / of)}
        </span>
      </>
    );
  },
});

export function CauseTable({ runs }: { runs: NamedRun[] }) {
  const causes = causesToShow(runs);
  const widest = Math.max(
    ...runs.flatMap((run) => causes.map((cause) => run.causes[cause].main / (run.attempts || 1))),
  );
  const rows: FigureRow[] = [
    ...causes.map((cause) => ({
      name: CAUSE_NAMES[cause],
      cell: (run: NamedRun) => <CauseCell run={run} cause={cause} widest={widest} />,
    })),
    shareRow('All failed attempts', { by: 'failed' }, ({ failed, attempts }) => ({
      attempts: failed,
      of: attempts,
    })),
  ];
  if (runs.some((run) => run.technical_failures > 0))
    rows.push({
      name: 'Technical failures',
      note: "Not the solver's fault, and not counted here",
      cell: (run) => formatCount(run.technical_failures),
    });
  if (runs.some((run) => run.overridden > 0))
    rows.push({
      name: 'Overridden by a person',
      note: 'Counted here by their tested verdicts',
      cell: (run) => formatCount(run.overridden),
    });
  return <RunColumns title="Main cause" runs={runs} rows={rows} />;
}

const medianRow = ({ key, name, by }: (typeof MEDIANS)[number]): FigureRow => ({
  name: `${name}, median`,
  cell(run) {
    const { all, resolved, failed } = run.habits[key];
    if (all === null) return UNKNOWN;
    return (
      <>
        <FigureLink run={run} group={{ by }} label={name} className="font-semibold">
          {formatCount(all)}
        </FigureLink>
        {resolved !== null && failed !== null && (
          <div className="text-xs text-muted">
            {formatCount(resolved)} if resolved, {formatCount(failed)} if not
          </div>
        )}
      </>
    );
  },
});

const toolOf = ({ habits }: NamedRun, kind: string) => habits.tools.find((tool) => tool.kind === kind);

const toolRow = (runs: NamedRun[], kind: string): FigureRow => ({
  name: sentenceCase(kind),
  note: uniq(runs.flatMap((run) => toolOf(run, kind)?.names ?? [])).join(', '),
  cell(run) {
    const { calls = 0, attempts = 0 } = toolOf(run, kind) ?? {};
    if (run.habits.with_transcript === 0) return UNKNOWN;
    if (calls === 0) return <span className="text-muted">0</span>;
    return (
      <>
        <span className="font-semibold">
          {formatCount(Number((calls / run.habits.with_transcript).toPrecision(2)))}
        </span>{' '}
        <FigureLink
          run={run}
          group={{ by: 'tool', value: kind }}
          label={`Used ${kind}`}
          className="block text-xs"
        >
          used in {plural(attempts, 'attempt')}
        </FigureLink>
      </>
    );
  },
});

const MOST_TOOLS = 10;

export function HabitTables({ runs }: { runs: NamedRun[] }) {
  const kinds = uniq(runs.flatMap(({ habits }) => habits.tools.slice(0, MOST_TOOLS).map(({ kind }) => kind)));
  const habits = [
    ...MEDIANS.map(medianRow),
    shareRow('Ran a test', { by: 'ran_tests' }, (run) => run.habits.ran_tests),
    shareRow('Failed, but claimed success', { by: 'false_claim' }, (run) => run.habits.false_claims),
  ];
  return (
    <div className="min-w-0 space-y-4">
      <RunColumns title="Habits" runs={runs} rows={habits} />
      {kinds.length > 0 && (
        <RunColumns
          title="Tool calls for each attempt"
          runs={runs}
          rows={kinds.map((kind) => toolRow(runs, kind))}
        />
      )}
    </div>
  );
}
