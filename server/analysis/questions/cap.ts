/** A question's spending cap: no request is sent before its highest cost is reserved, be it a retry or a probe. */
import { randomUUID } from 'node:crypto';
import { and, eq } from 'drizzle-orm';
import { clamp, Mutex } from 'es-toolkit';
import type { Db } from '@/server/db/client';
import { type CallRecord, COST_TOLERANCE } from '@/server/db/model-calls';
import { retryWhileDbDown } from '@/server/db/outage';
import { spendingOf } from '@/server/db/questions';
import { questionCalls, questions } from '@/server/db/schema';
import { dollars } from '@/server/domain/pricing';
import { admit, costAt } from '@/server/models/meter';
import { RunBlocked } from '@/server/models/model';
import { STOPPED } from './control';

/** Room for reasoning. A reply that this cuts is asked for again with more. */
const REPLY_TOKENS = 8000;

type Call = Omit<typeof questionCalls.$inferInsert, 'cost'>;

/** Stores the call if the cap has room for it. Otherwise it says why not. Sent twice, it counts once. */
const reserve = (db: Db, lease: string, call: Call): Promise<string | null> =>
  db.transaction(async (tx) => {
    const held = and(eq(questions.id, call.questionId), eq(questions.lease, lease));
    const [question] = await tx.select().from(questions).where(held).for('no key update');
    if (question?.pauseReason !== null) throw new RunBlocked(question?.pauseReason ?? STOPPED);
    await tx.delete(questionCalls).where(eq(questionCalls.id, call.id));
    const { charged } = await spendingOf(tx, question.id);
    if (charged + call.charge > question.maxCost + COST_TOLERANCE) {
      return (
        `The cap of ${dollars(question.maxCost)} is reached: ${dollars(charged)} is spent, ` +
        `and the next call may cost ${dollars(call.charge)}.`
      );
    }
    await tx.insert(questionCalls).values(call);
    return null;
  });

async function settle(db: Db, { id, charge }: Call, record: CallRecord | null): Promise<void> {
  const thisCall = eq(questionCalls.id, id);
  if (!record) return void (await db.delete(questionCalls).where(thisCall));
  // A reply that broke off may have been written, and billed, beyond the usage that was seen.
  const isExact = record.cost !== null && !record.failed;
  const charged = Math.max(record.cost ?? 0, isExact ? 0 : charge);
  await db.update(questionCalls).set({ cost: record.cost, charge: charged }).where(thisCall);
}

/** For the process that holds a question's lease, and so makes all its calls. */
export class QuestionCap {
  private readonly line = new Mutex();
  private readonly inFlight = new Set<Promise<void>>();

  constructor(
    private readonly db: Db,
    private readonly questionId: number,
    private readonly lease: string,
  ) {}

  /** Calls in flight mostly cost less than they reserved, so the cap is reached only once they have ended. */
  private async waitForRoom(call: Call, signal: AbortSignal): Promise<() => void> {
    await this.line.acquire();
    try {
      for (;;) {
        signal.throwIfAborted();
        const others = [...this.inFlight];
        const refusal = await retryWhileDbDown(() => reserve(this.db, this.lease, call), signal);
        if (!refusal) break;
        if (others.length === 0) throw new RunBlocked(refusal);
        await Promise.race(others);
      }
      let end!: () => void;
      const ended = new Promise<void>((resolve) => (end = resolve));
      this.inFlight.add(ended);
      return () => {
        this.inFlight.delete(ended);
        end();
      };
    } finally {
      this.line.release();
    }
  }

  /** Admits one worker's calls. They share the provider's slots with runs, and no run pays for them. */
  admitFor(attemptId: () => number): typeof admit {
    return async (db, endpoint, _account, size, signal) => {
      if (!size.bound)
        throw new RunBlocked(`The cap cannot be kept, because ${endpoint.model} has no price.`);
      const limit = clamp(REPLY_TOKENS, size.least, size.most);
      const call = {
        id: randomUUID(),
        questionId: this.questionId,
        attemptId: attemptId(),
        charge: costAt(size.bound, limit),
      };
      const slot = await admit(db, endpoint, null, size, signal);
      const end = await this.waitForRoom(call, signal).catch(async (error: unknown) => {
        await slot.settle(null);
        throw error;
      });
      return {
        limit,
        async settle(record) {
          await slot.settle(null);
          await retryWhileDbDown(() => settle(db, call, record)).finally(end);
        },
      };
    };
  }
}
