import { and, eq, isNotNull, isNull, type SQL, sql } from 'drizzle-orm';
import { PgDialect } from 'drizzle-orm/pg-core';
import type postgres from 'postgres';
import { totalTokens, type Usage } from '@/server/domain/conversation';
import type { Role } from '@/server/domain/events';
import { type ModelSettings, withHelpers } from '@/server/domain/model-settings';
import { costOf } from '@/server/domain/pricing';
import type { RunStatus } from '@/server/domain/run';
import type { Db } from './client';
import { modelCalls, modelSlots } from './schema';

const dialect = new PgDialect();

/**
 * `db.execute` for a statement that runs at every step. Drizzle has each one described and planned
 * afresh; this one is prepared once for each connection, and then takes one round trip.
 */
async function executePrepared<Row extends object>(db: Db, statement: SQL): Promise<Row[]> {
  const { client } = db._.session as unknown as { client: postgres.Sql };
  const { sql, params } = dialect.sqlToQuery(statement);
  return client.unsafe<Row[]>(sql, params as postgres.SerializableParameter[], { prepare: true });
}

/** Who pays for a call. */
export interface Account {
  runId: string;
  attemptId: number;
  turnId: number;
  role: Role;
}

export interface SlotRequest {
  holder: string;
  /** The saved provider, whose cap replaces `defaultCap`. */
  provider: string | null;
  pool: string;
  defaultCap: number;
  account: Account | null;
  model: string;
  /** Dollars to set aside. */
  reserve: number;
}

export interface Spending {
  status: RunStatus | null;
  statusReason: string | null;
  /** If it has one, the figures below are for all of the experiment's runs. */
  experimentId: string | null;
  maxCost: number | null;
  /** With the reservations of dead workers, but not those of calls in flight. */
  spent: number;
  /** By calls in flight. */
  reserved: number;
  concurrency: number;
}

export interface Admission extends Spending {
  admitted: boolean;
  /** There was room. If the request was not admitted all the same, another took the slot first. */
  hadRoom: boolean;
  /** The call's row, where it was admitted for an account. */
  callId: string | null;
}

export interface CallRecord {
  failed: boolean;
  usage: Usage | null;
  cost: number | null;
  durationMs: number;
}

export const SLOT_SECONDS = 30;
const expiry = sql.raw(`clock_timestamp() + interval '${SLOT_SECONDS} seconds'`);
/** The commit does not wait for the disk. The reply's own event, which is stored next, flushes it. */
const noDiskWait = sql.raw(`set_config('synchronous_commit', 'off', true)`);

/** Orders a statement's locks as `insertSlot` does, the slot first, so that the two cannot deadlock. */
const afterFreed = sql.raw('(select count(*) from freed) >= 0');

/** For rounding in sums of dollars. */
export const COST_TOLERANCE = 1e-10;

/**
 * Takes a slot, and in the same statement records the call as of unknown cost and charges its reservation.
 * So a worker that dies leaves both behind. The commit waits for the disk, because money is spent next.
 */
async function insertSlot(db: Db, request: SlotRequest, holdsRunLock: boolean): Promise<Admission> {
  const { holder, provider, pool, defaultCap, account, model, reserve } = request;
  const runId = account?.runId ?? null;
  const [row] = await executePrepared<Admission>(
    db,
    sql`
    with live as (select pool, slot, run_id, reserved from model_slots where expires_at > clock_timestamp()),
    payers as (
      select id, status, concurrency from runs
      where id = ${runId} or experiment_id = (select experiment_id from runs where id = ${runId})
    ),
    state as (
      select status, status_reason, experiment_id, coalesce(experiments.max_cost, runs.max_cost) as max_cost,
        (select sum(concurrency)::int from payers where status in ('queued', 'running')) as concurrency,
        coalesce(spent_by_deleted_runs, 0) + (
          select coalesce(sum((select spent from run_spending where run_id = payers.id)), 0) from payers
        ) as charged,
        (select coalesce(sum(reserved), 0) from live where run_id in (select id from payers)) as reserved,
        coalesce((select max_in_flight from providers where name = ${provider}), ${defaultCap}::int) as cap
      from (select) one left join runs on runs.id = ${runId} left join experiments on experiments.id = experiment_id
    ),
    room as (
      select slot from state, generate_series(1, cap) slot
      where slot not in (select slot from live where pool = ${pool})
        and (select count(*) from live where pool = ${pool}) < cap
        and status is distinct from 'paused'
        and (max_cost is null
          or ${holdsRunLock}::boolean and max_cost + ${COST_TOLERANCE}::float8 >= charged + ${reserve}::float8)
      order by random() limit 1
    ),
    taken as (
      insert into model_slots (pool, slot, holder, run_id, reserved, expires_at)
      select ${pool}, slot, ${holder}::uuid, ${runId}, ${reserve}::float8, ${expiry} from room
      on conflict (pool, slot) do update
        set holder = excluded.holder, run_id = excluded.run_id, reserved = excluded.reserved,
          expires_at = excluded.expires_at
        where model_slots.expires_at <= clock_timestamp()
      returning slot
    ),
    attempt as (
      update attempts set model_calls = model_calls + 1, unpriced_calls = unpriced_calls + 1
      where id = ${account?.attemptId ?? null} and exists (select from taken) returning id, run_id
    ),
    called as (
      insert into model_calls (run_id, attempt_id, turn_id, role, model, failed, duration_ms)
      select run_id, id, ${account?.turnId ?? null}, ${account?.role ?? null}, ${model}, true, 0 from attempt
      returning id
    ),
    charge as (
      insert into run_spending (run_id, spent) select run_id, ${reserve}::float8 from attempt
      on conflict (run_id) do update set spent = run_spending.spent + excluded.spent
    )
    select exists (select from taken) as admitted, exists (select from room) as "hadRoom", status,
      status_reason as "statusReason", experiment_id as "experimentId", max_cost as "maxCost",
      greatest(0, charged - reserved) as spent, reserved,
      coalesce(concurrency, 1) as concurrency, (select id::text from called) as "callId"
    from state`,
  );
  return row as Admission;
}

