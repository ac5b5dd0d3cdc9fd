import path from 'node:path';
import { groupBy } from 'es-toolkit';
import type { Db } from '@/server/db/client';
import type { Run } from '@/server/db/runs';
import { eventsUpTo, lastTurnOf } from '@/server/db/turns';
import { promptTokens, type ToolCall } from '@/server/domain/conversation';
import { PatchcourtError } from '@/server/domain/errors';
import { type EventBody, type EventOf, eventsOfType } from '@/server/domain/events';
import { laneName, laneOf, MAIN_LANE } from '@/server/domain/lanes';
import { MODEL_ROLES, type ModelRole } from '@/server/domain/model-settings';
import { fieldsOf, isObject, stringOf } from '@/server/domain/json';
import { promptOf } from '@/server/domain/tool-calls';
import { parseJson } from '@/server/files/json';
import { type Files, taskFolderNames, writeFiles } from '@/server/files/write';
import { version } from '@/server/system/paths';
import { type AttemptReport, runReport } from '../run-report';
import type { ExportForm } from './publish';

/** One of a role's events. `copied` ones came before a fork, and were paid for by another run. */
interface TrajectoryEvent {
  body: EventBody;
  at: Date;
  turn: number;
  copied: boolean;
}

interface Metrics {
  prompt_tokens?: number;
  completion_tokens?: number;
  cached_tokens?: number;
  cost_usd?: number;
}

interface StepContent {
  source: 'system' | 'user' | 'agent';
  message: string;
  model_name?: string;
  reasoning_content?: string;
  tool_calls?: { tool_call_id: string; function_name: string; arguments: object }[];
  metrics?: Metrics;
  extra?: object;
}

interface Step extends StepContent {
  step_id: number;
  timestamp: string;
  is_copied_context?: true;
  observation?: { results: Result[] };
}

interface Result {
  source_call_id?: string;
  content?: string;
  subagent_trajectory_ref?: { trajectory_id: string }[];
  extra?: object;
}

/** What a trajectory says of itself. */
interface Head {
  schema_version: string;
  session_id: string;
  trajectory_id: string;
  agent: { name: string; version: string; model_name?: string; extra?: object };
  extra?: object;
}

interface Trajectory extends Head {
  steps: Step[];
  final_metrics: ReturnType<typeof finalMetrics>;
  subagent_trajectories?: Trajectory[];
}

/** ATIF wants an object, which a model need not have written. */
function argumentsOf(call: ToolCall): object {
  const parsed = parseJson(call.arguments);
  return parsed.ok && isObject(parsed.value) ? parsed.value : { unparsed: call.arguments };
}

function agentStep({ message, model, usage, cost, finish }: EventOf<'reply'>): StepContent {
  const calls = message.toolCalls.map((call) => ({
    tool_call_id: call.id,
    function_name: call.name,
    arguments: argumentsOf(call),
  }));
  const tokens = usage && {
    prompt_tokens: promptTokens(usage),
    completion_tokens: usage.output + usage.reasoning,
    cached_tokens: usage.cachedInput,
  };
  return {
    source: 'agent',
    message: message.text,
    model_name: model,
    reasoning_content: message.reasoning || undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
    metrics: { ...tokens, cost_usd: cost ?? undefined },
    extra: { finish },
  };
}

function contentOf(body: EventBody): StepContent | null {
  if (body.type === 'message')
    return { source: body.author, message: body.text, extra: { canned_reply: body.cannedReply } };
  if (body.type === 'heard') return { source: 'user', message: body.text };
  if (body.type === 'reply') return agentStep(body);
  if (body.type !== 'compaction') return null;
  return { source: 'system', message: body.summary, extra: { compaction: { kept_messages: body.kept } } };
}

const resultsOf = (step: Step) => (step.observation ??= { results: [] }).results;

/**
 * A tool's result is not a step: it joins the reply that called it. So does the reference to a side conversation
 * that a call started; one that no call started is a system step.
 */
