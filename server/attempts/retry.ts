import type { Grading } from '@/server/benchmarks/benchmark';
import type { Db } from '@/server/db/client';
import { TechnicalFault } from '@/server/domain/errors';
import { suggestedCap } from '@/server/domain/run';
import { RegistryDown, waitForImage } from '@/server/images/registry-wait';
import { ProviderAway } from '@/server/models/model';
import { hasTriesLeft, isOutage, type WorkerTools } from '@/server/queue/lease';
import { isWaitingReason, pauseAtCap, pauseWork } from '@/server/queue/pause';
import { nameOf, type WorkId } from '@/server/queue/queue';
import { mentionsFullDisk } from '@/server/sandbox/faults';
import type { Claim } from './claim';

/** Whether a full disk or an engine outage may have caused this failure. Neither can cause a pass. */
export const isSuspect = ({ judgement, log }: Grading, { health }: WorkerTools, startedAt: number): boolean =>
  judgement.verdict !== 'resolved' && (health.wasTroubledSince(startedAt) || mentionsFullDisk(log));

/**
 * Whether an error sends the attempt back to the queue instead of ending it as a technical failure.
 * A container can be lost to a fault that leaves no trace, so only one that is lost again and again counts.
 */
export async function isRetryable(error: unknown, tools: WorkerTools, claim: Claim, startedAt: number) {
  if (await isOutage(error, tools.health, startedAt)) return true;
  return error instanceof TechnicalFault && error.kind === 'engine' && hasTriesLeft(claim.attempt);
}

/** Pauses the work. If the cause is a provider or registry outage, the work resumes when the outage ends. */
export async function pauseFor(db: Db, work: WorkId, error: Error): Promise<void> {
  // A waiting run refuses model calls with its own pause reason. That is no new cause, and may be out of date.
  if (isWaitingReason(work, error.message)) return;
  if (work.type === 'run' && suggestedCap(error.message) !== null)
    return pauseAtCap(db, work.id, error.message);
  if (error instanceof RegistryDown) waitForImage(nameOf(work), error);
  const waitsFor =
    error instanceof RegistryDown ? error.waitsFor : error instanceof ProviderAway ? 'provider' : null;
  await pauseWork(db, work, error.message, waitsFor);
}
