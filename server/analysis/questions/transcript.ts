/** An attempt's events as a text for a model, with numbered steps, that fits a length. */
import { groupBy, sumBy } from 'es-toolkit';
import type { EventBody, Role } from '@/server/domain/events';
import { MAIN_LANE } from '@/server/domain/lanes';
import type { CitedStep } from '@/server/domain/questions';
import { clip, plural } from '@/server/domain/words';

export interface TranscriptEvent {
  id: number;
  turnId: number;
  turn: number;
  role: Role;
  lane: number;
  body: EventBody;
}

export interface WrittenTranscript {
  text: string;
  /** The steps that the text shows, by the numbers that it gives them. */
  steps: Map<number, CitedStep>;
  clipped: boolean;
}

interface Part {
  /** Our own words. Whatever others wrote belongs in `text`, which is quoted. */
  label: string;
  text: string;
  /** A tool's output or a system prompt, which is shortened before anything else. */
  isBulk?: boolean;
}

interface Entry {
  conversation: string;
  step?: { cited: CitedStep; number: number };
  parts: Part[];
}

/** Limits on each bulky part, tried in this order. Other parts may be `OTHER_PARTS_FACTOR` times as long. */
const PART_LIMITS = [Infinity, 16_000, 8000, 4000, 2000, 1000, 500, 250];
const OTHER_PARTS_FACTOR = 4;
/** For the note on steps that are left out. */
const NOTE_CHARACTERS = 100;

function partsOf(body: EventBody): Part[] {
  switch (body.type) {
    case 'message':
      return [
        { label: `Message from the ${body.author}`, text: body.text, isBulk: body.author === 'system' },
      ];
    case 'heard':
      return [{ label: 'Message from the user', text: body.text }];
    case 'reply':
      return [
        { label: 'Reasoning', text: body.message.reasoning },
        { label: 'Says', text: body.message.text },
        ...body.message.toolCalls.map((call) => ({ label: 'Calls', text: `${call.name} ${call.arguments}` })),
      ].filter(({ text }) => text.trim());
    case 'tool_result': {
      const how = body.exitCode ? `, exit code ${body.exitCode}` : body.outcome === 'ok' ? '' : ', an error';
      return [{ label: `Result${how}`, text: `${body.name}: ${body.text}`, isBulk: true }];
    }
    case 'diff':
      return [{ label: 'Changed files', text: body.paths.join(', '), isBulk: true }];
    case 'selection':
      return [{ label: 'The coder whose work was submitted', text: body.winner }];
    case 'stop':
      return [{ label: 'Stopped', text: body.reason }];
    default:
      return [];
  }
}

/** A summary or a title repeats what the main conversation holds. */
const isRepetition = ({ body }: TranscriptEvent) =>
  body.type === 'lane' && (body.purpose === 'summary' || body.purpose === 'title');

/** One conversation after the other, although a Duo's coders and an agent's sub-agents work at the same time. */
function entriesOf(events: readonly TranscriptEvent[]): Entry[] {
  const replies = events.filter(({ body }) => body.type === 'reply');
  const byRole = Object.values(groupBy(replies, ({ turnId, role }) => `${turnId} ${role}`));
  const pageNumbers = new Map(byRole.flatMap((own) => own.map(({ id }, i) => [id, i + 1] as const)));
  const conversations = groupBy(
    events,
    ({ turn, role, lane }) =>
      `Turn ${turn}, ${role}${lane === MAIN_LANE ? '' : `, side conversation ${lane}`}`,
  );
  const entries: Entry[] = [];
  let number = 0;
  for (const [conversation, own] of Object.entries(conversations)) {
    if (own.some(isRepetition)) continue;
    let lastStep: Entry | undefined;
    for (const { id, turnId, turn, role, body } of own) {
      const parts = partsOf(body);
      if (body.type === 'reply') {
        const cited = { id, turnId, turn, role, number: pageNumbers.get(id) ?? 0 };
        entries.push((lastStep = { conversation, step: { cited, number: ++number }, parts }));
      } else if (lastStep && (body.type === 'tool_result' || body.type === 'diff'))
        lastStep.parts.push(...parts);
      else if (parts.length > 0) entries.push({ conversation, parts });
    }
  }
  return entries;
}

/** No quoted line can pass for a heading or for the question. */
const quoted = (text: string): string =>
  `| ${text.trimEnd().replace(/\r\n|[\n\r\v\f\x85\u2028\u2029]/g, '\n| ')}`;

function written({ conversation, step, parts }: Entry, limit: number): string {
  const lines = parts.map(
    ({ label, text, isBulk }) =>
      `${label}:\n${quoted(clip(text, isBulk ? limit : OTHER_PARTS_FACTOR * limit))}\n`,
  );
  return `## ${step ? `Step ${step.number} (${conversation})` : conversation}\n${lines.join('')}\n`;
}

const stepsIn = (entries: readonly Entry[]) =>
  new Map(entries.flatMap(({ step }) => (step ? [[step.number, step.cited] as const] : [])));

/** How many of the texts, from the first on, have room. */
function countFitting(texts: readonly string[], room: number): number {
  let used = 0;
  const over = texts.findIndex((text) => (used += text.length) > room);
  return over === -1 ? texts.length : over;
}

/** Shortens long parts first, since every step matters more than any one output. Then it leaves out the middle. */
export function writeTranscript(
  events: readonly TranscriptEvent[],
  mostCharacters: number,
): WrittenTranscript {
  const entries = entriesOf(events);
  let texts: string[] = [];
  for (const limit of PART_LIMITS) {
    texts = entries.map((entry) => written(entry, limit));
    if (sumBy(texts, ({ length }) => length) <= mostCharacters)
      return { text: texts.join('').toWellFormed(), steps: stepsIn(entries), clipped: limit !== Infinity };
  }
  const room = mostCharacters - NOTE_CHARACTERS;
  const from = countFitting(texts, room / 2);
  const start = texts.slice(0, from).join('');
  const to = texts.length - countFitting(texts.slice(from).reverse(), room - start.length);
  const note = `## ${plural(stepsIn(entries.slice(from, to)).size, 'step')} left out here, for length\n\n`;
  return {
    text: (start + note + texts.slice(to).join('')).toWellFormed(),
    steps: stepsIn([...entries.slice(0, from), ...entries.slice(to)]),
    clipped: true,
  };
}
