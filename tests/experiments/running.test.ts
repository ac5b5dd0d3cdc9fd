import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { range } from 'es-toolkit';
import { beforeAll, expect, it } from 'vitest';
import { armOfRun } from '@/server/db/experiments';
import { requireRun } from '@/server/db/runs';
import { advanceExperiment } from '@/server/experiments/advance';
import { pauseAtCap } from '@/server/queue/pause';
import { forkTurn } from '@/server/runs/fork';
import { RIGHT, scriptTask, writeRows, WRONG } from '../functions/support';
import { eventually, reaches, startWorker } from '../runs/support';
import { sharedInstallation } from '../support/installation';
import { type ModelServer, modelServer, type ScriptedRequest } from '../support/model-server';

const app = sharedInstallation();
const PRICE = { input: 1, output: 10 };

const answer = (code: string) => ({ text: `\`\`\`python\n${code}\n\`\`\`` });
const taskOf = ({ messages }: ScriptedRequest) => /Twice x, (t\d+)\./.exec(messages[0]?.text ?? '')?.[1];
const asked = ({ requests }: ModelServer, model: string) =>
  requests.filter((one) => one.model === model).map(taskOf);

beforeAll(async () => void (await startWorker(app(), 8)));

const dataset = (count: number) =>
  writeRows(
    app(),
    range(count).map((i) => scriptTask(`t${i}`, { prompt: `def double(x):\n    """Twice x, t${i}."""\n` })),
  );

/** Writes an experiment with a chat arm for each model, and returns the command that runs it. */
function experiment(id: string, server: ModelServer, tasks: string, models: string[], fields: object = {}) {
  const arms = models.map((model) => [model, { roles: { executor: { model, price: PRICE } } }]);
  const defaults = { solver: 'chat', roles: { executor: { base_url: server.url, max_output_tokens: 1000 } } };
  const file = `${app().tmp}/${id}.json`;
  writeFileSync(
    file,
    JSON.stringify({ id, dataset: tasks, workers: 1, defaults, arms: Object.fromEntries(arms), ...fields }),
  );
  return ['experiment', file, '--json'];
}

const byName = (json: any, field: string) =>
  Object.fromEntries(json.arms.map((arm: any) => [arm.name, arm[field]]));

const isHeld = (runId: string) =>
  eventually(async () => {
    const rows = await app().store.sql`
      select from experiment_arms where run_id = ${runId} and is_held
        and not exists (select from attempts where run_id = ${runId} and status = 'running')`;
    expect(rows).toHaveLength(1);
  });

it('keeps a fast arm beside a slow one in one shuffled order, resumes, and takes a further arm', async () => {
  const slowMayAnswer = new AbortController();
  await using server = await modelServer(async ({ model }) => {
    if (model === 'slow' && !slowMayAnswer.signal.aborted) await once(slowMayAnswer.signal, 'abort');
    return answer(model === 'slow' ? WRONG : RIGHT);
  });
  const tasks = dataset(8);
  const first = app().spawn(experiment('pace', server, tasks, ['slow', 'fast']));
  await eventually(async () => expect(asked(server, 'fast')).toHaveLength(2));
  await isHeld('pace-fast');
  expect([asked(server, 'slow').length, asked(server, 'fast').length]).toEqual([1, 2]);

  first.kill('SIGINT');
  const interrupted = await first.result;
  expect([interrupted.code, interrupted.json.experiment.status]).toEqual([130, 'cancelled']);
  slowMayAnswer.abort();
  const resumed = await app().cli(experiment('pace', server, tasks, ['slow', 'fast']));
  expect(resumed.code, resumed.stdout).toBe(0);
  expect(resumed.json).toMatchObject({
    experiment: { id: 'pace', status: 'finished', baseline: 'slow' },
    arms: [
      { name: 'slow', run_id: 'pace-slow', resolved: 0 },
      { name: 'fast', run_id: 'pace-fast', resolved: 8 },
    ],
    comparisons: [{ arm: 'fast', difference: 1, conclusion: 'better' }],
  });
  const order = asked(server, 'fast');
  expect(order).toHaveLength(8);
  expect(order).not.toEqual(order.toSorted());
  expect([...new Set(asked(server, 'slow'))]).toEqual(order);

  const calls = server.requests.length;
  const added = await app().cli(experiment('pace', server, tasks, ['slow', 'fast', 'late']));
  expect(byName(added.json, 'resolved')).toEqual({ slow: 0, fast: 8, late: 8 });
  expect([asked(server, 'late'), server.requests.length]).toEqual([order, calls + 8]);
  expect(added.json.preview).toMatchObject({ task_count: 8, attempt_count: 8 });
  expect(added.json.preview.estimated_cost).toBeCloseTo(byName(added.json, 'cost').late);
});

