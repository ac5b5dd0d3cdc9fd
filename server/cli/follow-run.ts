import { EventEmitter, once } from 'node:events';
import { and, asc, eq, gt } from 'drizzle-orm';
import { listenForChanges } from '@/server/db/changes';
import type { Db } from '@/server/db/client';
import { requireRun, type Run } from '@/server/db/runs';
import { countsOf } from '@/server/db/run-summary';
import { attempts, events, tasks } from '@/server/db/schema';
import { liveWorkers } from '@/server/db/workers';
import { isOver } from '@/server/domain/run';
import type { Placement } from '@/server/queue/route';
import { cancelRun } from '@/server/runs/control';
import { Supervisor } from '@/server/queue/supervisor';
import { isEngineNamed, requireEngine } from '@/server/sandbox/backends';
import type { Session } from './session';

const POLL_MS = 1000;

/** Checks that something can run containers, and says which workers may take the run. */
export async function placeRun(session: Session): Promise<Placement> {
  const db = await session.db();
  const ownEngine = isEngineNamed();
  const othersCan = !ownEngine && (await liveWorkers(db)).some(({ engineId, runId }) => engineId && !runId);
  if (!othersCan) await requireEngine(session.progress);
  return ownEngine ? 'this_engine' : 'anywhere';
}

/** Prints each verdict as it comes, and what the harness says about images and kits. */
export function progressPrinter(db: Db, run: Run, session: Session, prefix = '') {
  const printed = new Set<number>();
  const lastEvents = new Map<number, number>();
  let lastNote = '';
  let total: number | undefined;
  return async (attemptIds: Iterable<number>) => {
    total ??= (await countsOf(db, run.id)).pending;
    for (const id of attemptIds) {
      const ofHarness = and(
        eq(events.attemptId, id),
        gt(events.id, lastEvents.get(id) ?? 0),
        eq(events.role, 'harness'),
      );
      for (const event of await db.select().from(events).where(ofHarness).orderBy(asc(events.id))) {
        lastEvents.set(id, event.id);
        // Attempts that wait for the same download are all told of it.
        if (event.body.type === 'note' && event.body.text !== lastNote)
          session.progress((lastNote = event.body.text));
      }
      const [row] = await db
        .select({ name: tasks.name, verdict: attempts.verdict })
        .from(attempts)
        .innerJoin(tasks, eq(tasks.id, attempts.taskId))
        .where(and(eq(attempts.id, id), eq(attempts.status, 'finished')));
      if (!row || printed.has(id)) continue;
      printed.add(id);
      const outcome = run.kind === 'validation' ? 'graded' : (row.verdict ?? 'unscored');
      session.progress(`${prefix}[${printed.size}/${Math.max(total, printed.size)}] ${row.name}: ${outcome}`);
    }
  };
}

/** Sees that a worker serves the run. Unless detached, waits until it is over or paused; Ctrl-C cancels it. */
export async function followRun(session: Session, launched: Run, { detach = false } = {}): Promise<Run> {
  session.runId = launched.id;
  if (isOver(launched.status)) return launched;
  const store = await session.store();
  const { db } = store;
  const signal = session.handleInterrupts();
  const supervisor = new Supervisor(db);
  await supervisor.ensureWorker(launched);
  if (detach) return launched;

  session.progress(`Run ${launched.id}`);
  const printProgress = progressPrinter(db, launched, session);
  const wake = new EventEmitter();
  const changed = new Set<number>();
  let runChanged = false;
  const unlisten = await listenForChanges(store, ({ runId, attemptId, what }) => {
    if (runId !== launched.id) return;
    if (attemptId && !session.json) changed.add(attemptId);
    runChanged ||= what === 'run';
    if (runChanged || changed.size > 0) wake.emit('change');
  });
  const timer = setInterval(() => wake.emit('change'), POLL_MS);
  const nextCheck = async () => runChanged || once(wake, 'change', { signal });
  const read = async () => {
    runChanged = false;
    const run = await requireRun(db, launched.id);
    const ids = [...changed];
    changed.clear();
    if (!session.json) await printProgress(ids);
    return run;
  };
  try {
    const run = await supervisor.follow(read, { signal, onObstacle: session.progress, nextCheck });
    if (run) return run;
    session.progress(`Cancelled. To go on: patchcourt resume ${launched.id}`);
    return await cancelRun(db, launched.id);
  } finally {
    clearInterval(timer);
    await unlisten().catch(() => undefined);
  }
}
