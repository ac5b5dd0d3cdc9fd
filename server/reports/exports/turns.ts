import path from 'node:path';
import { and, asc, desc, eq } from 'drizzle-orm';
import { getBlob } from '@/server/db/blobs';
import type { Db } from '@/server/db/client';
import { answerTraitsOf } from '@/server/db/datasets';
import { artifactsOf, type Evaluation } from '@/server/db/evaluations';
import type { Run } from '@/server/db/runs';
import { evaluations, turns } from '@/server/db/schema';
import { candidatesOf, eventsUpTo, type Turn } from '@/server/db/turns';
import type { Message } from '@/server/domain/conversation';
import { type EventBody, eventsOfType, type Role } from '@/server/domain/events';
import { inLane, MAIN_LANE } from '@/server/domain/lanes';
import { clip } from '@/server/domain/words';
import { below, type Files, jsonText, taskFolderNames, writeFiles } from '@/server/files/write';
import { conversationOf } from '@/server/solvers/conversation';
import { runReport } from '../run-report';
import type { ExportForm } from './publish';

/** As Chat Completions spells it. */
function chatMessage(message: Message) {
  const plain = { role: message.role, content: message.text };
  if (message.role === 'tool') return { ...plain, tool_call_id: message.callId };
  if (message.role !== 'assistant' || message.toolCalls.length === 0) return plain;
  return {
    ...plain,
    tool_calls: message.toolCalls.map(({ id, ...call }) => ({ id, type: 'function', function: call })),
  };
}

/** A raw request means nothing without all those before it, and `native` only repeats the message. */
const readable = (event: EventBody) =>
  event.type === 'reply'
    ? { ...event, request: undefined, message: { ...event.message, native: undefined } }
    : event;

/** What one role's model saw first in a turn, and what came of it. Nothing for a role that has no model. */
function roleFiles(
  earlier: readonly EventBody[],
  all: readonly EventBody[],
): { input: Files; output: Files } {
  const current = inLane(all, MAIN_LANE);
  const firstReply = current.findIndex(({ type }) => type === 'reply');
  if (!all.some(({ type }) => type === 'message' || type === 'reply')) return { input: {}, output: {} };
  const asked = conversationOf([
    ...inLane(earlier, MAIN_LANE),
    ...(firstReply < 0 ? current : current.slice(0, firstReply)),
  ]);
  const told = all.filter(({ type }) => type !== 'phase');
  return {
    input: { 'messages.json': jsonText(asked.map(chatMessage)) },
    output: {
      'response.txt': eventsOfType(current, 'reply').at(-1)?.message.text ?? '',
      'transcript.jsonl': told.map((event) => `${JSON.stringify(readable(event))}\n`).join(''),
    },
  };
}

const STDOUT_CHARACTERS = 100_000;
const EXECUTING: Role[] = ['executor', 'coder_a', 'coder_b', 'adjudicator'];

const stageFolder = (name: string, files: Files, facts: object = {}): Files =>
  below(name, { ...files, 'manifest.json': jsonText({ ...facts, files: Object.keys(files) }) });

async function loadEvents(db: Db, turn: Turn) {
  const rows = await eventsUpTo(db, turn.id);
  return (role: Role, when: 'earlier' | 'current') =>
    rows.flatMap((row) =>
      row.role === role && (row.turnId === turn.id) === (when === 'current') ? [row.body] : [],
    );
}

async function executorFiles(db: Db, run: Run, turn: Turn, candidateName: string): Promise<Files> {
  const eventsOf = await loadEvents(db, turn);
  const { proposer, ...roles } = run.config.roles;
  const [input, output]: [Files, Files] = [{}, {}];
  for (const role of EXECUTING) {
    const current = eventsOf(role, 'current');
    // A conversation that opens with a system prompt has not been carried over.
    const isFresh =
      role === 'adjudicator' || eventsOfType(inLane(current, MAIN_LANE), 'message')[0]?.author === 'system';
    const own = roleFiles(isFresh ? [] : eventsOf(role, 'earlier'), current);
    const folder = role === 'executor' ? '' : role;
    Object.assign(input, below(folder, own.input));
    Object.assign(output, below(folder, own.output));
    const selection = eventsOfType(current, 'selection').at(-1);
    if (selection) output['selection.json'] = jsonText({ ...selection, type: undefined });
  }
  for (const { role, hash, chosen } of await candidatesOf(db, turn.id)) {
    const content = await getBlob(db, hash);
    if (chosen) output[candidateName] = content;
    if (role !== 'executor') output[`${role}/${candidateName}`] = content;
  }
  const proposal = roleFiles([], eventsOf('proposer', 'current'));
  return {
    ...(proposer && {
      ...stageFolder('prop_input', proposal.input, proposer),
      ...stageFolder('prop_output', proposal.output),
    }),
    ...stageFolder('exec_input', input, { solver: run.config.solver, roles }),
    ...stageFolder('exec_output', output, { stop_reason: turn.stopReason }),
  };
}

