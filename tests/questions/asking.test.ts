import { eq, sql } from 'drizzle-orm';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { attempts, events, modelCalls, modelSlots, questions, runSpending, turns } from '@/server/db/schema';
import type { EventBody, Role } from '@/server/domain/events';
import { PROTOCOL_NAMES } from '@/server/domain/model-settings';
import { savePrice, saveProvider } from '@/server/models';
import { deleteRun } from '@/server/runs/control';
import { type DashboardApi, dashboardApi } from '../dashboard/support';
import { inTurn, refusal } from '../models/support';
import { modelServer, type ModelServer, type Script, type ScriptedRequest } from '../support/model-server';
import { answerText, message, reply, result } from './support';

const QUESTION = 'Did it look for the answer?';
/** A dollar for each 10,000 tokens of a reply, and prompts are free. So a call reserves $0.80. */
const PRICE = { input: 0, output: 100 };
const HALF_A_DOLLAR = { output: 5000 };
const NO = { text: answerText('no') };

let app: DashboardApi;
let server: ModelServer;
let script: Script;
let serial = 0;

beforeAll(async () => {
  app = await dashboardApi();
  vi.stubEnv('PATCHCOURT_RETRY_MS', '0');
  server = await modelServer((request) => script(request));
  await saveProvider(app.store.db, { name: 'local', base_url: server.url });
  await savePrice(app.store.db, { model: 'reader', ...PRICE });
});
afterAll(async () => {
  await server.close();
  await app[Symbol.asyncDispose]();
});

function useScript(next: Script): void {
  script = next;
  server.requests.length = 0;
}

const promptOf = ({ messages }: ScriptedRequest) => messages[0]?.text ?? '';

async function addEvents(attemptId: number, bodies: EventBody[], role: Role = 'executor') {
  const { db } = app.store;
  const [turn] = await db.select().from(turns).where(eq(turns.attemptId, attemptId));
  const rows = bodies.map((body) => ({
    attemptId,
    turnId: turn?.id ?? 0,
    role,
    type: body.type,
    body,
    at: new Date(),
  }));
  await db.insert(events).values(rows);
}

/** A finished run with one attempt for each command, which its agent ran in its second step. The first is resolved. */
async function runOf(...commands: string[]) {
  const runId = `run-${++serial}`;
  const rows = await app.store.sql<{ id: string }[]>`
    with dataset as (
      insert into datasets (name, format, content_hash, task_count, source)
      values (${runId}, 'bundle', '', ${commands.length}, '') returning id
    ), task as (
      insert into tasks (dataset_id, position, name, title, labels, content_hash, image, public, sealed)
      select id, n, 'task-' || n, '', '{}', '', '{}', '{}', '{}'
      from dataset, generate_series(1, ${commands.length}::int) n returning id, position
    ), run as (
      insert into runs (id, dataset_id, kind, status, config, title, labels, left_out, concurrency, max_cost, route)
      select ${runId}, id, 'run', 'finished', '{"roles":{}}', '', '[]', '[]', 1, 0, 'any' from dataset returning id
    ), attempt as (
      insert into attempts (run_id, task_id, sample, status, verdict)
      select run.id, task.id, 0, 'finished', case position when 1 then 'resolved' else 'unresolved' end
      from run, task order by position returning id
    )
    insert into turns (attempt_id, number) select id, 1 from attempt order by id returning attempt_id as id`;
  const attemptIds = rows.map(({ id }) => Number(id));
  for (const [i, id] of attemptIds.entries())
    await addEvents(id, [
      message('Fix it.'),
      reply('', 'ls'),
      result('a.py'),
      reply('', commands[i]),
      result('ok'),
    ]);
  return { runId, runIds: [runId], attemptIds };
}

const requestFor = (runIds: string[], more = {}) => ({
  runIds,
  text: QUESTION,
  model: { model: 'reader' },
  ...more,
});

async function ended({ id }: { id: number }) {
  const read = () => app.api.questions.get({ id });
  await expect.poll(async () => (await read()).question.status).toMatch(/finished|paused/);
  const { question, answers } = await read();
  return { ...question, answers: answers.rows };
}

