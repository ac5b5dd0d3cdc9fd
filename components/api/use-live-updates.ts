import { useEffect, useState } from 'react';
import { queryClient, trpc } from './client';

const RESUBSCRIBE_MS = 2000;
const LEAST_REFRESH_GAP_MS = 200;
/** A hint is lost if the server's own database connection drops, so pages also refresh at this pace. */
const SAFETY_REFRESH_MS = 20_000;
const LIVE_ROUTERS = ['runs', 'attempts', 'datasets', 'tasks', 'rejudge', 'judgement'];

/** Whether a query may be out of date once these runs changed. Null means anything may have. */
function isAffected(queryKey: readonly unknown[], runIds: Set<string | null>): boolean {
  const [path, options] = queryKey as [string[], { input?: { runId?: string } } | undefined];
  if (!LIVE_ROUTERS.includes(path[0] ?? '')) return false;
  const runId = options?.input?.runId;
  return runId === undefined || runIds.has(runId) || runIds.has(null);
}

/** Refreshes one batch at a time, so that a busy run cannot keep cancelling its own page's queries. */
function createRefresher() {
  let waiting = new Set<string | null>();
  let busy = false;
  return async (runIds: string[] | null) => {
    for (const runId of runIds ?? [null]) waiting.add(runId);
    if (busy) return;
    busy = true;
    while (waiting.size > 0) {
      const batch = waiting;
      waiting = new Set();
      const stale = {
        predicate: ({ queryKey }: { queryKey: readonly unknown[] }) => isAffected(queryKey, batch),
      };
      // A reply already on its way may have been read before the change, so ask once more after it.
      if (queryClient.isFetching(stale) > 0) batch.forEach((runId) => waiting.add(runId));
      await queryClient.invalidateQueries(stale, { cancelRefetch: false });
      await new Promise((resume) => setTimeout(resume, LEAST_REFRESH_GAP_MS));
    }
    busy = false;
  };
}

export type Connection = 'connecting' | 'live' | 'lost';

/** Keeps every page current through one event stream. Each new connection starts with a full refresh. */
export function useLiveUpdates(): Connection {
  const [connection, setConnection] = useState<Connection>('connecting');
  useEffect(() => {
    const refresh = createRefresher();
    let subscription: { unsubscribe(): void } | undefined;
    let retry: ReturnType<typeof setTimeout> | undefined;
    const close = () => {
      clearTimeout(retry);
      subscription?.unsubscribe();
    };
    const lose = () => {
      setConnection('lost');
      clearTimeout(retry);
      retry = setTimeout(open, RESUBSCRIBE_MS);
    };
    function open() {
      close();
      // Browsers allow six connections to a host, so a hidden tab gives its own back.
      if (document.hidden) return;
      subscription = trpc.system.changes.subscribe(undefined, {
        onData(runIds) {
          clearTimeout(retry);
          setConnection('live');
          void refresh(runIds);
        },
        onConnectionStateChange: ({ error }) => error && lose(),
        onError: lose,
        onStopped: lose,
      });
    }
    open();
    const safety = setInterval(() => void (document.hidden || refresh(null)), SAFETY_REFRESH_MS);
    document.addEventListener('visibilitychange', open);
    return () => {
      close();
      clearInterval(safety);
      document.removeEventListener('visibilitychange', open);
    };
  }, []);
  return connection;
}
