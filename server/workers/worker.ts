import { randomBytes } from 'node:crypto';
import { availableParallelism, hostname, loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { eq } from 'drizzle-orm';
import type { Logger } from 'pino';
import { listenForChanges } from '@/server/db/changes';
import { connect, type Db, type Store } from '@/server/db/client';
import { checkSchema } from '@/server/db/migrations';
import { workers } from '@/server/db/schema';
import { installationId } from '@/server/db/settings';
import { reportWorker, silenceMs } from '@/server/db/workers';
import { causeOf, isExpectedError } from '@/server/domain/errors';
import { ImageManager } from '@/server/images/manager';
import { removeCheckouts } from '@/server/mining/checkouts';
import { addMissingJobs, listOpenWork, nameOf, routesOf, type Work } from '@/server/queue/queue';
import { checkVersion, restartOwnDatabase, Supervisor } from '@/server/queue/supervisor';
import { findEngine } from '@/server/sandbox/backends';
import type { Engine } from '@/server/sandbox/engine';
import { buildId } from '@/server/system/paths';
import { PROBLEMS } from './health';
import { PauseMonitor, releaseItemsOf, retireSilentWorkers, retireWorkers } from './housekeeping';
import { HANDLERS, JobRunner } from './job-runner';
import { SearchIndexer } from './search-indexer';

const TICKS_BETWEEN_SWEEPS = 5;
/** How long a stop waits for a database or an engine that does not answer. */
const SHUTDOWN_MS = 10_000;
/** How long to wait for whoever queued some work to start its worker, before this worker starts one. */
const HEAD_START_MS = 5000;

const tickMs = () => Math.min(2000, silenceMs() / 8);

interface WorkerOptions {
  concurrency: number;
  /** The name of the one run or mining that it serves. */
  runId?: string;
  /** Called whenever the worker is idle; true makes it exit. Without it, the worker runs until it is stopped. */
  mayLeave?: () => boolean;
  /** How long a stop waits for model replies. */
  drainMs: number;
  log: Logger;
}

/** A worker process. Its `JobRunner` does the work; on every tick it reports, and repairs what faults left. */
export class Worker {
  readonly id = `${hostname().slice(0, 40)}-${randomBytes(4).toString('hex')}`;
  /** A connection pool of its own, because the jobs' connections may all be waiting for a lock. */
  private readonly store: Store;
  private readonly log: Logger;
  private readonly pauses: PauseMonitor;
  private readonly indexer: SearchIndexer;
  /** Both null until there is an engine. */
  private jobs: JobRunner | null = null;
  private images: ImageManager | null = null;
  private supervisors = new Map<string, { supervisor: Supervisor; since: number }>();
  private startingEngine: Promise<unknown> | null = null;
  private sweeping: Promise<void> | null = null;
  private sweepFailures: string[] = [];
  private reportedProblem: string | null = null;
  private engineSeenAt = Date.now();
  private reportedAt = Date.now();
  private judgesOthersFrom = 0;

  constructor(
    url: string,
    private readonly options: WorkerOptions,
  ) {
    const timeout = Math.max(silenceMs() / 3000, 2);
    this.store = connect(url, 2, { query_timeout: timeout, connection: { application_name: this.id } });
    this.log = options.log.child({ worker: this.id });
    this.pauses = new PauseMonitor(this.store.db, this.log);
    this.indexer = new SearchIndexer(url, this.id, this.warn('search index not updated'));
  }

  /** Throws only if the installation has another schema or version, now or later. */
  async run(stopping: AbortSignal): Promise<void> {
    await listenForChanges(this.store, ({ what }) => {
      if (what === 'run') this.jobs?.stopLostClaims(this.store.db).catch(() => undefined);
    });
    try {
      for (let tick = 0; !stopping.aborted; tick++) {
        const hasWork = await this.tick(tick % TICKS_BETWEEN_SWEEPS === 0).catch(async (error: unknown) => {
          if (isExpectedError(error) && error.code.endsWith('_version')) throw error;
          this.warn('housekeeping failed')(error);
          this.jobs?.tools.health.note(error);
          await restartOwnDatabase().catch(this.warn('database not started'));
          // Keep running while the database restarts, so that the run keeps its worker.
          return !/does not exist/.test(causeOf(error));
        });
        if (!hasWork && !this.jobs?.leases.size && this.options.mayLeave?.() && (await this.signOff())) break;
        await sleep(tickMs(), undefined, { signal: stopping }).catch(() => undefined);
      }
    } finally {
      await this.shutDown();
    }
  }

  /** Returns whether some run or mining is waiting for this worker. */
  private async tick(sweep: boolean): Promise<boolean> {
    const { db } = this.store;
    if (sweep) await checkSchema(this.store).then(() => checkVersion(db));
    const jobs = (this.jobs ??= await this.connectToEngine());
    const health = jobs?.tools.health;
    // A slow engine must not make the worker look dead.
    await Promise.race([health?.check(), sleep(tickMs(), undefined, { ref: false })]);
    await this.report();
    // Whatever kept this worker from reporting may have kept the others too, so they get time to catch up.
    if (Date.now() - this.reportedAt > silenceMs() / 2) this.judgesOthersFrom = Date.now() + 2 * tickMs();
    this.reportedAt = Date.now();
    if (Date.now() > this.judgesOthersFrom) {
      for (const other of await retireSilentWorkers(db)) this.log.warn({ other }, 'silent worker retired');
    }
    if (jobs) await this.checkJobs(jobs, sweep);
    void this.indexer.tick();
    const open = await listOpenWork(db);
    await this.pauses.pauseUnserved(open);
    const own = open.filter((work) => this.serves(work));
    const active = own.filter(({ waitsFor }) => !waitsFor);
    if (health?.problem !== PROBLEMS.noEngine)
      this.images?.update(active.filter((work) => work.type === 'run'));
    if (health?.problem === null) {
      await this.pauses.wakeWaiting(own);
      for (const work of active)
        if (await HANDLERS[work.type].needsJobs(db, work.id)) await addMissingJobs(db, work);
      if (this.options.mayLeave) await this.addWorkers(active);
    }
    await removeCheckouts([...own, ...[...(jobs?.leases.values() ?? [])].map(({ work }) => work)]);
    return own.length > 0;
  }

  private async connectToEngine(): Promise<JobRunner | null> {
    const engine = await findEngine();
    if (!engine) return null;
    const { concurrency, runId = null } = this.options;
    const owner = { installation: await installationId(this.store.db), worker: this.id };
    const routes = routesOf({ runId, engineId: engine.id });
    const jobs = new JobRunner({ url: this.store.url, engine, owner, routes, concurrency, log: this.log });
    this.images = new ImageManager({ db: jobs.store.db, engine }, this.log);
    return jobs;
  }

  private serves({ route }: Work): boolean {
    return this.jobs?.options.routes.includes(route) ?? false;
  }

  private report(): Promise<void> {
    const { jobs, options } = this;
    const problem = jobs ? jobs.tools.health.problem : PROBLEMS.noEngine;
    if (problem !== this.reportedProblem) {
      if (problem) this.log.warn({ problem }, 'worker unfit');
      else this.log.info('worker fit again');
    }
    this.reportedProblem = problem;
    return reportWorker(this.store.db, {
      id: this.id,
      host: hostname(),
      pid: process.pid,
      version: buildId(),
      problem,
      cpus: availableParallelism(),
      loadAverage: loadavg()[0],
      memoryBytes: process.memoryUsage.rss(),
      engineId: jobs && problem !== PROBLEMS.noEngine ? jobs.tools.engine.id : null,
      queuePoolId: jobs?.queuePoolId,
      runId: options.runId,
      concurrency: options.concurrency,
    });
  }

  private async checkJobs(jobs: JobRunner, sweep: boolean): Promise<void> {
    const { db } = this.store;
    const { engine, health } = jobs.tools;
    if (await jobs.start()) {
      await this.report();
      this.log.info({ engine: engine.id, concurrency: this.options.concurrency }, 'worker ready');
    }
    if (health.problem !== PROBLEMS.noEngine) this.engineSeenAt = Date.now();
    else this.restartOwnEngine(engine);
    // Calls to a hung engine never fail, so put this worker's items back in the queue.
    if (Date.now() - this.engineSeenAt > silenceMs()) await releaseItemsOf(db, this.id);
    await jobs.stopLostClaims(db);
    if (!sweep) return;
    await jobs.releaseForgotten(db);
    void this.removeLeftovers(jobs, db);
  }

  /** The private engine has no service manager, so workers restart it. */
  private restartOwnEngine(engine: Engine): void {
    this.startingEngine ??= engine
      .revive()
      .catch(this.warn('engine not started'))
      .finally(() => (this.startingEngine = null));
  }

  /**
   * Starts another background worker when work asks for more slots than there are, as after its concurrency
   * was raised. A worker does this because it may be the only process that has the work's key.
   */
  private async addWorkers(active: readonly Work[]): Promise<void> {
    const before = this.supervisors;
    this.supervisors = new Map();
    for (const work of active) {
      const need = `${nameOf(work)} ${work.concurrency}`;
      const entry = before.get(need) ?? { supervisor: new Supervisor(this.store.db), since: Date.now() };
      this.supervisors.set(need, entry);
      if (Date.now() - entry.since > HEAD_START_MS) await entry.supervisor.ensureWorker(work);
    }
  }

  /** Removes the containers of workers that are gone. Never throws. */
  private removeLeftovers({ tools: { engine, owner } }: JobRunner, db: Db): Promise<void> {
    const live = async () => (await db.select({ id: workers.id }).from(workers)).map(({ id }) => id);
    return (this.sweeping ??= engine
      .sweep(owner.installation, live)
      .then((failures) => {
        for (const cause of failures.filter((one) => !this.sweepFailures.includes(one)))
          this.log.warn({ cause }, 'a leftover container could not be removed');
        this.sweepFailures = failures;
      })
      // An outage of the engine or the database is reported where it is noticed first.
      .catch(() => undefined)
      .finally(() => (this.sweeping = null)));
  }

  /** Returns false if work arrived meanwhile: whoever queued it may have seen this worker and started no other. */
  private async signOff(): Promise<boolean> {
    const { db } = this.store;
    try {
      await retireWorkers(db, eq(workers.id, this.id));
      return !(await listOpenWork(db)).some((work) => this.serves(work));
    } catch {
      return true;
    }
  }

  private async shutDown(): Promise<void> {
    const { jobs } = this;
    if (jobs?.leases.size) this.log.info('worker draining');
    const reporting = setInterval(() => void this.report().catch(() => undefined), tickMs());
    await jobs?.drain(this.options.drainMs);
    clearInterval(reporting);
    const leave = async () => {
      await jobs?.stop().catch(() => undefined);
      await this.sweeping;
      await this.signOff();
      // This worker is no longer registered, so the sweep removes all of its containers.
      if (jobs) await this.removeLeftovers(jobs, jobs.store.db);
      await removeCheckouts();
      await this.images?.close();
      await this.indexer.close();
      await jobs?.store.close();
      await this.store.close();
    };
    await Promise.race([leave(), sleep(SHUTDOWN_MS, undefined, { ref: false })]);
    this.log.info('worker stopped');
  }

  private warn(message: string) {
    return (error: unknown) => this.log.warn({ cause: causeOf(error) }, message);
  }
}