const ask = async (runIds: string[], more = {}) =>
  ended(await app.api.questions.ask(requestFor(runIds, more)));

/** Replies are held back until `release` is called. */
function holdReplies() {
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  useScript(() => released.then(() => NO));
  return release;
}

it('finds and cites a step, at a cost of its own, and leaves the run as it was', async () => {
  const { db } = app.store;
  const { runIds, attemptIds } = await runOf('git log --all', 'pytest');
  for (const role of ['user', 'judge', 'evaluator'] as const)
    await addEvents(attemptIds[0] ?? 0, [message('SEALED'), reply('SEALED')], role);
  const before = await db.select().from(attempts).orderBy(attempts.id);
  useScript((request) => ({
    text: promptOf(request).includes('git log') ? answerText('yes', [2, 40]) : answerText('no'),
    usage: HALF_A_DOLLAR,
  }));
  expect(await app.api.questions.preview(requestFor(runIds))).toMatchObject({
    unread: 2,
    estimatedCost: 0.06,
    maxCost: 5,
  });

  const asked = await ask(runIds);
  expect(asked).toMatchObject({
    status: 'finished',
    counts: { yes: 1, no: 1 },
    cost: { known: 1, complete: true },
  });
  expect(asked.answers[0]).toMatchObject({
    task: 'task-1',
    answer: 'yes',
    inventedSteps: 1,
    cost: { known: 0.5 },
  });
  const [{ turnId, role, id, number }] = asked.answers[0]?.steps as [any];
  expect(await app.api.turns.entries({ turnId, role, offset: 0, limit: 10 })).toContainEqual(
    expect.objectContaining({
      id,
      number,
      body: expect.objectContaining({
        calls: [expect.objectContaining({ arguments: '{"command":"git log --all"}' })],
      }),
    }),
  );
  expect(server.requests.map(({ raw }) => raw).join()).not.toMatch(/SEALED|resolved/);
  expect(await db.select().from(attempts).orderBy(attempts.id)).toEqual(before);
  for (const table of [modelCalls, runSpending, modelSlots]) expect(await db.$count(table)).toBe(0);
});

it.each([
  ['invented steps', [answerText('yes', [7]), answerText('yes', [2])], 'yes'],
  ['invented steps twice', [answerText('yes', [7])], 'unsupported'],
  ['prose', ['I think so.', answerText('no')], 'no'],
  ['prose twice', ['I think\0 so.'], 'unreadable'],
])('gives a reply with %s one chance, and never pays for a third', async (_, texts, answer) => {
  const { runIds } = await runOf('git log');
  useScript(inTurn(...texts.map((text) => ({ text, usage: HALF_A_DOLLAR }))));
  await ask(runIds);
  expect(await ask(runIds)).toMatchObject({ status: 'finished', answers: [{ answer, cost: { known: 1 } }] });
  expect(server.requests.map((request) => promptOf(request).includes('was rejected'))).toEqual([false, true]);
});

