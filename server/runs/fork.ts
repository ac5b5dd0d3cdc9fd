import { and, eq } from 'drizzle-orm';
import { mcpServersOf } from '@/server/attempts/agent-inputs';
import type { Db } from '@/server/db/client';
import { capOf } from '@/server/db/experiments';
import type { Run } from '@/server/db/runs';
import { attempts, candidates, runs, tasks, turns } from '@/server/db/schema';
import { NotFoundError, PatchcourtError } from '@/server/domain/errors';
import type { ModelRole, ModelSettings, Roles } from '@/server/domain/model-settings';
import type { RunConfig } from '@/server/domain/run-config';
import { castOf, overlay } from './freeze-roles';
import { type LaunchRequest, launchRun } from './launch';

export interface ForkRequest extends Pick<LaunchRequest, 'placement' | 'maxCost'> {
  turnId: number;
  /** Laid over each coder's settings. */
  model?: ModelSettings;
  hint?: string;
  maxTurns?: number;
}

/** Imported evidence is somebody else's file, which must not choose where a key goes or open a network. */
function withoutReach(config: RunConfig): RunConfig {
  const roles = Object.entries(config.roles).map(
    ([role, { base_url: _url, key_env: _variable, ...settings }]) => [role, settings] as const,
  );
  return { ...config, roles: Object.fromEntries(roles), network: 'none', solver_network: 'none' };
}

/** Goes on from a turn's workspace and conversation, in a run of its own. */
export async function forkTurn(
  db: Db,
  { turnId, model = {}, hint, maxTurns = 1, ...request }: ForkRequest,
): Promise<Run> {
  const [source] = await db
    .select({ run: runs, task: tasks.name, candidate: candidates.id })
    .from(turns)
    .innerJoin(attempts, eq(attempts.id, turns.attemptId))
    .innerJoin(runs, eq(runs.id, attempts.runId))
    .innerJoin(tasks, eq(tasks.id, attempts.taskId))
    .leftJoin(candidates, and(eq(candidates.turnId, turns.id), eq(candidates.chosen, true)))
    .where(eq(turns.id, turnId));
  if (!source) throw new NotFoundError('turn', String(turnId));
  if (!source.candidate)
    throw new PatchcourtError('cannot_fork', 'That turn has no candidate to go on from.');
  if (source.run.config.roles.user)
    throw new PatchcourtError('cannot_fork', 'A conversation with a simulated user cannot be forked.');
  const { kind, datasetId, labels, experimentId } = source.run;
  const config = kind === 'import' ? withoutReach(source.run.config) : source.run.config;
  const cast = castOf(config.solver);
  const coders = cast.filter(({ solver, role }) => solver.usesModel && role !== 'adjudicator');
  const isRecorded = coders.length === 0 || cast.some(({ solver }) => solver.needsPredictions);
  if (isRecorded && !model.model && !model.provider) {
    throw new PatchcourtError(
      'cannot_fork',
      `This ${config.solver.name} run cannot go on by itself. Name a model, and the agent takes over its patch.`,
    );
  }
  const changed = coders.map(({ role }): [ModelRole, ModelSettings] => [
    role,
    overlay(config.roles[role] ?? {}, model),
  ]);
  const roles: Roles = isRecorded ? { executor: model } : { ...config.roles, ...Object.fromEntries(changed) };
  return launchRun(db, {
    ...request,
    kind: 'fork',
    dataset: datasetId,
    concurrency: 1,
    maxCost: request.maxCost ?? (await capOf(db, source.run)) ?? undefined,
    experiment: experimentId && request.maxCost === undefined ? { id: experimentId } : undefined,
    fork: { turnId, labels: labels.filter((label) => label !== 'stopped_early') },
    config: {
      ...config,
      ...(isRecorded && { solver: { name: 'agent' } }),
      roles,
      mcp_servers: (await mcpServersOf(db, source.run)) ?? config.mcp_servers,
      selection: { task_ids: [source.task] },
      samples: 1,
      max_turns: maxTurns,
      hint: hint?.trim() || null,
    },
  });
}
