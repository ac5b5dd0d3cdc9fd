import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { and, eq, inArray, type SQL, sql } from 'drizzle-orm';
import {
  Logger as QueueLogger,
  run as runQueue,
  type Runner,
  type TaskList,
  type WorkerEvents,
} from 'graphile-worker';
import type { Logger } from 'pino';
import { claimAttempt, hasAttempts, releaseAttempts } from '@/server/attempts/claim';
import { performClaim } from '@/server/attempts/perform';
import { connect, type Db, queueUrl, type Store } from '@/server/db/client';
import { releaseCommits } from '@/server/db/minings';
import { isStoreAway } from '@/server/db/outage';
import { attempts, minedCommits } from '@/server/db/schema';
import { causeOf, NotFoundError } from '@/server/domain/errors';
import { advanceExperiment } from '@/server/experiments/advance';
import { claimCommit, needsJobs } from '@/server/mining/claim';
import { performCommit } from '@/server/mining/perform';
import { ClaimLost, Drain, MAX_TRIES, type WorkerTools } from '@/server/queue/lease';
import { pauseWork } from '@/server/queue/pause';
import {
  idField,
  type Job,
  jobName,
  readJob,
  removeStuckJobs,
  requeueJob,
  type WorkId,
} from '@/server/queue/queue';
import { waitUntil } from '@/server/system/host';
import { Health } from './health';

/** A query that takes longer is treated as a lost connection. */
const QUERY_SECONDS = 120;
const UNFIT_CHECK_MS = 250;

interface ClaimedItem {
  /** For messages, and for log lines. */
  label: string;
  logFields: object;
  /** Stores the item's result. Throws if the item should go back in the queue. */
  perform(signal: AbortSignal): Promise<void>;
}

/** All that differs between runs and minings, for a worker. */
interface WorkHandler {
  itemName: string;
  items: typeof attempts | typeof minedCommits;
  isClaimed: SQL;
  claim(tools: WorkerTools, id: string, lease: string): Promise<ClaimedItem | null>;
  /** Puts claimed items back. `stoppedAt` is when work on them ended, if not now. */
  release(db: Db, which: SQL | undefined, stoppedAt?: Date): Promise<void>;
  needsJobs(db: Db, id: string): Promise<boolean>;
}

export const HANDLERS: Record<WorkId['type'], WorkHandler> = {
  run: {
    itemName: 'attempt',
    items: attempts,
    isClaimed: eq(attempts.status, 'running'),
    async claim(tools, id, lease) {
      const claim = await claimAttempt(tools.db, id, tools.owner.worker, lease, tools.engine.missingLimits);
      if (!claim) return null;
      const attemptId = claim.attempt.id;
      const perform = async (signal: AbortSignal) => {
        await performClaim(tools, claim, signal);
        if (claim.run.experimentId) await advanceExperiment(tools.db, claim.run.experimentId);
      };
      return { label: `Attempt ${attemptId}`, logFields: { attemptId }, perform };
    },
    release: releaseAttempts,
    needsJobs: (db, id) => hasAttempts(db, id, 'queued'),
  },
  mining: {
    itemName: 'commit',
    items: minedCommits,
    isClaimed: eq(minedCommits.state, 'running'),
    async claim(tools, id, lease) {
      const claim = await claimCommit(tools.db, id, tools.owner.worker, lease);
      if (!claim) return null;
      const { commit } = claim.commit;
      const perform = (signal: AbortSignal) => performCommit(tools, claim, signal);
      return { label: `Commit ${commit}`, logFields: { commit }, perform };
    },
    release: releaseCommits,
    needsJobs,
  },
};

interface Lease {
  id: string;
  work: WorkId;
  stop: AbortController;
  /** Null until the claim has succeeded. */
  item: ClaimedItem | null;
}

interface JobRunnerOptions extends Pick<WorkerTools, 'engine' | 'owner'> {
  url: string;
  routes: string[];
  concurrency: number;
  log: Logger;
}

/** Takes jobs from the queue. For each it claims an attempt or a commit under a lease, and performs it. */
export class JobRunner {
  readonly store: Store;
  readonly tools: WorkerTools & { health: Health };
  /** A lease is added before its claim is written, so the database never holds a lease that is missing here. */
  readonly leases = new Map<string, Lease>();
  queuePoolId: string | null = null;
  private readonly activeJobIds = new Set<string>();
  private queue: Runner | null = null;
  private isStopped = false;

  constructor(readonly options: JobRunnerOptions) {
    const { url, engine, owner } = options;
    this.store = connect(url, 8, {
      query_timeout: QUERY_SECONDS,
      connection: { application_name: owner.worker },
    });
    const { db } = this.store;
    this.tools = { db, engine, owner, health: new Health(db, engine), drain: new Drain() };
  }