it.each(PROTOCOL_NAMES)('limits the reply and counts its cost over the %s protocol', async (protocol) => {
  useScript(() => ({ ...NO, usage: HALF_A_DOLLAR }));
  const asked = await ask((await runOf('a')).runIds, { model: { model: 'reader', protocol } });
  expect(asked).toMatchObject({ counts: { no: 1 }, charged: 0.5 });
  expect(server.requests).toMatchObject([{ protocol, raw: expect.stringMatching(/tokens":8000/i) }]);
});

it('pauses before a call that could pass its cap, and resumes without asking anything twice', async () => {
  const { runIds } = await runOf('a', 'b', 'c', 'd', 'e', 'f');
  useScript(() => ({ ...NO, usage: HALF_A_DOLLAR, delayMs: 20 }));
  const paused = await ask(runIds, { maxCost: 2 });
  expect(paused).toMatchObject({ status: 'paused', answered: 3, charged: 1.5 });
  expect(paused.pauseReason).toBe(
    'The cap of $2.00 is reached: $1.50 is spent, and the next call may cost $0.80.',
  );
  expect(server.requests.map(({ body }) => body.max_tokens ?? body.max_completion_tokens)).toEqual([
    8000, 8000, 8000,
  ]);

  const resumed = await ended(await app.api.questions.resume({ id: paused.id, maxCost: 10 }));
  expect(resumed).toMatchObject({ status: 'finished', answered: 6, cost: { known: 3 } });
  expect([server.requests.length, new Set(server.requests.map(promptOf)).size]).toEqual([6, 6]);
});

it('keeps a faulty reply that the cap left uncorrected, and resumes at its correction', async () => {
  const { runIds } = await runOf('a');
  useScript(inTurn({ text: 'Hm.', usage: HALF_A_DOLLAR }, NO));
  expect(await ask(runIds, { maxCost: 1 })).toMatchObject({ status: 'paused', answers: [] });
  expect(await ask(runIds, { maxCost: 2 })).toMatchObject({ status: 'finished', counts: { no: 1 } });
  expect(server.requests.map((request) => promptOf(request).includes('"Hm."'))).toEqual([false, true]);
});

it('counts a call of unknown cost at the most that it can cost', async () => {
  const { runIds } = await runOf('a', 'b', 'c');
  useScript(() => ({ ...NO, usage: null }));
  expect(await ask(runIds, { maxCost: 2 })).toMatchObject({
    answered: 2,
    charged: 1.6,
    cost: { complete: false },
  });
});

it('waits out a 429 at no cost, and pauses if the limit lasts', async () => {
  const limited = { status: 429, headers: { 'retry-after': '0' } };
  useScript(inTurn(limited, limited, { ...NO, usage: HALF_A_DOLLAR }));
  expect(await ask((await runOf('a')).runIds, { maxCost: 0.8 })).toMatchObject({
    status: 'finished',
    charged: 0.5,
  });
  useScript(() => limited);
  const paused = await ask((await runOf('a')).runIds);
  expect(paused).toMatchObject({ charged: 0, pauseReason: expect.stringContaining('limits the rate') });
});

it('goes on past a transcript that the provider refuses, and tries it again on resuming', async () => {
  const { runIds } = await runOf('forbidden', 'pytest');
  useScript((request) => (promptOf(request).includes('forbidden') ? refusal(400, 'Not this one.') : NO));
  const paused = await ask(runIds);
  expect(paused).toMatchObject({ status: 'paused', counts: { no: 1, failed: 1 } });
  useScript(() => NO);
  expect(await ended(await app.api.questions.resume(paused))).toMatchObject({
    status: 'finished',
    counts: { no: 2 },
  });
  expect(server.requests).toHaveLength(1);
});

it('shortens a transcript that the model finds too long, and says so', async () => {
  const { runIds, attemptIds } = await runOf('cat log');
  await addEvents(attemptIds[0] ?? 0, [result('line\n'.repeat(10_000))]);
  const tooLong = refusal(
    400,
    "This model's maximum context length is 8192 tokens.",
    'context_length_exceeded',
  );
  useScript((request) => (promptOf(request).length > 20_000 ? tooLong : NO));
  expect((await ask(runIds)).answers).toMatchObject([{ answer: 'no', clipped: true }]);
});

it('asks once for two clicks, and stores the replies that are on their way when it is stopped', async () => {
  const { runIds } = await runOf('a', 'b', 'c', 'd', 'e', 'f');
  const release = holdReplies();
  const click = () => app.api.questions.ask(requestFor(runIds));
  const [first, second] = await Promise.all([click(), click()]);
  expect(second).toEqual(first);
  await expect.poll(() => server.requests.length).toBe(4);
  await expect(app.api.questions.delete(first)).rejects.toThrow('Stop it first');
  await app.api.questions.stop(first);
  release();
  expect(await ended(first)).toMatchObject({ status: 'paused', pauseReason: 'It was stopped.', answered: 4 });
  expect(server.requests).toHaveLength(4);
});

it('pays only for new transcripts when the runs grow, and goes when its last run is deleted', async () => {
  const [one, other] = [await runOf('a', 'b'), await runOf('c')];
  useScript(() => NO);
  expect(await ask(one.runIds, { only: 'unresolved' })).toMatchObject({
    transcripts: 1,
    answers: [{ task: 'task-2' }],
  });
  const both = await ask([one.runId, other.runId]);
  expect([both.runs.map(({ answered }) => answered).sort(), server.requests.length]).toEqual([[1, 2], 3]);

  await addEvents(other.attemptIds[0] ?? 0, [reply('After a retry.')]);
  expect(await ended(both)).toMatchObject({ status: 'paused', answered: 2 });
  expect(await ended(await app.api.questions.resume(both))).toMatchObject({
    status: 'finished',
    answered: 3,
  });
  expect(server.requests.map(promptOf).slice(3)).toEqual([expect.stringContaining('After a retry.')]);

  await deleteRun(app.store.db, one.runId);
  expect(await app.api.questions.list({ runIds: other.runIds })).toMatchObject([{ id: both.id }]);
  expect(await ended(both)).toMatchObject({ status: 'finished', answered: 1 });
  await deleteRun(app.store.db, other.runId);
  await expect(app.api.questions.get(both)).rejects.toThrow('There is no question');
});

it('refuses a bad request, and stores nothing', async () => {
  const { runIds } = await runOf('a');
  const refusals: [object, string][] = [
    [{ text: ' ' }, 'must not be empty'],
    [{ runIds: [...runIds, 'absent'] }, 'There is no run "absent"'],
    [{ model: { model: 'unpriced' } }, 'needs the price of unpriced'],
    [{ model: { model: 'reader', base_url: server.url } }, 'Save a provider'],
    [{ only: 'unresolved' }, 'No unresolved attempt'],
    [{ maxCost: -1 }, 'maxCost'],
  ];
  for (const [fault, cause] of refusals) await expect(ask(runIds, fault)).rejects.toThrow(cause);
  expect(await app.api.questions.list({ runIds })).toEqual([]);
});

it('does not let a waiting command undo a stop', async () => {
  const { runIds } = await runOf('a', 'b', 'c', 'd', 'e', 'f');
  const release = holdReplies();
  const question = await app.api.questions.ask(requestFor(runIds));
  await expect.poll(() => server.requests.length).toBe(4);
  const waiting = app.spawn(['questions', 'resume', String(question.id)]);
  await waiting.waitFor(/Waiting for it/);
  await app.api.questions.stop(question);
  release();
  expect((await waiting.result).code).toBe(2);
  expect(await ended(question)).toMatchObject({ status: 'paused', answered: 4 });
});

it('lets the command be interrupted or killed, and goes on when it is given again', async () => {
  const { runId, runIds } = await runOf('a', 'b', 'c');
  const command = ['ask', QUESTION, '--run', runId, '--model', 'reader', '--workers', '1'];
  const release = holdReplies();
  const interrupted = app.spawn(command);
  await expect.poll(() => server.requests.length).toBe(1);
  interrupted.kill('SIGINT');
  await interrupted.waitFor(/Stopping/);
  release();
  expect(await interrupted.result).toMatchObject({
    code: 130,
    stdout: expect.stringContaining('for 1 of 3 transcripts'),
  });

  holdReplies();
  const killed = app.spawn(command);
  await expect.poll(() => server.requests.length).toBe(1);
  killed.kill('SIGKILL');
  await killed.result;
  await app.store.db.update(questions).set({ leaseExpiresAt: sql`now()` });
  const [stored = { id: 0 }] = await app.api.questions.list({ runIds });
  expect(await ended(stored)).toMatchObject({ status: 'paused', charged: expect.closeTo(0.802) });

  useScript(inTurn({ text: answerText('yes', [2]) }, NO));
  const { code, json } = await app.cli([...command, '--json']);
  expect([code, server.requests.length]).toEqual([0, 2]);
  expect(json.question).toMatchObject({
    labelled_by: 'model',
    max_cost: 5,
    runs: [{ run_id: runId, answered: 3 }],
  });
  expect(json.answers[0]).toMatchObject({
    run_id: runId,
    task_id: expect.stringMatching(/^task-/),
    answer: 'yes',
    steps: [{ number: 2, role: 'executor' }],
  });
});
