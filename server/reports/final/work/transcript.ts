import { sumBy } from 'es-toolkit';
import type { ToolCall } from '@/server/domain/conversation';
import type { EventBody, Role } from '@/server/domain/events';
import { laneName } from '@/server/domain/lanes';
import { BENCHMARK_ROLES } from '@/server/domain/model-settings';
import { redact } from '@/server/domain/redact';
import { argumentsOf, bareResult } from '@/server/domain/tool-calls';
import { clip, plural } from '@/server/domain/words';
import { groupsBy } from '../groups';
import { roleName, spaced } from '../document/blocks';
import type { Concealer } from './conceal';
import type { Entry } from './model';

const LONGEST_ENTRY = 3000;

/** These see the task's sealed half. */
const GRADING_ROLES: readonly Role[] = ['harness', 'evaluator', ...BENCHMARK_ROLES];

export interface Line {
  turn: number;
  role: Role;
  event: EventBody;
}

function textOfCall(call: ToolCall): string {
  const given = Object.entries(argumentsOf(call) ?? { arguments: call.arguments });
  const show = (value: unknown) => (typeof value === 'string' ? value : JSON.stringify(value, null, 1));
  return given.map(([name, value]) => (given.length > 1 ? `${name}: ` : '') + show(value)).join('\n');
}

/** Only what is named here can reach a report. */
function entriesOf(event: EventBody): Entry[] {
  const entry = (kind: Entry['kind'], label: string, text: string) => ({ kind, label, text });
  if (event.type === 'message' && event.author === 'user') return [entry('prompt', 'Prompt', event.text)];
  if (event.type === 'heard') return [entry('prompt', 'User', event.text)];
  if (event.type === 'tool_result') return [entry('result', 'Result', bareResult(event.text))];
  if (event.type === 'selection') return [entry('reply', 'Selection', event.explanation)];
  if (event.type === 'lane') return [entry('note', '', laneName({ purpose: event.purpose }))];
  if (event.type === 'stop') return [entry('note', '', `Ended: ${spaced(event.reason)}.`)];
  if (event.type !== 'reply') return [];
  const { text, toolCalls } = event.message;
  return [
    ...(text.trim() ? [entry('reply', 'Reply', text)] : []),
    ...toolCalls.map((call) => entry('call', call.name, textOfCall(call))),
  ];
}

interface Step extends Pick<Line, 'turn' | 'role'> {
  entries: Entry[];
  /** The files that it changed. */
  paths: string[];
}

/** A step is a prompt or a reply, with what followed from it. */
export function stepsOf(lines: readonly Line[]): Step[] {
  const steps: Step[] = [];
  const latest = new Map<Role, Step>();
  for (const { turn, role, event } of lines) {
    if (GRADING_ROLES.includes(role) || event.type === 'phase') continue;
    let step = latest.get(role);
    if (step?.turn !== turn || event.type === 'reply' || event.type === 'message') {
      step = { turn, role, entries: [], paths: [] };
      steps.push(step);
      latest.set(role, step);
    }
    step.entries.push(...entriesOf(event));
    if (event.type === 'diff') step.paths.push(...event.paths);
  }
  return steps;
}

const isWritten = ({ kind }: Entry) => kind === 'reply' || kind === 'call';
const joined = (entries: readonly Entry[]) => entries.map(({ text }) => text).join('\n');

export const writtenIn = (steps: readonly Step[]): string =>
  joined(steps.flatMap(({ entries }) => entries.filter(isWritten)));

const note = (text: string): Entry => ({ kind: 'note', label: '', text });

/** Each role's steps end where it starts to make the reference fix. */
export function concealed(steps: readonly Step[], concealer: Concealer): Step[] {
  const ended = new Set<Role>();
  return steps.flatMap((step) => {
    if (ended.has(step.role)) return [];
    // An adjudicator's prompt quotes the coders' patches.
    const own = step.entries.filter(
      (one) => isWritten(one) || (step.role === 'adjudicator' && one.kind === 'prompt'),
    );
    if (concealer.makesReference(joined(own), step.paths)) {
      ended.add(step.role);
      return {
        ...step,
        entries: [note('The rest is left out: it makes a change that the reference fix makes.')],
      };
    }
    const entries = step.entries.map((one) => {
      const text = concealer.mask(one.text, isWritten(one) ? 'written' : 'read');
      return { ...one, text: redact(clip(text, LONGEST_ENTRY), {}) };
    });
    return { ...step, entries };
  });
}

/** Keeps the start and the end. */
function within(entries: Entry[], characters: number): Entry[] {
  const size = ({ text }: Entry) => text.length;
  if (sumBy(entries, size) <= characters) return entries;
  const fitting = (some: Entry[]) => {
    let left = characters / 2;
    return some.findIndex((one) => (left -= size(one)) < 0);
  };
  const [start, end] = [fitting(entries), entries.length - fitting(entries.toReversed())];
  const gap = note(`${plural(end - start, 'entry', 'entries')} left out for length.`);
  return [...entries.slice(0, start), gap, ...entries.slice(end)];
}

/** Turn by turn, and within a turn role by role, since a Duo's coders work at the same time. */
export function transcriptOf(steps: readonly Step[], characters: number): Entry[] {
  const shown = steps.filter(({ entries }) => entries.length > 0);
  const parts = groupsBy(shown, ({ turn, role }) => `${roleName(role)}, turn ${turn}`);
  return [...parts].flatMap(([label, own]) => [
    ...(parts.size > 1 ? [{ kind: 'heading' as const, label, text: '' }] : []),
    ...within(
      own.flatMap(({ entries }) => entries),
      characters / parts.size,
    ),
  ]);
}
