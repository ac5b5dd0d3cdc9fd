/** Asking a question about one attempt. */
import { clamp } from 'es-toolkit';
import type { Db } from '@/server/db/client';
import { retryWhileDbDown } from '@/server/db/outage';
import { type CoveredAttempt, READ_ROLES, storeAnswer } from '@/server/db/questions';
import { eventsUpTo } from '@/server/db/turns';
import { TechnicalFault } from '@/server/domain/errors';
import { DEFAULT_CONTEXT_WINDOW, type ModelSettings } from '@/server/domain/model-settings';
import { clip } from '@/server/domain/words';
import { ContextOverflow, type Model, type ModelRequest } from '@/server/models/model';
import { FAULTS, messagesFor, type Reading, readReply, withoutSteps } from './reply';
import { writeTranscript } from './transcript';

/** Leaves a quarter of the window for the reply, at three characters a token. */
const CHARACTERS_FOR_EACH_TOKEN = 2.25;
/** A larger window would make each answer dearer, and models read such lengths less well. */
const MOST_CHARACTERS = 400_000;
/** Less of a transcript is not worth paying for. */
const FEWEST_CHARACTERS = 4000;
const LONGEST_FAULTY_REPLY = 2000;

export const roomIn = ({ context_window: window = DEFAULT_CONTEXT_WINDOW }: ModelSettings): number =>
  clamp(CHARACTERS_FOR_EACH_TOKEN * window, FEWEST_CHARACTERS, MOST_CHARACTERS);

/** With the turns that a fork took over. */
export const solverEvents = async (db: Db, { lastTurnId }: CoveredAttempt) =>
  (await eventsUpTo(db, lastTurnId)).filter(({ role }) => READ_ROLES.includes(role));

/** `stop` ends the waits before and between tries. A request that has gone out is paid for, so it may finish. */
async function replyTo(model: Model, messages: ModelRequest['messages'], stop: AbortSignal): Promise<string> {
  stop.throwIfAborted();
  const waits = new AbortController();
  let isOut = false;
  const giveUp = () => void (stop.aborted && !isOut && waits.abort(stop.reason));
  stop.addEventListener('abort', giveUp);
  try {
    const { message } = await model.complete({
      messages,
      signal: waits.signal,
      onSend: () => (isOut = true),
      onRetry() {
        isOut = false;
        giveUp();
      },
    });
    return message.text;
  } finally {
    stop.removeEventListener('abort', giveUp);
  }
}

/** Stores each reply as it comes, so that none is paid for twice. Throws what keeps every attempt from an answer. */
export async function answerFor(
  db: Db,
  question: { id: number; text: string },
  attempt: CoveredAttempt,
  model: Model,
  stop: AbortSignal,
): Promise<void> {
  const events = await retryWhileDbDown(() => solverEvents(db, attempt), stop);
  let transcript = writeTranscript(events, roomIn(model.settings));
  let faultyReply = attempt.stored?.faultyReply ?? null;
  const { attemptId, lastStepId } = attempt;
  const store = (reading: Reading) => {
    const { clipped } = transcript;
    const row = { ...reading, questionId: question.id, attemptId, lastStepId, clipped, faultyReply };
    return retryWhileDbDown(() => storeAnswer(db, row));
  };
  for (;;) {
    try {
      const reply = await replyTo(model, messagesFor(question.text, transcript, faultyReply), stop);
      const reading = readReply(reply, transcript.steps);
      faultyReply = faultyReply === null && FAULTS[reading.answer] ? clip(reply, LONGEST_FAULTY_REPLY) : null;
      await store(reading);
      if (faultyReply === null) return;
    } catch (error) {
      if (!(error instanceof ContextOverflow || error instanceof TechnicalFault)) throw error;
      const half = transcript.text.length / 2;
      if (error instanceof TechnicalFault || half < FEWEST_CHARACTERS)
        return store(withoutSteps('failed', error.message));
      transcript = writeTranscript(events, half);
    }
  }
}
