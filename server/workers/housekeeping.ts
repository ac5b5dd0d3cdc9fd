import { and, eq, lt, notInArray, type SQL, sql } from 'drizzle-orm';
import type { Logger } from 'pino';
import type { Db } from '@/server/db/client';
import { workers } from '@/server/db/schema';
import { liveWorkers, silenceBegan, silenceMs, type Worker } from '@/server/db/workers';
import type { ModelSettings } from '@/server/domain/model-settings';
import type { RunWait } from '@/server/domain/run';
import { isRegistryBack } from '@/server/images/registry-wait';
import { isProviderDown } from '@/server/models';
import { pauseRunInPlace, pauseWork, wakeWork } from '@/server/queue/pause';
import {
  ANY_WORKER,
  idField,
  nameOf,
  ownerOf,
  routesOf,
  unlockJobsOf,
  type Work,
} from '@/server/queue/queue';
import { PROBLEMS } from './health';
import { HANDLERS } from './job-runner';

/** Puts back the attempts and commits that a worker has claimed. */
export async function releaseItemsOf(db: Db, workerId: string, stoppedAt?: Date): Promise<void> {
  for (const handler of Object.values(HANDLERS))
    await handler.release(db, eq(handler.items.workerId, workerId), stoppedAt);
}

/** Unregisters workers, and puts their items and jobs back in the queue. Returns the workers' ids. */
export async function retireWorkers(db: Db, which: SQL | undefined): Promise<string[]> {
  const retired = await db.transaction(async (tx) => {
    const rows = await tx.delete(workers).where(which).returning();
    for (const { queuePoolId } of rows) if (queuePoolId) await unlockJobsOf(tx, queuePoolId);
    return rows;
  });
  for (const { id, seenAt } of retired) await releaseItemsOf(db, id, seenAt);
  const known = db.select({ id: workers.id }).from(workers);
  for (const handler of Object.values(HANDLERS))
    await handler.release(db, notInArray(handler.items.workerId, known));
  return retired.map(({ id }) => id);
}

export async function retireSilentWorkers(db: Db): Promise<string[]> {
  // Just after the database restarts every worker looks silent, so none is judged until all had time to report.
  const silent = and(lt(workers.seenAt, silenceBegan()), sql`pg_postmaster_start_time() < ${silenceBegan()}`);
  // End their connections: a worker that froze inside a transaction would hold its run's lock for ever.
  await db.execute(sql`
    select pg_terminate_backend(pid) from pg_stat_activity
    where datname = current_database() and pg_has_role(usesysid, 'usage')
      and application_name in (select id from workers where ${silent})`);
  return retireWorkers(db, silent);
}

const modelsOf = (work: Work): ModelSettings[] =>
  work.type === 'run' ? Object.values(work.config.roles) : [work.settings.rewrite ?? []].flat();

function whyUnserved(work: Work, servers: readonly Worker[]): string {
  const problem = servers[0]?.problem;
  if (problem) return problem;
  if (!ownerOf(work.route)) return `No worker has the Docker engine that this ${work.type} is bound to.`;
  const variable = modelsOf(work).find(({ key_env }) => key_env)?.key_env ?? 'the key';
  const advice =
    work.type === 'run'
      ? `Where ${variable} is set, run: patchcourt resume ${work.id}`
      : `Resume it where ${variable} is set, or save the key as a provider first.`;
  return `The worker that had this ${work.type}'s key is gone, and the key is stored nowhere. ${advice}`;
}

/** Pauses the work that no worker can serve, and wakes the work whose wait is over. */
export class PauseMonitor {
  /** This map and the set below are keyed by the work's name. */
  private unservedSince = new Map<string, number>();
  private readonly probing = new Set<string>();
  private isDatabaseFull = false;

  constructor(
    private readonly db: Db,
    private readonly log: Logger,
  ) {}

  /** `open` includes other workers' work, because nobody else would pause it if those workers are gone. */
  async pauseUnserved(open: readonly Work[]): Promise<void> {
    const { db } = this;
    const live = open.length > 0 ? await liveWorkers(db) : [];
    // Workers share the database, so if one finds it full, it is full for all.
    this.isDatabaseFull = live.some(({ problem }) => problem === PROBLEMS.storeFull);
    const isFit = ({ problem }: Worker) => !problem && !this.isDatabaseFull;
    const before = this.unservedSince;
    this.unservedSince = new Map();
    for (const work of open) {
      const servers = live.filter((worker) => routesOf(worker).includes(work.route));
      if (servers.some(isFit) || (servers.length === 0 && work.route === ANY_WORKER)) continue;
      const needsPerson = servers.length === 0 && ownerOf(work.route) !== null;
      if (work.waitsFor && !needsPerson) continue;
      const since = before.get(nameOf(work)) ?? Date.now();
      this.unservedSince.set(nameOf(work), since);
      // A worker or an engine may just be starting. A full disk stays full.
      const isDiskFull = servers.some(({ engineId }) => engineId !== null);
      if (!isDiskFull && Date.now() - since < silenceMs()) continue;
      const reason = this.isDatabaseFull ? PROBLEMS.storeFull : whyUnserved(work, servers);
      const waitsFor = needsPerson && !this.isDatabaseFull ? null : 'worker';
      if (this.isDatabaseFull && work.type === 'run') await pauseRunInPlace(db, work.id, reason);
      else await pauseWork(db, work, reason, waitsFor);
      this.log.warn({ ...idField(work), reason }, `${work.type} paused`);
    }
  }

  /** Resumes the work in `own` whose wait is over. Only a healthy worker calls this, with the work it may serve. */
  async wakeWaiting(own: readonly Work[]): Promise<void> {
    for (const work of own) {
      const [name, { waitsFor }] = [nameOf(work), work];
      if (waitsFor === 'worker' && !this.isDatabaseFull) await this.wake(work, waitsFor);
      // The arm that it waits for wakes it.
      if (!waitsFor || waitsFor === 'worker' || waitsFor === 'arm' || this.probing.has(name)) continue;
      this.probing.add(name);
      this.wakeIfAnswered(work, waitsFor)
        .catch(() => undefined)
        .finally(() => setTimeout(() => this.probing.delete(name), silenceMs() / 2).unref());
    }
  }

  private async wakeIfAnswered(work: Work, waitsFor: RunWait): Promise<void> {
    if (waitsFor === 'provider') {
      for (const settings of modelsOf(work)) if (await isProviderDown(this.db, settings)) return;
    } else if (!(await isRegistryBack(nameOf(work)))) return;
    await this.wake(work, waitsFor);
  }

  private async wake(work: Work, waitedFor: RunWait): Promise<void> {
    await wakeWork(this.db, work, waitedFor);
    this.log.info({ ...idField(work), waitedFor }, `${work.type} woken`);
  }
}