function stepsOf(events: readonly TrajectoryEvent[], idOf: (opening: TrajectoryEvent) => string): Step[] {
  const steps: Step[] = [];
  const add = ({ at, turn, copied }: TrajectoryEvent, content: StepContent): Step => {
    const place = { step_id: steps.length + 1, timestamp: at.toISOString() };
    const step = {
      ...place,
      ...content,
      extra: { turn, ...content.extra },
      is_copied_context: copied || undefined,
    };
    steps.push(step);
    return step;
  };
  const callerOf = (callId: string | undefined) =>
    steps.findLast((step) => step.tool_calls?.some((call) => call.tool_call_id === callId));
  for (const event of events) {
    const { body } = event;
    const content = contentOf(body);
    if (content) add(event, content);
    if (body.type !== 'lane' && body.type !== 'tool_result') continue;
    const caller = callerOf(body.callId);
    const step =
      caller ??
      (body.type === 'lane' ? add(event, { source: 'system', message: laneName(body) }) : steps.at(-1));
    if (!step) continue;
    const part: Result =
      body.type === 'lane'
        ? { subagent_trajectory_ref: [{ trajectory_id: idOf(event) }] }
        : { content: body.text, extra: body.outcome === 'ok' ? undefined : { is_error: true } };
    const source = caller && body.callId;
    const otherHalf = resultsOf(step).find(
      (result) =>
        source && result.source_call_id === source && Object.keys(part).every((key) => !(key in result)),
    );
    if (otherHalf) Object.assign(otherHalf, part);
    else resultsOf(step).push({ source_call_id: source, ...part });
  }
  return steps;
}

/** A total is absent unless every reply has its part: an unknown cost is not zero. */
function finalMetrics(steps: readonly Step[], sideSteps: readonly Step[]) {
  const replies = [...steps, ...sideSteps].filter(
    (step) => step.source === 'agent' && !step.is_copied_context,
  );
  const total = (field: keyof Metrics) =>
    replies.length > 0 && replies.every(({ metrics }) => metrics?.[field] !== undefined)
      ? replies.reduce((sum, { metrics }) => sum + (metrics?.[field] ?? 0), 0)
      : undefined;
  return {
    total_prompt_tokens: total('prompt_tokens'),
    total_completion_tokens: total('completion_tokens'),
    total_cached_tokens: total('cached_tokens'),
    total_cost_usd: total('cost_usd'),
    total_steps: steps.length,
  };
}

const stepsBelow = (trajectories: readonly Trajectory[] = []): Step[] =>
  trajectories.flatMap((each) => [...each.steps, ...stepsBelow(each.subagent_trajectories)]);

/** A sub-agent may start while the reply that calls it is still streaming. This puts its opening after that reply. */
function afterTheirCalls(own: readonly TrajectoryEvent[], promptIn: (opening: TrajectoryEvent) => string) {
  let early: (TrajectoryEvent & { body: EventOf<'lane'> })[] = [];
  const ordered = own.flatMap((event): TrajectoryEvent[] => {
    const { body } = event;
    if (body.type === 'lane' && body.purpose === 'subagent' && body.callId === undefined) {
      early.push({ ...event, body });
      return [];
    }
    if (body.type !== 'reply') return [event];
    const openings = early.map((opening) => {
      const call = body.message.toolCalls.find((each) => {
        const prompt = promptOf(each);
        return prompt && promptIn(opening).includes(prompt);
      });
      return { ...opening, body: { ...opening.body, callId: call?.id } };
    });
    early = [];
    return [event, ...openings];
  });
  return [...ordered, ...early];
}

