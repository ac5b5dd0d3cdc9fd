import { eq, inArray, sql } from 'drizzle-orm';
import type { Role } from '@/server/domain/events';
import type { Origin } from '@/server/domain/search/passages';
import type { Db } from '../client';
import { attempts, candidates, tasks, turns } from '../schema';
import { idsOf } from './sources';

interface Spot {
  turnId: number;
  role: Role;
  /** The transcript's entry that shows it. Null for a candidate. */
  entryId: number | null;
  /** Null for what is part of no step, such as a prompt. */
  step: number | null;
}

/** A result or a change belongs to the last reply in its lane. Steps are numbered through all of a role's lanes. */
async function spotsOfEvents(db: Db, ids: number[]): Promise<(Spot & { id: number })[]> {
  if (ids.length === 0) return [];
  const [row] = await db.execute<{ spots: string | null }>(sql`
    with numbered as (
      select e.id, e.turn_id, e.role, e.lane, e.type,
        count(*) filter (where e.type = 'reply') over (partition by e.turn_id, e.role order by e.id) as number
      from (select turn_id, max(id) as last_id from events where id in ${ids} group by turn_id) wanted
      join events e on e.turn_id = wanted.turn_id and e.id <= wanted.last_id),
    placed as (
      select *, type in ('reply', 'tool_result', 'diff') as in_step,
        max(id) filter (where type = 'reply') over own_lane as reply_id,
        max(number) filter (where type = 'reply') over own_lane as reply_number
      from numbered window own_lane as (partition by turn_id, role, lane order by id))
    select json_agg(json_build_object('id', id, 'turnId', turn_id, 'role', role,
      'entryId', coalesce(case when in_step then reply_id end, id),
      'step', case when in_step then reply_number end))::text as spots
    from placed where id in ${ids}`);
  return JSON.parse(row?.spots ?? '[]') as (Spot & { id: number })[];
}

/** Returns a function that says where in which attempt one of these texts is. */
export async function placesOf(db: Db, origins: readonly Origin[]) {
  const ofEvents = await spotsOfEvents(db, idsOf(origins, 'event'));
  const ofCandidates = await db
    .select({ id: candidates.id, turnId: candidates.turnId, role: candidates.role })
    .from(candidates)
    .where(inArray(candidates.id, idsOf(origins, 'candidate')));
  const spots = new Map<string, Spot>([
    ...ofEvents.map((spot) => [`event ${spot.id}`, spot] as const),
    ...ofCandidates.map((spot) => [`candidate ${spot.id}`, { ...spot, entryId: null, step: null }] as const),
  ]);
  const { runId, sample, verdict } = attempts;
  const owners = await db
    .select({ turnId: turns.id, turn: turns.number, runId, task: tasks.name, sample, verdict })
    .from(turns)
    .innerJoin(attempts, eq(attempts.id, turns.attemptId))
    .innerJoin(tasks, eq(tasks.id, attempts.taskId))
    .where(inArray(turns.id, [...new Set([...spots.values()].map(({ turnId }) => turnId))]));
  const byTurn = new Map(owners.map((owner) => [owner.turnId, owner]));
  return ({ source, sourceId }: Origin) => {
    const spot = spots.get(`${source} ${sourceId}`);
    const owner = spot && byTurn.get(spot.turnId);
    return spot && owner && { ...spot, ...owner };
  };
}

export type Place = NonNullable<ReturnType<Awaited<ReturnType<typeof placesOf>>>>;