/** One statement. It admits nothing to a run with a spending cap, and says how that run stands. */
export const takeSlot = (db: Db, request: SlotRequest): Promise<Admission> => insertSlot(db, request, false);

/** Under a lock, because two requests must not both reserve a run's or an experiment's last dollar. */
export function takeCappedSlot(
  db: Db,
  request: SlotRequest,
  experimentId: string | null,
): Promise<Admission> {
  const lock = experimentId ? `spending experiment:${experimentId}` : `spending ${request.account?.runId}`;
  return db.transaction(async (tx) => {
    await executePrepared(tx, sql`select pg_advisory_xact_lock(hashtextextended(${lock}, 0))`);
    return insertSlot(tx, request, true);
  });
}

export async function renewSlot(db: Db, holder: string): Promise<void> {
  await db.update(modelSlots).set({ expiresAt: expiry }).where(eq(modelSlots.holder, holder));
}

/** Frees the slot, and takes back the record and the reservation of a call that was not billed. */
export async function cancelCall(db: Db, { holder, reserve }: SlotRequest, callId: string | null) {
  await executePrepared(
    db,
    sql`
    with freed as (delete from model_slots where holder = ${holder} returning slot),
    called as (delete from model_calls where id = ${callId} and ${afterFreed} returning attempt_id),
    attempt as (
      update attempts set model_calls = model_calls - 1, unpriced_calls = unpriced_calls - 1
      where id = (select attempt_id from called) returning run_id
    ),
    refund as (
      update run_spending set spent = spent - ${reserve}::float8 where run_id = (select run_id from attempt)
    )
    select ${noDiskWait}`,
  );
}

/** Swaps a reservation for `charge`, in one statement. Sent twice, it counts once. */
export async function settleCall(
  db: Db,
  { holder, reserve }: SlotRequest,
  callId: string | null,
  { failed, usage, cost, durationMs }: CallRecord,
  charge: number,
): Promise<void> {
  await executePrepared(
    db,
    sql`
    with freed as (delete from model_slots where holder = ${holder} returning slot),
    called as (
      update model_calls set failed = ${failed}, input = ${usage?.input ?? null},
        cached_input = ${usage?.cachedInput ?? null}, cache_write = ${usage?.cacheWrite ?? null},
        output = ${usage?.output ?? null}, reasoning = ${usage?.reasoning ?? null}, cost = ${cost},
        duration_ms = ${Math.max(1, Math.round(durationMs))}
      where id = ${callId} and ${afterFreed} and duration_ms = 0 returning attempt_id
    ),
    attempt as (
      update attempts set tokens = tokens + ${usage ? totalTokens(usage) : 0}, cost = cost + ${cost ?? 0},
        unpriced_calls = unpriced_calls - ${cost === null ? 0 : 1}
      where id = (select attempt_id from called) returning run_id
    ),
    charged as (
      update run_spending set spent = spent + ${charge - reserve}::float8
      where run_id = (select run_id from attempt)
    )
    select ${noDiskWait}`,
  );
}

/** For a role's models that have just got their first price: their calls so far count against the cap at that price. */
export async function chargeEarlierCalls(
  db: Db,
  runId: string,
  role: Role,
  before: ModelSettings,
  after: ModelSettings,
) {
  const { input, cachedInput, cacheWrite, output, reasoning, cost, model } = modelCalls;
  const unpriced = withHelpers(before).flatMap((each) => (each.price ? [] : [each.model]));
  for (const { model: name = '', price } of withHelpers(after)) {
    if (!price || !unpriced.includes(name)) continue;
    const calls = await db
      .select({ input, cachedInput, cacheWrite, output, reasoning })
      .from(modelCalls)
      .where(
        and(
          eq(modelCalls.runId, runId),
          eq(modelCalls.role, role),
          eq(model, name),
          isNull(cost),
          isNotNull(input),
        ),
      );
    const charge = calls.reduce((sum, usage) => sum + (costOf(usage as Usage, price) ?? 0), 0);
    await db.execute(sql`update run_spending set spent = spent + ${charge}::float8 where run_id = ${runId}`);
  }
}
