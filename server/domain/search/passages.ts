/** Which texts can be searched, and how they are cut up. */
import { readablePart } from '../answers';
import { fieldsOf, isObject, listOf, stringOf } from '../json';
import { argumentsOf, commandsOf } from '../tool-calls';

/** In the order in which one step holds them. */
export const TEXT_KINDS = ['prompt', 'reply', 'command', 'output', 'patch', 'note'] as const;
export type TextKind = (typeof TEXT_KINDS)[number];

export const SOURCES = ['event', 'candidate'] as const;
export type Source = (typeof SOURCES)[number];

export const LONGEST_QUERY = 200;
export const PASSAGE_LENGTH = 32_768;

/** Names one text. A search gives at most one match for it. */
export interface Origin {
  attemptId: number;
  source: Source;
  sourceId: number;
  kind: TextKind;
}

/** A text, or a piece of a long one. */
export interface Passage extends Origin {
  text: string;
  /** The line of the whole text on which it begins, from 1. */
  line: number;
  /** Set if it is from a tool's whole output, of which the transcript has only a part. */
  outputHash?: string;
}

/** Every string in a call's arguments, unescaped. The loop does not recurse, since a model chose the depth. */
function stringsIn(value: unknown): string[] {
  const strings: string[] = [];
  for (const left = [value]; left.length > 0;) {
    const next = left.pop();
    if (typeof next === 'string') strings.push(next);
    else if (isObject(next) || Array.isArray(next))
      for (const inner of Object.values(next).reverse()) left.push(inner);
  }
  return strings;
}

function callText(name: string, call: { arguments: string }): string {
  const commands = commandsOf(call);
  const rest = stringsIn(argumentsOf(call) ?? call.arguments).filter((text) => !commands.includes(text));
  return [name, ...commands, ...rest].join('\n');
}

/** Imported evidence may hold events of any shape, so no field is taken on trust. */
export function textsOfEvent(body: unknown): Partial<Record<TextKind, string>> {
  const event = fieldsOf(body);
  const joined = (...texts: unknown[]) => texts.map(stringOf).filter(Boolean).join('\n');
  switch (event.type) {
    case 'message':
    case 'feedback':
    case 'compaction':
      return { prompt: joined(event.text, event.cannedReply, event.summary) };
    case 'reply': {
      const { reasoning, text, toolCalls } = fieldsOf(event.message);
      const calls = listOf(toolCalls).map((call) =>
        callText(stringOf(call.name), { arguments: stringOf(call.arguments) }),
      );
      return { reply: joined(reasoning, text), command: calls.join('\n') };
    }
    case 'tool_result':
      return { output: stringOf(event.text) };
    case 'public_tests':
      return { command: stringOf(event.command), output: stringOf(event.output) };
    case 'note':
    case 'selection':
      return { note: joined(event.text, event.explanation) };
    default:
      return {};
  }
}

/** Without the encoded contents of binary files. */
export const textOfPatch = (patch: Buffer): string =>
  readablePart(patch)
    .toString()
    .split(/^(?=diff --git )/m)
    .map((file) => file.replace(/^GIT binary patch\n[^]*/m, ''))
    .join('');

/** As a terminal shows it, so that a phrase is found across a change of colour. */
export const asShown = (text: string): string =>
  text.replace(/\x1b\[[\d;?]*[A-Za-z]/g, '').replaceAll('\r\n', '\n');

export function countLineEnds(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

/** The pieces of a long text overlap, so that any query lies whole in one of them. */
export function* passagesOf(about: Omit<Passage, 'text' | 'line'>, whole: string): Generator<Passage> {
  const text = asShown(whole);
  for (let start = 0, line = 1; start < text.length; start += PASSAGE_LENGTH) {
    yield { ...about, line, text: text.slice(start, start + PASSAGE_LENGTH + LONGEST_QUERY) };
    line += countLineEnds(text.slice(start, start + PASSAGE_LENGTH));
  }
}
