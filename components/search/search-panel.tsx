import { useInfiniteQuery } from '@tanstack/react-query';
import { LoaderCircle, SearchX, TextSearch } from 'lucide-react';
import { api } from '@/components/api/client';
import { useUrlState } from '@/components/api/use-url-state';
import { Button } from '@/components/ui/button';
import { Empty, ErrorNotice, Skeleton } from '@/components/ui/states';
import { Filter, SearchBox, Toolbar } from '@/components/ui/url-controls';
import { TEXT_KINDS, type TextKind } from '@/server/domain/search/passages';
import { plural } from '@/server/domain/words';
import { MatchList } from './match-list';

const ASK_AGAIN_MS = 200;
const KIND_NAMES: Record<TextKind, string> = {
  prompt: 'Prompts',
  reply: 'Replies',
  command: 'Commands',
  output: 'Outputs',
  patch: 'Patches',
  note: 'Notes',
};
const KINDS = [
  { value: undefined, label: 'All' },
  ...TEXT_KINDS.map((value) => ({ value, label: KIND_NAMES[value] })),
];

function Results(input: { text: string; runIds?: string[]; kind?: TextKind }) {
  const query = useInfiniteQuery(
    api.search.find.infiniteQueryOptions(input, {
      getNextPageParam: ({ next }) => next,
      refetchInterval: ({ state }) =>
        state.data?.pages.some(({ unindexed }) => unindexed > 0) === true && ASK_AGAIN_MS,
    }),
  );
  const failure = query.error && (
    <ErrorNotice title="The search failed" error={query.error} onRetry={() => void query.refetch()} />
  );
  if (!query.data) return failure ?? <Skeleton />;
  const { pages } = query.data;
  const matches = pages.flatMap((page) => page.matches);
  const unindexed = pages.at(-1)?.unindexed ?? 0;
  const attempts = new Set(matches.map(({ attempt_id }) => attempt_id)).size;
  return (
    <>
      {matches.length > 0 && (
        <p role="status" className="text-muted">
          {query.hasNextPage && 'The first '}
          {plural(matches.length, 'match', 'matches')}, in {plural(attempts, 'attempt')}
        </p>
      )}
      <MatchList matches={matches} namesRuns={input.runIds?.length !== 1} />
      {unindexed > 0 ? (
        <Empty icon={LoaderCircle} title="Indexing earlier transcripts">
          This happens once. The matches will appear here; {plural(unindexed, 'event')} to go.
        </Empty>
      ) : (
        matches.length === 0 && <Empty icon={SearchX} title="Nothing matches" />
      )}
      {failure}
      {query.hasNextPage && (
        <Button disabled={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
          Show more
        </Button>
      )}
    </>
  );
}

/** Without `runIds`, it searches every run. */
export function SearchPanel({ runIds }: { runIds?: readonly string[] }) {
  const url = useUrlState();
  const text = url.text('q') ?? '';
  const kind = url.oneOf('in', TEXT_KINDS);
  return (
    <div className="space-y-3">
      <Toolbar>
        <SearchBox label="Text to find" wide />
        <Filter label="Kind of text" param="in" current={kind} choices={KINDS} />
      </Toolbar>
      {text.trim() ? (
        <Results text={text} runIds={runIds && [...runIds]} kind={kind} />
      ) : (
        <Empty icon={TextSearch} title="Find what an agent said, ran, saw or wrote">
          Type a word, a path, an error or any part of one. Case does not matter, and each match opens its
          step.
        </Empty>
      )}
    </div>
  );
}
