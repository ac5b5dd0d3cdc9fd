import { range } from 'es-toolkit';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { claimAttempt } from '@/server/attempts/claim';
import { removeJobs, runWork } from '@/server/queue/queue';
import { resolveTarget } from '@/server/runs/resolve-target';
import { launchExperiment } from '@/server/experiments/launch';
import { type DashboardApi, dashboardApi } from '../dashboard/support';
import { scriptTask, writeRows } from '../functions/support';

let app: DashboardApi;
let dataset: string;

beforeAll(async () => {
  app = await dashboardApi();
  dataset = (
    await resolveTarget(
      app.store.db,
      writeRows(
        app,
        range(40).map((i) => scriptTask(`t${i}`)),
      ),
    )
  ).id;
  await app.api.providers.save({ name: 'local', base_url: 'http://127.0.0.1:9/v1' });
});
afterAll(() => app[Symbol.asyncDispose]());

const oracle = (name: string, fields: object = {}) => ({ name, config: { solver: { name }, ...fields } });
const chat = (model: string, price?: { input: number; output: number }) => ({
  name: model,
  config: { solver: { name: 'chat' }, roles: { executor: { provider: 'local', model, price } } },
});
const ORACLES = [oracle('null'), oracle('golden')];
const storedRuns = async (id: string) =>
  (await app.store.sql`select id from runs where id like ${`${id}-%`} order by id`).map((run) => run.id);

it.each([
  ['a solver that does not exist', { arms: [...ORACLES, chat('third'), oracle('typo')] }, /^Arm "typo": /],
  [
    'models without a price under a cap',
    { arms: [chat('one'), chat('two')], maxCost: 5 },
    /price of one and of two/,
  ],
  [
    'arms with other tasks',
    { arms: [oracle('null'), oracle('golden', { selection: { indices: '2-40' } })] },
    /same tasks.* has t0\./,
  ],
  ['one name twice', { arms: [...ORACLES, oracle('null')] }, /Two arms have the name "null"/],
  ['a baseline that is no arm', { arms: ORACLES, baseline: 'gold' }, /"gold" is not an arm/],
  ['a single arm', { arms: [oracle('null')] }, /at least two arms/],
])('refuses %s, and stores nothing', async (_name, input, message) => {
  await expect(app.api.experiments.launch({ id: 'bad', dataset, ...input })).rejects.toThrow(message);
  expect(await storedRuns('bad')).toEqual([]);
  await expect(app.api.experiments.get({ id: 'bad' })).rejects.toThrow('There is no experiment "bad".');
});

it('says before any run what gap can be detected and about what it will cost', async () => {
  const arms = [
    oracle('golden'),
    chat('cheap', { input: 1, output: 2 }),
    chat('dear', { input: 10, output: 20 }),
  ];
  const preview = await app.api.experiments.preview({ dataset, arms, maxCost: 1 });
  expect(preview).toMatchObject({ taskCount: 40, attemptCount: 120 });
  expect(preview.detectableGap.gap).toBeGreaterThan(0.2);
  expect(preview.arms.map(({ cost }) => cost)).toEqual([0, expect.closeTo(0.16), expect.closeTo(1.6)]);
  expect(preview.cost.sentence).toMatch(/about \$1\.80, going by assumed.* more than the cap of \$1\.00/);
  const unpriced = await app.api.experiments.preview({ dataset, arms: [...arms, chat('unknown')] });
  expect(unpriced.cost.total).toBeNull();
});

