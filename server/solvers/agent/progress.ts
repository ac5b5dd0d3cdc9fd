import type { ToolCall } from '@/server/domain/conversation';
import { type EventBody, type EventOf, eventsOfType, type StopReason } from '@/server/domain/events';
import { hasCallInText } from '@/server/models/calls-in-text';
import { toolDefinitions } from './tools';

export const RECENT_CALLS = 12;
export const STRIKES = 3;

const sinceLastChange = (events: readonly EventBody[]) =>
  events.slice(events.findLastIndex(({ type }) => type === 'diff') + 1);

/** Timings differ between runs of the same command, and say nothing new. */
export const withoutTimings = (text: string) => text.replace(/(?<!\d)\d+\.\d+/g, '');

/** Whether this call has lately given this result twice already, with no change to the files since. */
export function isRepeat(
  events: readonly EventBody[],
  call: ToolCall,
  text: string,
  warning: string,
): boolean {
  const seen: { earlier: ToolCall | undefined; result: string }[] = [];
  let open: ToolCall[] = [];
  for (const event of sinceLastChange(events)) {
    if (event.type === 'reply') open = [...event.message.toolCalls];
    if (event.type === 'tool_result') seen.push({ earlier: open.shift(), result: event.text });
  }
  const alike = seen
    .slice(-RECENT_CALLS)
    .filter(({ earlier }) => earlier?.name === call.name && earlier.arguments === call.arguments)
    .filter(({ result }) => withoutTimings(result.replace(warning, '')) === withoutTimings(text));
  return alike.length >= STRIKES - 1;
}

/** What is wrong with a reply that calls no tool, if it is not a final answer. */
export function flawOf({ message, finish }: EventOf<'reply'>) {
  if (message.toolCalls.length > 0) return null;
  if (finish === 'length') return 'truncated_output';
  if (finish === 'tool_calls' || hasCallInText(message.text, toolDefinitions)) return 'malformed_calls';
  return message.text.trim() === '' ? 'empty_reply' : null;
}

/** Why this turn's work should end here, if it should. A flawed reply gets one more chance. */
export function reasonToStop(events: readonly EventBody[]): StopReason | null {
  const [last, before] = eventsOfType(events, 'reply').slice(-2).reverse();
  if (!last) return null;
  if (last.finish === 'content_filter') return 'content_filter';
  const flaw = flawOf(last);
  if (flaw) return before && flawOf(before) ? flaw : null;
  if (last.message.toolCalls.length === 0) return 'finished';

  const results = eventsOfType(sinceLastChange(events), 'tool_result').slice(-RECENT_CALLS);
  if (results.filter(({ outcome }) => outcome === 'repeat').length >= STRIKES) return 'looping';
  const lastSound = events.findLastIndex(
    (event) => event.type === 'tool_result' && event.outcome !== 'malformed',
  );
  const fruitless = eventsOfType(events.slice(lastSound + 1), 'reply').filter(
    ({ message }) => message.toolCalls.length > 0,
  );
  return fruitless.length >= STRIKES ? 'malformed_calls' : null;
}
