import type { ProcedureType } from '@trpc/server';
import { eq, lt, sql } from 'drizzle-orm';
import superjson from 'superjson';
import { ZodError } from 'zod';
import { writeAudit } from '@/server/db/access';
import type { Db } from '@/server/db/client';
import { requestKeys } from '@/server/db/schema';
import { actorOf, type Caller, READ_ONLY_MESSAGE } from '@/server/domain/access';
import { isExpectedError, PatchcourtError } from '@/server/domain/errors';
import { isObject } from '@/server/domain/json';
import { failureOf } from './failure';

const runIdIn = (value: unknown): string | undefined =>
  isObject(value) && typeof value.runId === 'string' ? value.runId : undefined;

/** They keep secrets under any name, so only their own names are recorded. */
function withoutMcpServers(input: unknown): unknown {
  if (!isObject(input)) return input;
  const { config, arm, arms } = input;
  return {
    ...input,
    ...(isObject(config) &&
      isObject(config.mcp_servers) && {
        config: { ...config, mcp_servers: Object.keys(config.mcp_servers) },
      }),
    ...(isObject(arm) && { arm: withoutMcpServers(arm) }),
    ...(Array.isArray(arms) && { arms: arms.map(withoutMcpServers) }),
  };
}

/** Starts the clock on a dashboard action. The returned function writes its audit row, and never throws. */
export function beginAudit(db: Db, action: string, caller?: Caller | null) {
  const at = new Date();
  return async ({ input, result, error }: { input: unknown; result?: unknown; error?: unknown }) => {
    try {
      await writeAudit(db, {
        at,
        surface: 'dashboard',
        actor: actorOf(caller?.token),
        action,
        arguments: withoutMcpServers(input),
        ok: error === undefined,
        error: error === undefined ? null : failureOf(error).message,
        runId: runIdIn(result) ?? runIdIn(input),
        durationMs: Date.now() - at.getTime(),
      });
    } catch (cause) {
      console.error(`warning: no audit row was written for ${action}: ${failureOf(cause).message}`);
    }
  };
}

/** Queries that reach a provider, the engine or the server's files, show hidden tests, or are about access itself. */
export const FULL_ACCESS_QUERIES: readonly string[] = [
  'access.overview',
  'experiments.preflight',
  'experiments.preview',
  'experiments.previewArm',
  'launch.plan',
  'launch.preflight',
  'mining.plan',
  'providers.models',
  'questions.preview',
  'review.assess',
  'review.task',
  'settings.audit',
  'settings.checks',
];

export function checkAccess({ access }: Caller, type: ProcedureType, path: string): void {
  if (access === 'full' || (type !== 'mutation' && !FULL_ACCESS_QUERIES.includes(path))) return;
  throw new PatchcourtError('read_only', READ_ONLY_MESSAGE);
}

/** Mutations that start work. Their answers are stored, so none may return a secret. */
export const STARTS_WORK: readonly string[] = [
  'datasets.validate',
  'experiments.addArm',
  'experiments.launch',
  'experiments.resume',
  'mining.resume',
  'mining.start',
  'rejudge.start',
  'runs.launch',
  'runs.resume',
  'runs.retry',
  'turns.fork',
];

const underWay = new Map<string, Promise<unknown>>();

/** A refused request started nothing. After any other error, the work may or may not have started. */
function wasRefused(error: unknown): boolean {
  return (
    error instanceof Error && (isExpectedError(error) || error instanceof ZodError || wasRefused(error.cause))
  );
}

async function claimAndStart(db: Db, key: string, start: () => Promise<unknown>): Promise<unknown> {
  const thisKey = eq(requestKeys.key, key);
  await db.delete(requestKeys).where(lt(requestKeys.createdAt, sql`now() - interval '30 days'`));
  const [claimed] = await db.insert(requestKeys).values({ key }).onConflictDoNothing().returning();
  if (!claimed) {
    const [earlier] = await db.select().from(requestKeys).where(thisKey);
    if (earlier?.answer) return superjson.parse(earlier.answer);
    throw new PatchcourtError(
      'already_sent',
      'This was sent before and may have started. Check the runs or minings first; to send it again, reload the page.',
    );
  }
  const answer = await start().catch(async (error: unknown) => {
    if (wasRefused(error)) await db.delete(requestKeys).where(thisKey);
    throw error;
  });
  await db
    .update(requestKeys)
    .set({ answer: superjson.stringify(answer) })
    .where(thisKey);
  return answer;
}

/** Calls `start` at most once for a key, across restarts and servers. A repeat gets the first answer. */
export function startOnce(db: Db, key: string, start: () => Promise<unknown>): Promise<unknown> {
  const answer = underWay.get(key) ?? claimAndStart(db, key, start).finally(() => underWay.delete(key));
  underWay.set(key, answer);
  return answer;
}
