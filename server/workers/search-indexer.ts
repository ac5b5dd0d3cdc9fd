import { connect, type Store } from '@/server/db/client';
import { indexQueued, queueLength } from '@/server/db/search/queue';

/** Waiting for this many rows makes fuller chunks. Until then, searches read the queue. */
const LEAST_ROWS = 300;
const LONGEST_WAIT_MS = 60_000;

/** Keeps the search index up to date on a connection of its own, so that no step waits for it. */
export class SearchIndexer {
  private readonly store: Store;
  private readonly closing = new AbortController();
  private running: Promise<void> | null = null;
  private caughtUpAt = Date.now();

  constructor(
    url: string,
    workerId: string,
    private readonly onError: (error: unknown) => void,
  ) {
    this.store = connect(url, 1, { connection: { application_name: workerId } });
  }

  /** Joins an earlier call that is still at work. Never throws. */
  tick(): Promise<void> {
    return (this.running ??= this.indexIfDue()
      .catch(this.onError)
      .finally(() => (this.running = null)));
  }

  private async indexIfDue(): Promise<void> {
    const { db } = this.store;
    const isLate = Date.now() - this.caughtUpAt > LONGEST_WAIT_MS;
    if (!isLate && (await queueLength(db, undefined, LEAST_ROWS)) < LEAST_ROWS) return;
    await indexQueued(db, undefined, { signal: this.closing.signal });
    this.caughtUpAt = Date.now();
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.store.close();
  }
}