async function evidenceOf(db: Db, evaluation: Evaluation): Promise<Files> {
  const files: Files = {};
  for (const file of await artifactsOf(db, evaluation.id)) {
    if (file.name === 'solver.diff' || file.name === 'graded.diff') continue;
    files[file.name === 'manifest.json' ? 'evidence.json' : file.name] = await file.read();
  }
  return files;
}

/** A Duo's other candidate is graded too, but does not count. */
async function unchosenEvidence(db: Db, turn: Turn): Promise<Files> {
  const files: Files = {};
  for (const { id, role, chosen } of await candidatesOf(db, turn.id)) {
    if (chosen) continue;
    const own = and(eq(evaluations.turnId, turn.id), eq(evaluations.candidateId, id));
    const [latest] = await db.select().from(evaluations).where(own).orderBy(desc(evaluations.id)).limit(1);
    if (latest) Object.assign(files, below(role, await evidenceOf(db, latest)));
  }
  return files;
}

async function evaluatorFiles(
  db: Db,
  turn: Turn,
  evaluation: Evaluation,
  candidateName: string,
): Promise<Files> {
  const { command, exitCode, gradedHash, imageId, verdict, reason, explanation } = evaluation;
  const input: Files = gradedHash ? { [candidateName]: await getBlob(db, gradedHash) } : {};
  const output = { ...(await evidenceOf(db, evaluation)), ...(await unchosenEvidence(db, turn)) };
  if (turn.feedback !== null) output['feedback.txt'] = turn.feedback;
  const stdout = clip(output['eval.log']?.toString() ?? '', STDOUT_CHARACTERS);
  const ran = { command, stdout, stderr: '', returncode: exitCode, timed_out: reason === 'tests_timed_out' };
  const passed = verdict === null ? null : verdict === 'resolved';
  return {
    ...stageFolder('eval_input', input, { command, image_id: imageId }),
    ...stageFolder('eval_output', output, { commands: command === null ? [] : [ran] }),
    'meta.json': jsonText({ passed, verdict, reason, explanation, stop_reason: turn.stopReason }),
    'conclusion.json': jsonText({ is_solved: passed }),
  };
}

/** Everything in one `turn_N` folder. A turn that is not graded yet has no `eval_` folders and no `meta.json`. */
async function turnFiles(db: Db, run: Run, turn: Turn, candidateName: string): Promise<Files> {
  const [evaluation] = await db
    .select()
    .from(evaluations)
    .where(eq(evaluations.id, turn.evaluationId ?? 0));
  return {
    ...(await executorFiles(db, run, turn, candidateName)),
    ...(evaluation && (await evaluatorFiles(db, turn, evaluation, candidateName))),
  };
}

export const turnsForm: ExportForm = {
  name: 'turns',
  title: 'Turns',
  description: "a folder for each attempt and turn, laid out as Otter's are",
  kind: 'folder',
  async write(db, run, root) {
    const report = await runReport(db, run);
    const names = taskFolderNames(report.attempts.map(({ task_id }) => task_id));
    const episodes = [];
    for (const { id, task_id, sample, status, verdict, override, excluded } of report.attempts) {
      const own = await db.select().from(turns).where(eq(turns.attemptId, id)).orderBy(asc(turns.id));
      const folder = `${names.get(task_id)}#${sample}`;
      const candidateName = (await answerTraitsOf(db, id)).fileName;
      for (const turn of own) {
        await writeFiles(
          path.join(root, folder, `turn_${turn.number}`),
          await turnFiles(db, run, turn, candidateName),
        );
      }
      episodes.push({
        task_id,
        sample_id: sample,
        folder,
        turns: own.length,
        status,
        verdict,
        override,
        excluded,
      });
    }
    await writeFiles(root, { 'experiment.json': jsonText({ ...report.run, episodes }) });
  },
};
