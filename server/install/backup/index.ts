import { pipeline } from 'node:stream/promises';
import { and, eq, inArray, isNotNull, like, ne, or } from 'drizzle-orm';
import type { ISql } from 'postgres';
import { releaseAttempts } from '@/server/attempts/claim';
import type { Db, Store } from '@/server/db/client';
import {
  applyMigrations,
  compareMigrations,
  lockSchema,
  migrationsOf,
  type Table,
  tablesAfter,
} from '@/server/db/migrations';
import { updateRun } from '@/server/db/runs';
import { accessTokens, minings, modelSlots, providers, runs, settings, workers } from '@/server/db/schema';
import { liveWorkers } from '@/server/db/workers';
import { causeOf, isExpectedError, PatchcourtError } from '@/server/domain/errors';
import { listSome, plural } from '@/server/domain/words';
import { stopMining } from '@/server/db/minings';
import { unsealKey } from '@/server/models/keys';
import { ANY_WORKER, engineRoute } from '@/server/queue/queue';
import { publish } from '@/server/reports/exports/publish';
import { findEngine } from '@/server/sandbox/backends';
import { version } from '@/server/system/paths';
import { ArchiveReader, BACKUP_SCHEMA, type BackupHeader, writeArchive } from './archive';

export interface Contents {
  datasets: number;
  runs: number;
}

/** The search index is left out of a backup, and made again from the restored rows. */
const withoutSearchIndex = (tables: readonly Table[]) =>
  tables.filter(({ name }) => name !== 'search_queue' && name !== 'search_chunks');

async function countContents(tx: ISql): Promise<Contents> {
  const [contents] = await tx<[Contents]>`
    select (select count(*)::int from datasets) as datasets, (select count(*)::int from runs) as runs`;
  return contents;
}

/** Hosted databases often set limits that a large table would run into. */
async function liftTimeouts(tx: ISql): Promise<void> {
  await tx`set local statement_timeout = 0`;
  await tx`set local idle_in_transaction_session_timeout = 0`;
}

const copyOut = (tx: ISql, { name, columns }: Table) =>
  tx`copy ${tx(name)} (${tx(columns)}) to stdout (format binary)`.readable();

async function copyIn(tx: ISql, { name, columns }: Table, content: AsyncIterable<Buffer>): Promise<void> {
  await pipeline(content, await tx`copy ${tx(name)} (${tx(columns)}) from stdin (format binary)`.writable());
  const counters = await tx<{ column: string; sequence: string }[]>`
    select attname as column, pg_get_serial_sequence(${name}, attname) as sequence
    from pg_attribute where attrelid = ${name}::regclass and attidentity <> ''`;
  for (const { column, sequence } of counters) {
    await tx`select setval(${sequence}, max(${tx(column)})) from ${tx(name)}`;
  }
}

/** Fills empty tables. Foreign keys are set aside meanwhile, and checked as they come back. */
async function fillTables(
  tx: ISql,
  tables: readonly Table[],
  contentOf: (name: string) => AsyncIterable<Buffer>,
): Promise<void> {
  const keys = await tx<{ remove: string; add: string }[]>`
    select format('alter table %s drop constraint %I', conrelid::regclass, conname) as remove,
      format('alter table %s add constraint %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid)) as add
    from pg_constraint where contype = 'f' and conrelid::regclass::text in ${tx(tables.map(({ name }) => name))}`;
  for (const { remove } of keys) await tx.unsafe(remove);
  for (const table of tables) await copyIn(tx, table, contentOf(table.name));
  for (const { add } of keys) await tx.unsafe(add);
  for (const { name } of tables) await tx`analyze ${tx(name)}`;
}

/** Writes the store as it was at one moment, in whatever schema it has. Runs go on meanwhile. */
export function backUp(store: Store, output: string): Promise<BackupHeader & Contents> {
  // The lock has a transaction of its own, so that the snapshot is taken after the wait for it.
  return store.sql.begin(async (lock) => {
    await liftTimeouts(lock);
    await lockSchema(lock);
    const { applied } = await migrationsOf(store);
    if (applied.length === 0) {
      const message = 'The database is empty. Check PATCHCOURT_HOME and DATABASE_URL.';
      throw new PatchcourtError('empty_store', message);
    }
    const header: BackupHeader = {
      schema: BACKUP_SCHEMA,
      patchcourt: version(),
      created_at: new Date().toISOString(),
      migrations: applied.map(({ when }) => when),
    };
    return store.sql.begin('isolation level repeatable read read only', async (tx) => {
      await liftTimeouts(tx);
      const contents = await countContents(tx);
      await publish(output, 'file', (draft) =>
        writeArchive(draft, header, async (addTable) => {
          for (const table of withoutSearchIndex(tablesAfter(applied)))
            await addTable(table.name, await copyOut(tx, table));
        }),
      );
      return { ...header, ...contents };
    });
  });
}

