/** Duo's adjudicator: what it is shown, how its answer is checked, and the rounds of asking. */
import path from 'node:path';
import { escapeRegExp } from 'es-toolkit';
import { z } from 'zod';
import { readablePart, traitsOf } from '@/server/domain/answers';
import type { ToolCall, ToolDefinition } from '@/server/domain/conversation';
import { TechnicalFault } from '@/server/domain/errors';
import { type EventBody, type EventOf, eventsOfType, type LimitReason } from '@/server/domain/events';
import { lastObjectWith } from '@/server/domain/json';
import type { Adjudication, Coder, Requirement, Selection } from '@/server/domain/selection';
import type { PublicTask } from '@/server/domain/task';
import { clip } from '@/server/domain/words';
import { isBlank } from '@/server/domain/patch';
import { ContextOverflow } from '@/server/models/model';
import { definitionOf, readArguments } from '../agent/tools';
import { conversationOf, hasUserMessage, unansweredCalls } from '../conversation';
import { prompt, taskMessage } from '../prompt';
import type { RoleModel, SolveContext } from '../solver';
import { chooseByFallback, CODERS, type Entries, type Entry, nameOf, rivalOf } from './rules';

const INLINE_CHARACTERS = 60_000;
const PAGE_CHARACTERS = 30_000;

/** The entries under the names by which the adjudicator knows them. */
type Shown = Record<'A' | 'B', Entry>;

const readDiff = {
  name: 'read_diff',
  description: `Read ${PAGE_CHARACTERS} more characters of a candidate's diff.`,
  input: z.strictObject({ candidate: z.enum(['A', 'B']), offset: z.number().int().min(0) }),
};

const diffOf = (candidate: Buffer): string => readablePart(candidate).toString();

/** In a fence that nothing in the text can close. */
function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  return `${'`'.repeat(longest + 1)}\n${text.trimEnd()}\n${'`'.repeat(longest + 1)}`;
}

function present(label: string, { candidate, paths, tests, report }: Entry): string {
  const diff = diffOf(candidate);
  return [
    `# Candidate ${label}`,
    isBlank(candidate) ? prompt('duo/unchanged') : `Changed files: ${paths.join(', ')}`,
    !isBlank(candidate) && fenced(diff.slice(0, INLINE_CHARACTERS).toWellFormed()),
    diff.length > INLINE_CHARACTERS &&
      `That is the first ${INLINE_CHARACTERS} of ${diff.length} characters. Use read_diff for the rest.`,
    ...tests.map(
      ({ command, passed, output }) =>
        `Public tests, ${passed ? 'passed' : 'failed'}: ${command}\n${fenced(clip(output, passed ? 400 : 3000))}`,
    ),
    report && `The programmer's report:\n${fenced(clip(report, 3000))}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** All that the adjudicator is told: the task's public half and the two entries. */
export function evidenceOf(task: PublicTask, { A, B }: Shown): string {
  const isCode = traitsOf(task).isOneFile;
  return [
    `# The task\n\n${taskMessage({ task, briefing: '' }, { inWorkspace: !isCode })}`,
    ...(isCode ? [prompt('duo/whole-files')] : []),
    ...(traitsOf(task).livesInContainer ? [prompt('duo/containers')] : []),
    present('A', A),
    present('B', B),
  ].join('\n\n');
}

/** The tool is offered only where a diff was cut short. */
const pagingTools = ({ A, B }: Shown): ToolDefinition[] | undefined =>
  [A, B].some(({ candidate }) => diffOf(candidate).length > INLINE_CHARACTERS)
    ? [definitionOf(readDiff)]
    : undefined;

function pageFor(call: ToolCall, shown: Shown): EventOf<'tool_result'> {
  const result = { type: 'tool_result', callId: call.id, name: call.name, durationMs: 0 } as const;
  const parsed = readArguments(readDiff.input, call.arguments);
  if ('complaint' in parsed) return { ...result, text: parsed.complaint, outcome: 'malformed' };
  const { candidate, offset } = parsed.input;
  const page = diffOf(shown[candidate].candidate).slice(offset, offset + PAGE_CHARACTERS);
  return { ...result, text: page.toWellFormed() || '[the end]', outcome: 'ok' };
}

const coverage = z.enum(['covered', 'not_covered', 'unclear']);
const evidence = z.array(z.string());

const answerSchema = z.object({
  requirements: z
    .array(
      z.object({
        requirement: z.string().min(1),
        a_coverage: coverage,
        b_coverage: coverage,
        a_evidence: evidence,
        b_evidence: evidence,
      }),
    )
    .min(1)
    .max(64),
  requirements_complete: z.boolean(),
  winner: z.enum(['A', 'B']),
  rationale: z.string(),
});

function cites(texts: readonly string[], paths: readonly string[]): boolean {
  const names = paths.flatMap((file) => [file, path.posix.basename(file)]);
  const citation = new RegExp(`(?<![\\w.-])(${names.map(escapeRegExp).join('|')})(?![\\w-]|\\.\\w)`);
  return names.length > 0 && texts.some((text) => citation.test(text));
}

const isTie = ({ requirements }: Pick<Adjudication, 'requirements'>): boolean =>
  requirements.every((row) => row.coverage.coder_a === row.coverage.coder_b);