it('makes one experiment of two launches at once, and refuses a changed arm by name', async () => {
  const request = { id: 'twice', dataset, arms: ORACLES };
  await Promise.all([launchExperiment(app.store.db, request), launchExperiment(app.store.db, request)]);
  expect(await storedRuns('twice')).toEqual(['twice-golden', 'twice-null']);
  const changed = {
    ...request,
    arms: [oracle('null'), oracle('golden', { samples: 2 }), oracle('sabotage')],
  };
  await expect(launchExperiment(app.store.db, changed)).rejects.toThrow(/^Arm "golden": .*\(samples\)/);
  await expect(launchExperiment(app.store.db, { ...request, stopEarly: true })).rejects.toThrow(
    /\(stop_early\)/,
  );
  await expect(app.api.experiments.launch(request)).rejects.toThrow('The experiment "twice" exists.');
  expect(await storedRuns('twice')).toHaveLength(2);
});

it('adds an arm on the same tasks, cancels, resumes and deletes, with an audit row for each', async () => {
  const { experiments, runs } = app.api;
  const arms = ['null', 'golden'].map((name) => oracle(name, { selection: { indices: '1-3' } }));
  const { id } = await experiments.launch({ id: 'life', dataset, arms, maxCost: 5 });
  await experiments.addArm({ id, arm: chat('maker/model', { input: 1, output: 1 }) });
  const added = (await experiments.get({ id })).arms[2];
  expect(added).toMatchObject({
    name: 'maker/model',
    late: true,
    run: { counts: { pending: 3 }, maxCost: 5 },
  });
  expect(await experiments.ofRun({ runId: added?.run.id ?? '' })).toEqual({ id, arm: 'maker/model' });

  await expect(experiments.delete({ id })).rejects.toThrow(/Cancel it before you delete/);
  await experiments.cancel({ id });
  await experiments.resume({ id, maxCost: 9 });
  expect((await experiments.list({ search: 'lif' })).rows).toMatchObject([
    { id, status: 'queued', maxCost: 9 },
  ]);
  await experiments.cancel({ id });
  await expect(runs.delete({ runId: 'life-null' })).rejects.toThrow(
    /is the baseline of the experiment "life"/,
  );
  await experiments.delete({ id });
  expect(await storedRuns('life')).toEqual([]);

  const rows = await app.store
    .sql`select action from audit_rows where ok and arguments::text like '%"life"%' order by id`;
  const actions = ['launch', 'addArm', 'cancel', 'resume', 'cancel', 'delete'];
  expect(rows.map(({ action }) => action)).toEqual(actions.map((name) => `experiments.${name}`));
});

it('gives a held arm its jobs back with the claim that frees it, and holds nobody for an arm that was added later', async () => {
  const { db, sql } = app.store;
  const arm = (name: string, concurrency: number) => ({ ...oracle('null'), name, concurrency });
  const claims = async (name: string) => (await claimAttempt(db, `pace-${name}`, 'worker')) !== null;
  const jobsOfFast = async () =>
    (await sql`select from graphile_worker.jobs where key like 'pace-fast:%'`).length;
  await launchExperiment(db, { id: 'pace', dataset, arms: [arm('slow', 2), arm('fast', 2)] });
  expect([await claims('fast'), await claims('fast')]).toEqual([true, true]);

  await sql`update attempts set status = 'finished' where run_id = 'pace-fast' and status = 'running'`;
  await removeJobs(db, runWork('pace-fast'));
  expect([await claims('fast'), await jobsOfFast()]).toEqual([false, 0]);
  expect([await claims('slow'), await jobsOfFast()]).toEqual([true, 2]);
  await launchExperiment(db, { id: 'pace', dataset, arms: [arm('late', 2)] });
  expect([await claims('fast'), await claims('fast')]).toEqual([true, false]);
});

it("keeps an arm's MCP secrets out of the audit row", async () => {
  const mcp_servers = { docs: { command: 'serve', env: { PASS: 'hunter2-hunter2' } } };
  await expect(
    app.api.experiments.launch({ dataset, arms: [oracle('null', { mcp_servers }), oracle('golden')] }),
  ).rejects.toThrow('MCP');
  const [row] = await app.store.sql`select arguments::text from audit_rows order by id desc limit 1`;
  expect(row?.arguments).toContain('docs');
  expect(row?.arguments).not.toContain('hunter2');
});