/** A role's main conversation through all turns. Each side conversation is embedded in the one that it came from. */
export function trajectoryOf(root: Head, events: readonly TrajectoryEvent[]): Trajectory {
  const placeOf = (turn: number, lane: number) => (lane === MAIN_LANE ? '' : `/turn-${turn}/lane-${lane}`);
  const ownPlace = ({ turn, body }: TrajectoryEvent) => placeOf(turn, laneOf(body));
  const idOf = (opening: TrajectoryEvent) => root.trajectory_id + ownPlace(opening);
  const byPlace = groupBy(events, (event) =>
    event.body.type === 'lane' ? placeOf(event.turn, event.body.parent) : ownPlace(event),
  );
  const bodiesIn = (opening: TrajectoryEvent) => (byPlace[ownPlace(opening)] ?? []).map(({ body }) => body);
  const promptIn = (opening: TrajectoryEvent) =>
    eventsOfType(bodiesIn(opening), 'message')
      .map(({ text }) => text)
      .join('\n');
  function build(head: Head, place: string): Trajectory {
    const own = byPlace[place] ?? [];
    const sides = own.flatMap((event) => {
      const { body, turn } = event;
      if (body.type !== 'lane') return [];
      const [firstReply] = eventsOfType(bodiesIn(event), 'reply');
      const side = build(
        {
          ...root,
          trajectory_id: idOf(event),
          agent: { ...root.agent, model_name: firstReply?.model },
          extra: { turn, lane: body.lane, purpose: body.purpose, title: body.title },
        },
        ownPlace(event),
      );
      // A trajectory must have a step.
      return side.steps.length > 0 ? [side] : [];
    });
    const isKept = (event: TrajectoryEvent) =>
      event.body.type !== 'lane' || sides.some((side) => side.trajectory_id === idOf(event));
    const steps = stepsOf(afterTheirCalls(own.filter(isKept), promptIn), idOf);
    return {
      ...head,
      steps,
      final_metrics: finalMetrics(steps, stepsBelow(sides)),
      subagent_trajectories: sides.length > 0 ? sides : undefined,
    };
  }
  return build(root, '');
}

/** Strict JSON readers refuse half of a surrogate pair. */
const wellFormed = (_key: string, value: unknown) =>
  typeof value === 'string' ? value.toWellFormed() : value;

/** Another maker's agent goes by its own name and version. */
function agentIn({ solver }: Run['config'], role: ModelRole) {
  const spec = fieldsOf(role === 'executor' ? solver : solver[role]);
  if (spec.name !== 'external') return { name: `patchcourt-${solver.name}`, version: version() };
  const [preset, pinned] = stringOf(spec.preset).split('@');
  return {
    name: preset || stringOf(spec.title) || 'patchcourt-external',
    version: pinned ?? (stringOf(spec.version) || 'unknown'),
  };
}

/** A file for each role that spoke with a model. `trajectory.json` is that of the role whose candidate counts. */
async function trajectoriesOf(db: Db, run: Run, attempt: AttemptReport): Promise<Files> {
  const { task_id, sample, verdict, reason, flags, scores, duo, override, excluded } = attempt;
  const last = await lastTurnOf(db, attempt.id);
  const rows = last ? await eventsUpTo(db, last.id) : [];
  const all = rows.map((row) => ({ ...row, copied: row.attemptId !== attempt.id }));
  const files: Files = {};
  for (const role of MODEL_ROLES) {
    const session = `${run.id}/${task_id}#${sample}`;
    const head = {
      schema_version: 'ATIF-v1.7',
      session_id: session,
      trajectory_id: `${session}/${role}`,
      agent: { ...agentIn(run.config, role), model_name: run.config.roles[role]?.model, extra: { role } },
      extra: {
        run_id: run.id,
        run_labels: run.labels,
        task_id,
        sample,
        verdict,
        reason,
        flags,
        scores,
        duo,
        override,
        excluded,
      },
    };
    const trajectory = trajectoryOf(
      head,
      all.filter((event) => event.role === role),
    );
    if (trajectory.steps.length === 0) continue;
    const name = role === (duo?.chosen ?? 'executor') ? 'trajectory.json' : `trajectory.${role}.json`;
    files[name] = `${JSON.stringify(trajectory, wellFormed, 2)}\n`;
  }
  return files;
}

export const atifForm: ExportForm = {
  name: 'atif',
  title: 'ATIF',
  description: "each attempt's conversations, as ATIF trajectories",
  kind: 'folder',
  async write(db, run, root) {
    const { attempts } = await runReport(db, run);
    const names = taskFolderNames(attempts.map(({ task_id }) => task_id));
    let written = 0;
    for (const attempt of attempts) {
      const files = await trajectoriesOf(db, run, attempt);
      await writeFiles(path.join(root, `${names.get(attempt.task_id)}#${attempt.sample}`), files);
      written += Object.keys(files).length;
    }
    if (written === 0)
      throw new PatchcourtError(
        'unsupported',
        `The run "${run.id}" has no conversation with a model to export.`,
      );
  },
};
