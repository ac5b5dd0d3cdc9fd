/** What a transcript shows that a solver did, whichever agent it is. */
import type { StepPlace, ToolUse } from '@/server/domain/causes';
import type { ToolCall } from '@/server/domain/conversation';
import type { EventBody, EventOf } from '@/server/domain/events';
import { laneOf, MAIN_LANE } from '@/server/domain/lanes';
import {
  argumentsOf,
  bareResult,
  commandsOf,
  kindOf,
  patchTextsOf,
  textIn,
} from '@/server/domain/tool-calls';
import { RECENT_CALLS, STRIKES, withoutTimings } from '@/server/solvers/agent/progress';
import { claimIn } from './claims';
import { OpenedFiles, runsTests } from './commands';

export type TranscriptRow = StepPlace & { body: EventBody };

interface Step {
  place: StepPlace;
  reply: EventOf<'reply'>;
  calls: ToolCall[];
}

const SHELL_BLOCK = /^```(?:bash|sh|shell|\w*bash_command)[ \t]*\n([^]*?)\n```/gm;
const WRITTEN_CALL = 'bash';

/** An agent that uses no tool calls may write each command as a block of its reply. */
export function stepsIn(rows: readonly TranscriptRow[]): Step[] {
  const steps = rows.flatMap(({ body, ...place }) =>
    body.type === 'reply' ? [{ place, reply: body, calls: body.message.toolCalls }] : [],
  );
  const writers = (role: string) =>
    steps.every(({ place, calls }) => place.role !== role || calls.length === 0);
  const inText = new Set([...new Set(steps.map(({ place }) => place.role))].filter(writers));
  return steps.map((step, i) => {
    const { role, turnId } = step.place;
    // Nothing shows that a block in the last reply was run.
    const goesOn = () =>
      steps.some(({ place }, at) => at > i && place.role === role && place.turnId === turnId);
    if (!inText.has(role) || !goesOn()) return step;
    const blocks = [...step.reply.message.text.matchAll(SHELL_BLOCK)];
    const calls = blocks.map(([, command]) => ({
      id: '',
      name: WRITTEN_CALL,
      arguments: JSON.stringify({ command }),
    }));
    return { ...step, calls };
  });
}

const EDITOR_VERBS = new Map([
  ['view', 'read'],
  ['create', 'write'],
  ['str_replace', 'edit'],
  ['insert', 'edit'],
  ['undo_edit', 'edit'],
]);
const LONGEST_NAME = 80;

function purposeOf(call: ToolCall): string | null {
  const named = kindOf(call) ?? EDITOR_VERBS.get(textIn(argumentsOf(call), ['command']) ?? '');
  if (named) return named;
  return commandsOf(call).length > 0 ? 'shell' : patchTextsOf(call).length > 0 ? 'edit' : null;
}

export function toolsUsed(steps: readonly Step[]): ToolUse[] {
  const uses = new Map<string, ToolUse>();
  for (const call of steps.flatMap(({ calls }) => calls)) {
    const name = call.name.slice(0, LONGEST_NAME).toWellFormed();
    const kind = purposeOf(call) ?? name;
    const key = `${kind} ${name}`;
    uses.set(key, { name, kind, calls: (uses.get(key)?.calls ?? 0) + 1 });
  }
  return [...uses.values()];
}

const textsIn = (call: ToolCall): string[] =>
  Object.values(argumentsOf(call) ?? {})
    .flat()
    .filter((value) => typeof value === 'string');

/** A tool that is not known may take a command under any name. */
const scriptsOf = (call: ToolCall): string[] =>
  purposeOf(call) === 'shell' ? commandsOf(call) : purposeOf(call) === null ? textsIn(call) : [];

const TEST_TOOL = /(^|[_.])(run_?tests?|pytest)$/i;

/** Null for a solver that calls no tools, since its own program may run tests unseen. */
export function ranTests(steps: readonly Step[], publicTestCommand?: string): boolean | null {
  const calls = steps.flatMap((step) => step.calls);
  if (calls.length === 0) return null;
  return calls.some(
    (call) => TEST_TOOL.test(call.name) || scriptsOf(call).some((one) => runsTests(one, publicTestCommand)),
  );
}

