import { groupBy } from 'es-toolkit';
import Link from 'next/link';
import { routes } from '@/components/api/routes';
import { STATE_MARKS } from '@/components/attempts/marks';
import { ROLE_NAMES } from '@/components/turns/tree';
import { MarkBadge } from '@/components/ui/badge';
import { sentenceCase } from '@/components/ui/format';
import type { Match } from '@/server/db/search';

function placeName({ turn, role, step, kind, event_id }: Match): string {
  const what = event_id === null ? 'Submitted patch' : sentenceCase(kind);
  const parts = [
    turn > 1 && `Turn ${turn}`,
    role !== 'executor' && ROLE_NAMES[role],
    step && `Step ${step}`,
    what,
  ];
  return parts.filter(Boolean).join(' · ');
}

function AttemptMatches({ matches, namesRun }: { matches: Match[]; namesRun: boolean }) {
  const [first] = matches;
  if (!first) return null;
  const { run_id, task_id, sample, attempt_id, verdict } = first;
  return (
    <section aria-label={`${task_id} in ${run_id}`} className="card overflow-hidden">
      <div className="flex flex-wrap items-center gap-x-3 gap-y-1 border-b bg-inset px-3 py-2">
        <h2 className="min-w-0 font-medium wrap-anywhere">
          <Link href={routes.attempt(run_id, attempt_id)} prefetch={false} className="hover:underline">
            {task_id}
          </Link>
        </h2>
        <span className="mr-auto min-w-0 text-muted wrap-anywhere">
          {[namesRun && run_id, sample > 0 && `sample ${sample}`].filter(Boolean).join(' · ')}
        </span>
        {verdict && <MarkBadge mark={STATE_MARKS[verdict]} />}
      </div>
      <ul className="divide-y">
        {matches.map((match, i) => (
          <li key={i}>
            <Link
              href={match.path}
              data-row-link
              prefetch={false}
              className="grid items-baseline gap-x-4 px-3 py-1.5 -outline-offset-2 hover:bg-inset md:grid-cols-[13rem_minmax(0,1fr)]"
            >
              <span className="text-xs/5 text-muted">{placeName(match)}</span>
              <code className="text-xs/5 wrap-anywhere whitespace-pre-wrap">
                {match.excerpt.before}
                <mark className="rounded-sm bg-warn-soft font-semibold text-warn">{match.excerpt.match}</mark>
                {match.excerpt.after}
              </code>
            </Link>
          </li>
        ))}
      </ul>
    </section>
  );
}

/** An attempt's matches come one after another, and share a card. */
export function MatchList({ matches, namesRuns }: { matches: Match[]; namesRuns: boolean }) {
  const byAttempt = groupBy(matches, ({ attempt_id }) => `attempt ${attempt_id}`);
  return Object.entries(byAttempt).map(([key, own]) => (
    <AttemptMatches key={key} matches={own} namesRun={namesRuns} />
  ));
}