it('never bills more than one cap over all arms, pauses them together, and goes on with a higher cap', async () => {
  const CAP = 0.1;
  let billed = 0;
  await using server = await modelServer(() => {
    billed += (100 * PRICE.input + 1000 * PRICE.output) / 1e6;
    return { ...answer(RIGHT), usage: { input: 100, output: 1000 }, delayMs: 20 };
  });
  const command = experiment('cap', server, dataset(6), ['a', 'b', 'c'], { max_cost: CAP, workers: 2 });
  const { code, json } = await app().cli(command);
  expect([code, json.experiment.status]).toEqual([2, 'paused']);
  expect(billed).toBeLessThanOrEqual(CAP);
  expect(billed).toBeGreaterThan(0.8 * CAP);
  expect(json.experiment.cost).toBeCloseTo(billed);
  expect(json.experiment.status_reason).toMatch(
    /cap of \$0\.10 is reached.*experiments resume cap --max-cost 0\.2$/,
  );
  expect(new Set(Object.values(byName(json, 'status_reason')))).toEqual(
    new Set([json.experiment.status_reason]),
  );

  // Neither a fork, nor deleting an arm, nor resuming one alone makes room.
  const spent = billed;
  const [turn] = await app().store.sql`
    select turns.id::int from turns join attempts on attempts.id = attempt_id
    where run_id = 'cap-a' and attempts.status = 'finished'`;
  const fork = await forkTurn(app().store.db, { turnId: turn?.id });
  await reaches(app(), fork.id, 'paused');
  await app().cli(['cancel', 'cap-c']);
  expect((await app().cli(['delete', 'cap-c'])).code).toBe(0);
  expect((await app().cli(['resume', 'cap-a'])).code).toBe(2);
  await reaches(app(), 'cap-b', 'paused');
  expect(billed).toBe(spent);

  expect((await app().cli(['resume', 'cap-a', '--max-cost', '1'])).code).toBe(0);
  await reaches(app(), 'cap-b', 'finished');
  await reaches(app(), fork.id, 'finished');
  const shown = await app().cli(['experiments', 'show', 'cap', '--json']);
  expect(shown.json.experiment).toMatchObject({
    status: 'finished',
    max_cost: 1,
    cost: expect.closeTo(billed),
  });
});

it('spends a higher cap on the paused arms and forks, and not on an arm that was given up', async () => {
  await using server = await modelServer(() => ({ ...answer(RIGHT), usage: { input: 100, output: 1000 } }));
  await app().cli(experiment('given-up', server, dataset(4), ['a', 'b'], { max_cost: 0.05 }));
  const [turn] = await app().store.sql`
    select turns.id::int from turns join attempts on attempts.id = attempt_id
    where run_id = 'given-up-a' and attempts.status = 'finished'`;
  const fork = await forkTurn(app().store.db, { turnId: turn?.id });
  await reaches(app(), fork.id, 'paused');
  await app().cli(['cancel', 'given-up-b']);
  const refusal = (await requireRun(app().store.db, 'given-up-a')).statusReason ?? '';
  const calls = asked(server, 'b').length;

  const { json } = await app().cli(['experiments', 'resume', 'given-up', '--max-cost', '1', '--json']);
  expect(byName(json, 'status')).toEqual({ a: 'finished', b: 'cancelled' });
  await reaches(app(), fork.id, 'finished');
  expect(asked(server, 'b')).toHaveLength(calls);

  // A refusal under the old cap that comes late pauses nothing.
  await app().store.sql`update runs set status = 'running' where id = 'given-up-a'`;
  await pauseAtCap(app().store.db, 'given-up-a', refusal);
  expect((await requireRun(app().store.db, 'given-up-a')).status).toBe('running');
  await app().cli(['cancel', 'given-up-a']);
});