  /** Starts the queue's runner unless it is running. Returns whether it started one. */
  async start(): Promise<boolean> {
    if (this.queue) return false;
    const { url, concurrency, routes, log } = this.options;
    const events: WorkerEvents = new EventEmitter();
    events.on('pool:create', ({ workerPool }) => (this.queuePoolId = workerPool.id));
    events.on('job:start', ({ job }) => this.activeJobIds.add(job.id));
    events.on('job:complete', ({ job }) => this.activeJobIds.delete(job.id));
    events.on('stop', () => (this.queue = null));
    const taskList: TaskList = {};
    for (const route of routes) taskList[jobName(route)] = (_payload, { job }) => this.take(readJob(job));
    this.queue = await runQueue({
      connectionString: await queueUrl(url, { query_timeout: String(1000 * QUERY_SECONDS) }),
      concurrency,
      maxPoolSize: 4,
      noHandleSignals: true,
      parsedCronItems: [],
      events,
      // New jobs are announced; polling is the fallback, and every idle slot does it.
      preset: { worker: { pollInterval: 1000 + 250 * concurrency } },
      logger: new QueueLogger(() => (level, message) => {
        if (String(level) === 'error') log.warn({ cause: message }, 'the job queue reported an error');
      }),
      taskList,
    });
    return true;
  }

  /** Never throws: the worker's next tick replaces a job that ends too early. */
  private async take(job: Job): Promise<void> {
    const { db, health, drain } = this.tools;
    const cannotWork = () => health.problem !== null || drain.hasBegun;
    if (!cannotWork()) return this.claimAndPerform(job);
    // Leave the job to a healthy worker. This slot stays busy meanwhile, so that it does not take the job again.
    await requeueJob(db, job).catch(() => undefined);
    while (cannotWork() && !this.isStopped) await sleep(UNFIT_CHECK_MS);
  }

  private async claimAndPerform(job: Job): Promise<void> {
    const { tools, options } = this;
    const { work } = job;
    const handler = HANDLERS[work.type];
    const lease: Lease = { id: randomUUID(), work, stop: new AbortController(), item: null };
    const logFields = () => ({ ...idField(work), ...lease.item?.logFields });
    const startedAt = Date.now();
    this.leases.set(lease.id, lease);
    try {
      lease.item = await handler.claim(tools, work.id, lease.id);
      if (!lease.item) return;
      await lease.item.perform(lease.stop.signal);
      options.log.info({ ...logFields(), ms: Date.now() - startedAt }, `${handler.itemName} finished`);
      await requeueJob(tools.db, job);
    } catch (error) {
      const wasDeleted = error instanceof NotFoundError && error.code === `unknown_${work.type}`;
      if (!(error instanceof ClaimLost || wasDeleted || lease.stop.signal.aborted)) {
        options.log.warn(
          { ...logFields(), cause: causeOf(error) },
          `${handler.itemName} put back in the queue`,
        );
        await this.countFailure(lease, error, startedAt).catch(() => undefined);
      }
      await handler.release(tools.db, eq(handler.items.lease, lease.id)).catch(() => undefined);
    } finally {
      this.leases.delete(lease.id);
    }
  }

  /** Pauses work whose item keeps failing with no outage to explain it, so that it is not paid for without end. */
  private async countFailure({ id, work, item }: Lease, error: unknown, startedAt: number): Promise<void> {
    const { db, health } = this.tools;
    health.note(error);
    // The item's containers are gone by now, so a disk that they alone filled has free space again.
    if (!item || isStoreAway(error) || (await health.hadOutageSince(startedAt))) return;
    const handler = HANDLERS[work.type];
    // Match by lease and not by id: in a batch, the attempt that was claimed first may be finished.
    const counted = await db.execute<{ setbacks: number }>(sql`
      update ${handler.items} set setbacks = (setbacks + 1) % ${MAX_TRIES}
      where lease = ${id} and ${handler.isClaimed} returning setbacks`);
    if (!counted.some(({ setbacks }) => setbacks === 0)) return;
    await pauseWork(db, work, `${item.label} ended ${MAX_TRIES} times without a result: ${causeOf(error)}`);
  }

  private async storedLeases(db: Db, { items, isClaimed }: WorkHandler): Promise<string[]> {
    const ours = and(eq(items.workerId, this.tools.owner.worker), isClaimed);
    const rows = await db.selectDistinct({ lease: items.lease }).from(items).where(ours);
    return rows.flatMap(({ lease }) => lease ?? []);
  }

  /** Stops work on items that were cancelled or given to another worker. */
  async stopLostClaims(db: Db): Promise<void> {
    for (const [type, handler] of Object.entries(HANDLERS)) {
      // List the leases first. A claim that succeeds during the query would otherwise look lost.
      const claimed = [...this.leases.values()].filter(({ work, item }) => item && work.type === type);
      const stored = claimed.length > 0 ? await this.storedLeases(db, handler) : [];
      for (const { id, stop } of claimed) if (!stored.includes(id)) stop.abort();
    }
  }

  /** Frees the items and jobs that a database outage left under this worker's name. */
  async releaseForgotten(db: Db): Promise<void> {
    for (const handler of Object.values(HANDLERS)) {
      const forgotten = (await this.storedLeases(db, handler)).filter((id) => !this.leases.has(id));
      if (forgotten.length > 0) await handler.release(db, inArray(handler.items.lease, forgotten));
    }
    if (this.queuePoolId) await removeStuckJobs(db, this.queuePoolId, [...this.activeJobIds]);
  }

  /** Takes no more work, and waits for the model replies that are on their way. */
  async drain(longestMs: number): Promise<void> {
    const { drain } = this.tools;
    drain.hasBegun = true;
    await waitUntil(() => drain.holds === 0, longestMs);
  }

  /** Items under way go back in the queue, and their containers are removed. */
  async stop(): Promise<void> {
    const stopped = this.queue?.stop();
    this.isStopped = true;
    for (const { stop } of this.leases.values()) stop.abort();
    await stopped;
    this.tools.health.close();
  }
}
