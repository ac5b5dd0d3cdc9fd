/** What the model is asked about one transcript, and how its reply is checked. */
import { uniq } from 'es-toolkit';
import { z } from 'zod';
import type { Answer } from '@/server/db/questions';
import type { Message } from '@/server/domain/conversation';
import { lastObjectWith, stringOf } from '@/server/domain/json';
import { clip } from '@/server/domain/words';
import { readAsset } from '@/server/system/paths';
import type { WrittenTranscript } from './transcript';

const LONGEST_EXPLANATION = 1000;

export type Reading = Pick<Answer, 'answer' | 'explanation' | 'steps' | 'inventedSteps'>;

export const withoutSteps = (answer: Reading['answer'], explanation: string): Reading => ({
  answer,
  explanation: clip(explanation.trim(), LONGEST_EXPLANATION),
  steps: [],
  inventedSteps: 0,
});

const answerSchema = z.union([
  z.boolean().transform((isYes) => (isYes ? 'yes' : 'no')),
  z
    .string()
    .trim()
    .toLowerCase()
    .pipe(z.enum(['yes', 'no', 'unclear'])),
]);

/** Models write 7, "7" and "Step 7". */
const stepNumber = (cited: unknown): number =>
  typeof cited === 'number' ? cited : Number(/^(?:step )?(\d+)$/i.exec(stringOf(cited).trim())?.[1]);

/** Only a step that the model was shown counts as cited. */
export function readReply(reply: string, shown: WrittenTranscript['steps']): Reading {
  const fields = lastObjectWith('answer', reply);
  const { data: answer } = answerSchema.safeParse(fields?.answer);
  if (!fields || !answer) return withoutSteps('unreadable', reply.trim() || 'The reply was empty.');
  const numbers = uniq([fields.steps ?? []].flat().map(stepNumber));
  const steps = numbers.flatMap((number) => shown.get(number) ?? []).sort((a, b) => a.id - b.id);
  return {
    ...withoutSteps(
      answer === 'yes' && steps.length === 0 ? 'unsupported' : answer,
      stringOf(fields.explanation),
    ),
    steps,
    inventedSteps: numbers.length - steps.length,
  };
}

/** The answers that the model gets one chance to correct. */
export const FAULTS: Partial<Record<Reading['answer'], string>> = {
  unreadable: 'It holds no JSON object whose "answer" is "yes", "no" or "unclear".',
  unsupported: 'It says "yes", but "steps" holds the number of no step in the transcript.',
};

export function messagesFor(
  question: string,
  transcript: WrittenTranscript,
  faultyReply: string | null,
): Message[] {
  const correction = faultyReply !== null && [
    `# Your first reply\n\n${JSON.stringify(faultyReply)}`,
    `That reply was rejected. ${FAULTS[readReply(faultyReply, transcript.steps).answer] ?? ''} Reply again.`,
  ];
  const parts = [
    `# The transcript\n\n${transcript.text}# The question\n\n${question}`,
    ...(correction || []),
  ];
  return [
    { role: 'system', text: readAsset('server/analysis/questions/system.md').trim() },
    { role: 'user', text: parts.join('\n\n') },
  ];
}
