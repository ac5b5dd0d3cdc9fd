import type { EventBody } from '@/server/domain/events';

export const reply = (text: string, command?: string): EventBody => ({
  type: 'reply',
  message: {
    role: 'assistant',
    text,
    reasoning: '',
    toolCalls: command ? [{ id: 'call', name: 'shell', arguments: JSON.stringify({ command }) }] : [],
  },
  finish: command ? 'tool_calls' : 'stop',
  model: 'solver',
  usage: null,
  tokens: 1,
  cost: null,
  durationMs: 1,
  request: { head: 0, middle: '', tail: 0 },
});

export const result = (text: string): EventBody => ({
  type: 'tool_result',
  callId: 'call',
  name: 'shell',
  text,
  outcome: 'ok',
  durationMs: 1,
});

export const message = (text: string): EventBody => ({ type: 'message', author: 'user', text });

export const answerText = (
  answer: unknown,
  steps: unknown = [],
  explanation = 'As the steps show.',
): string => JSON.stringify({ explanation, steps, answer });