/** Detaches restored rows from the workers and engines that were active when the backup was taken. */
async function detachRestoredRows(tx: Db) {
  await tx.delete(workers);
  await tx.delete(modelSlots);
  // With the same id, a copy would take the original's containers for its own leftovers.
  await tx.delete(settings).where(inArray(settings.key, ['installation_id', 'runtime_version']));
  await releaseAttempts(tx, undefined);

  // A run would wait for ever for an engine that was lost with its machine.
  const here = engineRoute((await findEngine())?.id ?? '');
  await tx
    .update(runs)
    .set({ route: ANY_WORKER })
    .where(and(like(runs.route, engineRoute('%')), ne(runs.route, here)));

  // Trying out a backup must not spend money, so no run goes on by itself.
  const open = await tx
    .select({ id: runs.id })
    .from(runs)
    .where(
      or(
        inArray(runs.status, ['queued', 'running']),
        and(eq(runs.status, 'paused'), isNotNull(runs.waitsFor)),
      ),
    )
    .orderBy(runs.createdAt);
  const statusReason = 'Restored from a backup. Resume it to go on.';
  for (const { id } of open) await updateRun(tx, id, { status: 'paused', statusReason, waitsFor: null });
  for (const { id } of await tx.select().from(minings).where(eq(minings.status, 'running')))
    await stopMining(tx, id, 'paused', statusReason);

  const unreadable = (await tx.select().from(providers)).filter(
    ({ sealedKey, baseUrl }) => sealedKey && unsealKey(sealedKey, baseUrl) === null,
  );
  return { paused: open.map(({ id }) => id), unreadableKeys: unreadable.map(({ name }) => name) };
}

/** Any command may write to these tables, so a database with rows only in them counts as empty. */
const BOOKKEEPING = ['audit_rows', 'search_queue', 'workers'];
const OWN_SETTINGS = ['installation_id', 'runtime_version', 'examples_seeded'];

/** Drizzle has no COPY, and no typed way to the connection under its transaction. */
const connectionOf = (tx: Db) => (tx._.session as unknown as { client: ISql }).client;

async function checkNoWorkers(db: Db): Promise<void> {
  const hosts = (await liveWorkers(db)).map(({ host }) => host);
  if (hosts.length === 0) return;
  throw new PatchcourtError(
    'store_in_use',
    `The database is in use by ${plural(hosts.length, 'worker')}, on ${listSome([...new Set(hosts)])}. ` +
      'Run `patchcourt stop` there first. A worker that was killed is still listed for 30 s.',
  );
}

async function checkEmpty(sql: ISql): Promise<void> {
  const used: string[] = [];
  for (const { name } of tablesAfter().filter((table) => !BOOKKEEPING.includes(table.name))) {
    const filter = name === 'settings' ? sql`where key not in ${sql(OWN_SETTINGS)}` : sql``;
    if ((await sql`select from ${sql(name)} ${filter} limit 1`).length > 0) used.push(name);
  }
  if (used.length === 0) return;
  const { datasets, runs } = await countContents(sql);
  const held = datasets > 0 ? `${plural(datasets, 'dataset')} and ${plural(runs, 'run')}` : listSome(used);
  throw new PatchcourtError(
    'store_not_empty',
    `The database holds ${held}. To discard all that it holds, add --replace.`,
  );
}

/**
 * Makes the store equal to a backup, in one transaction. The tables are made as they were at the time
 * of the backup, filled, and then migrated, so a backup holds only rows and no SQL.
 */
export async function restore(db: Db, file: string, { replace = false }) {
  using archive = new ArchiveReader(file);
  const header = await archive.header();
  const { applied, pending } = compareMigrations(header.migrations, 'backup');
  try {
    return await db.transaction(async (tx) => {
      const sql = connectionOf(tx);
      await liftTimeouts(sql);
      await lockSchema(sql);
      await checkNoWorkers(tx);
      const present = tablesAfter().map(({ name }) => name);
      await sql`lock table ${sql(present)}`;
      if (!replace) await checkEmpty(sql);
      const revoked = await tx.select().from(accessTokens).where(isNotNull(accessTokens.revokedAt));
      await sql`drop table ${sql(present)}, drizzle.patchcourt_migrations`;
      await applyMigrations(sql, applied);
      await fillTables(sql, withoutSearchIndex(tablesAfter(applied)), (name) => archive.table(name));
      archive.checkEnd();
      await applyMigrations(sql, pending);
      await sql`select queue_all_for_search()`;
      // A token that leaked must not work again because an older backup still has it.
      for (const { hash, revokedAt } of revoked)
        await tx.update(accessTokens).set({ revokedAt }).where(eq(accessTokens.hash, hash));
      const settled = await detachRestoredRows(tx);
      return { header, migrated: pending.length, ...(await countContents(sql)), ...settled };
    });
  } catch (error) {
    if (isExpectedError(error)) throw error;
    throw new PatchcourtError('restore', `Nothing was restored from ${file}: ${causeOf(error)}`);
  }
}