function findFault(winner: Coder, requirements: Requirement[], paths: string[]): string | null {
  const loser = rivalOf(winner);
  const missed = requirements.find(
    (row) => row.coverage[loser] === 'covered' && row.coverage[winner] === 'not_covered',
  );
  if (missed) return `the winner misses a requirement that the other covers ("${missed.requirement}").`;
  const leads = requirements.filter(
    (row) => row.coverage[winner] === 'covered' && row.coverage[loser] !== 'covered',
  );
  if (leads.length === 0) return 'no requirement puts the winner ahead.';
  const uncited = leads.filter((row) => !cites(row.evidence[winner], paths));
  const unbacked =
    uncited.length === leads.length
      ? uncited[0]
      : uncited.find((row) => row.coverage[loser] === 'not_covered');
  return unbacked
    ? `the winner's evidence for "${unbacked.requirement}" names none of its changed files.`
    : null;
}

/** Reads and checks an answer. `order` says which coders the adjudicator knows as A and B. A string is why it cannot be read. */
export function readAnswer(text: string, order: [Coder, Coder], entries: Entries): Adjudication | string {
  const json = lastObjectWith('requirements', text);
  if (json === undefined) return 'it holds no valid JSON object with requirements.';
  const parsed = answerSchema.safeParse(json);
  if (!parsed.success) {
    const faults = parsed.error.issues.map((issue) => `${issue.path.join('.')}: ${issue.message}`);
    return `${faults.slice(0, 3).join('; ')}.`;
  }
  const byCoder = <T>(first: T, second: T): Record<Coder, T> =>
    order[0] === 'coder_a' ? { coder_a: first, coder_b: second } : { coder_a: second, coder_b: first };
  const requirements = parsed.data.requirements.map((row) => ({
    requirement: row.requirement,
    coverage: byCoder(row.a_coverage, row.b_coverage),
    evidence: byCoder(row.a_evidence, row.b_evidence),
  }));
  const winner = order[parsed.data.winner === 'A' ? 0 : 1];
  // An empty candidate can only be defended by what the other one changes.
  const { paths } = entries[entries[winner].paths.length > 0 ? winner : rivalOf(winner)];
  const fault = parsed.data.requirements_complete
    ? findFault(winner, requirements, paths)
    : 'the list of requirements is marked as incomplete.';
  return { winner, requirements, rationale: parsed.data.rationale, fault };
}

const MOST_PAGES = 8;
const ROUNDS = ['adjudicated', 'adjudicated_after_recheck'] as const;

/** The events from each question up to the next. */
function roundsIn(events: readonly EventBody[]): EventBody[][] {
  const starts = events.flatMap((event, i) => (hasUserMessage([event]) ? [i] : []));
  return starts.map((start, i) => events.slice(start, starts[i + 1]));
}

/** Asks until the model answers in words, serving pages in between. A stored reply is not asked for again. */
async function answerTo(
  context: SolveContext,
  model: RoleModel,
  shown: Shown,
  { round, question }: { round: number; question: string },
): Promise<{ text: string } | LimitReason> {
  const { current } = context.history;
  if (!roundsIn(current)[round]) context.emit({ type: 'message', author: 'user', text: question });
  const tools = pagingTools(shown);
  for (;;) {
    const replies = eventsOfType(roundsIn(current)[round] ?? [], 'reply');
    const last = replies.at(-1)?.message;
    if (last && (!tools || last.toolCalls.length === 0 || replies.length > MOST_PAGES)) return last;
    for (const call of unansweredCalls(conversationOf(current))) context.emit(pageFor(call, shown));
    const answer = await model.ask({ messages: conversationOf(current), tools });
    if (typeof answer === 'string') return answer;
  }
}

/** One answer and at most one recheck, and then the fallback rule. */
export async function adjudicate(context: SolveContext, entries: Entries): Promise<Selection> {
  const order: [Coder, Coder] = context.seed % 2 === 0 ? CODERS : [CODERS[1], CODERS[0]];
  const shown = { A: entries[order[0]], B: entries[order[1]] };
  const model = await context.model();
  if (eventsOfType(context.history.current, 'message').length === 0) {
    const system = model.settings.prompt ?? prompt('duo/adjudicator');
    context.emit({ type: 'message', author: 'system', text: system });
  }

  let adjudication: Adjudication | null = null;
  let question = evidenceOf(context.task, shown);
  const fallBack = (why: string): Selection => ({
    ...chooseByFallback(adjudication, why),
    order,
    adjudication,
  });
  try {
    for (const [round, reason] of ROUNDS.entries()) {
      const answer = await answerTo(context, model, shown, { round, question });
      if (typeof answer === 'string') {
        return fallBack(`The attempt's ${answer.replace('_', ' ')} left nothing for the adjudicator.`);
      }
      const read = readAnswer(answer.text, order, entries);
      if (typeof read === 'string') {
        question = prompt('duo/recheck', { fault: read });
        continue;
      }
      adjudication = read;
      if (read.fault === null) {
        const explanation = `The adjudicator showed that ${nameOf(read.winner)} covers more of the task.`;
        return { winner: read.winner, reason, explanation, order, adjudication };
      }
      if (isTie(read)) return fallBack('The adjudicator found the two level.');
      question = prompt('duo/recheck', { fault: read.fault });
    }
    return fallBack("The adjudicator's answer was rejected twice.");
  } catch (error) {
    // Two finished candidates are worth more than the choice between them.
    if (!(error instanceof ContextOverflow || error instanceof TechnicalFault)) throw error;
    return fallBack(`The adjudicator's model failed (${clip(error.message, 200)}).`);
  }
}