/** As Aider shows a file to its model: the path on a line of its own, and then a fence. */
const SHOWN_FILE = /^(\S+)\n(?:`{3,4}|<source>|<code>)$/gm;

/** Null where nothing in the transcript shows how the solver reads files. */
export function openedFiles(rows: readonly TranscriptRow[], steps: readonly Step[]): OpenedFiles | null {
  const opened = new OpenedFiles();
  const calls = steps.flatMap((step) => step.calls);
  for (const call of calls) {
    const purpose = purposeOf(call);
    if (purpose === 'plan' || purpose === 'delegate') continue;
    opened.addFolder(textIn(argumentsOf(call), ['workdir', 'cwd', 'dir_path', 'directory']) ?? '');
    for (const script of scriptsOf(call)) opened.addScript(script);
    if (purpose === 'shell') continue;
    for (const text of textsIn(call).filter((one) => !one.includes('\n')))
      opened.addPath(text, { expands: purpose === 'read' });
  }
  const hasTools = steps.some(({ reply }) => reply.message.toolCalls.length > 0);
  const shown = rows.flatMap(({ body }) =>
    !hasTools && body.type === 'message' && body.author === 'user'
      ? [...body.text.matchAll(SHOWN_FILE)].map(([, file = '']) => file)
      : [],
  );
  const changed = rows.flatMap(({ body }) => (body.type === 'diff' ? body.paths : []));
  for (const file of [...shown, ...changed]) opened.addPath(file);
  return calls.length > 0 || shown.length > 0 ? opened : null;
}

/** Asking again is how these wait for a process. */
const WAITS = /write_stdin|(bash|task)_?output|\bwait|\bsleep\b/i;

/**
 * The step at which the work ends in a loop, by the rule that stops the built-in agent: since the files last
 * changed, several recent calls gave a result that they had given twice before.
 */
export function loopAtEnd(rows: readonly TranscriptRow[], steps: readonly Step[]): StepPlace | null {
  const last = rows.findLast(({ body }) => body.type === 'reply' && laneOf(body) === MAIN_LANE);
  const own = rows.filter(
    ({ turnId, role, body }) => turnId === last?.turnId && role === last.role && laneOf(body) === MAIN_LANE,
  );
  const byId = new Map(steps.map((step) => [step.place.id, step]));
  let step: Step | undefined;
  let outcomes: { place: StepPlace; outcome: string }[] = [];
  for (const { id, body } of own) {
    if (body.type === 'reply') step = byId.get(id);
    if (body.type === 'diff') outcomes = [];
    if (body.type !== 'tool_result' && body.type !== 'message') continue;
    const call = step?.calls.find((one) => one.id === (body.type === 'message' ? '' : body.callId));
    if (!step || !call || WAITS.test(`${call.name} ${call.arguments}`)) continue;
    const action = commandsOf(call).join('\n') || call.arguments;
    const result = withoutTimings(bareResult(body.text).replace(/^Chunk ID: \w+\n/, ''));
    outcomes.push({ place: step.place, outcome: JSON.stringify([call.name, action, result]) });
  }
  const recent = outcomes.slice(-RECENT_CALLS);
  const repeats = recent.filter(
    ({ outcome }, i) =>
      recent.slice(0, i).filter((earlier) => earlier.outcome === outcome).length >= STRIKES - 1,
  );
  const latest = repeats.at(-1);
  return latest && latest === recent.at(-1) && repeats.length >= STRIKES ? latest.place : null;
}

/** What the solver said last, as text or to a tool that ends its work, if that claims success. */
export function finalClaim(steps: readonly Step[]): { quote: string; step: StepPlace } | null {
  const last = steps.findLast(({ reply }) => laneOf(reply) === MAIN_LANE);
  if (!last) return null;
  const ending = last.calls.filter(({ name }) =>
    /^(finish|submit|attempt_completion|complete_task)$/.test(name),
  );
  const quote = claimIn([last.reply.message.text, ...ending.flatMap(textsIn)].join('\n'));
  return quote === null ? null : { quote, step: last.place };
}