it('stops once the answer is known, for good, and runs a later arm no further than it is needed', async () => {
  await using server = await modelServer(({ model }) => answer(model === 'bad' ? WRONG : RIGHT));
  const tasks = dataset(60);
  const { code, json } = await app().cli(
    experiment('stop', server, tasks, ['bad', 'good'], { stop_early: true }),
  );
  expect([code, json.experiment.status, json.winner]).toEqual([0, 'finished', 'good']);
  expect(json.sentence).toContain('stopped early');
  expect(byName(json, 'labels')).toEqual({ bad: ['stopped_early'], good: ['stopped_early'] });
  const calls = server.requests.length;
  expect(calls).toBeLessThan(60);

  // As during a retry: the arm was once through every task, and has unfinished attempts again.
  const stopOnceSeenAt = async (place: number) => {
    const { sql, db } = app().store;
    await sql`update experiment_arms set stopped = null, looked_at = ${place} where run_id = 'stop-good'`;
    await advanceExperiment(db, 'stop');
    return (await armOfRun(db, 'stop-good'))?.stopped?.reason;
  };
  expect([await stopOnceSeenAt(2 ** 31 - 1), await stopOnceSeenAt(0)]).toEqual([undefined, 'answer_known']);

  for (const command of ['resume', 'retry'])
    expect((await app().cli([command, 'stop-good', '--json'])).json.error.code).toBe('stopped_early');
  const added = await app().cli(
    experiment('stop', server, tasks, ['bad', 'good', 'late'], { stop_early: true }),
  );
  expect([added.code, added.json.experiment.status]).toEqual([0, 'finished']);
  expect(server.requests.length - calls).toBe(asked(server, 'late').length);
  expect(asked(server, 'late').length).toBeLessThan(30);
});

it('holds the other arms while one is paused, says why, and lets them go on once it is cancelled', async () => {
  await using server = await modelServer(({ model }) =>
    model === 'locked' ? { status: 401 } : answer(RIGHT),
  );
  const models = ['--model', 'open', '--model', 'locked'];
  const flags = [
    '--solver',
    'chat',
    '--base-url',
    server.url,
    '--workers',
    '1',
    '--run-id',
    'held',
    '--json',
  ];
  // With a key from the environment, each arm has a worker of its own.
  const env = { OPENAI_API_KEY: 'dummy-key-for-tests' };
  const { code, json } = await app().cli(['run', dataset(5), ...models, ...flags], { env });
  expect([code, json.experiment.status]).toEqual([2, 'paused']);
  expect(json.experiment.status_reason).toMatch(
    /^The arm "locked" is paused, and the others wait for it\. .*key/,
  );
  expect(byName(json, 'status_reason').open).toMatch(/^It waits for the arm "locked"/);
  expect(asked(server, 'open').length).toBeLessThanOrEqual(2);

  await app().cli(['cancel', 'held-locked']);
  await reaches(app(), 'held-open', 'finished');
  expect(asked(server, 'open')).toHaveLength(5);
});

it('takes arms that grade in batches through to the end', async () => {
  const file = `${app().tmp}/batches.yaml`;
  writeFileSync(file, `dataset: ${dataset(60)}\nworkers: 2\nmatrix:\n  solver: [null, golden]\n`);
  const { code, stdout } = await app().cli(['experiment', file]);
  expect(code, stdout).toBe(0);
  expect(stdout).toMatch(/^golden is better than null: it resolved 100% of 60 tasks against 0%/);
});
