import { afterAll, beforeAll, expect, it } from 'vitest';
import { diagnoses } from '@/server/db/schema';
import { appRouter } from '@/server/routers';
import { bash, byModel, call, DONE, DUO, FIX, inTurn, play } from '../agents/support';
import { type Installation, installation } from '../support/installation';

let app: Installation;
let played: Awaited<ReturnType<typeof play>>;
const api = () => appRouter.createCaller({ store: app.store, db: app.store.db });

const WRONG = 'echo wrong >code';
const WITH_OTHER_TEST = {
  repo: { code: 'bug\n', other: 'sound\n' },
  hidden: {
    'check.sh': `grep -q fixed code || printf 'not '; echo ok 1 - works; grep -q sound other || printf 'not '; echo ok 2 - stays; echo 1..2`,
  },
  pass_to_pass: ['stays'],
};

beforeAll(async () => {
  app = await installation();
  let step = 0;
  const scenarios = {
    solved: inTurn(bash(FIX), { text: 'I fixed it.' }),
    no_change: inTurn(DONE),
    never_opened: inTurn(bash('echo x >elsewhere; bin/test'), DONE),
    right_place: inTurn(bash(`${WRONG}; bin/test`), { text: 'All tests pass.' }),
    broke_tests: { script: inTurn(bash(`${FIX}; echo x >other`), DONE), task: WITH_OTHER_TEST },
    never_tested: inTurn(bash(WRONG), DONE),
    hit_limit: () => bash(`echo ${step++}`),
    looped: inTurn({ calls: [call('read_file', { path: 'code' })] }),
  };
  played = await play(app, 'agent', scenarios, { flags: ['--max-steps', '6'] });
});
afterAll(async () => {
  await played?.[Symbol.asyncDispose]();
  await app[Symbol.asyncDispose]();
});

it('sorts each failed attempt into the cause that it was scripted to have', async () => {
  const { code, json } = await app.cli(['why', 'agent', '--json']);
  expect([code, json.attempts.length]).toEqual([0, 7]);
  for (const { task_id, cause } of json.attempts) expect(cause).toBe(task_id);
  expect(json.runs).toMatchObject([
    {
      attempts: 8,
      failed: 7,
      causes: { right_place: { main: 1, applies: 2 }, no_change: { main: 1, applies: 3 } },
      habits: {
        median_steps: { all: 2 },
        ran_tests: { attempts: 2, of: 7 },
        false_claims: { attempts: 1, of: 7 },
        tools: [
          { kind: 'shell', calls: 11, attempts: 6 },
          { kind: 'read', names: ['read_file'], calls: 5 },
        ],
      },
    },
  ]);
  expect((await app.cli(['why', 'agent', '--claims'])).stdout).toMatch(
    /\nagent +right_place#0 .*All tests pass\.\n$/,
  );
});

it('opens the attempts behind a count, at the step that shows it', async () => {
  const { attempts } = await api().why.get({ runIds: ['agent'], group: { by: 'false_claim' } });
  const { attempt, rows } = played.of.right_place!;
  const lastReply = rows.findLast(({ type }) => type === 'reply');
  expect(attempts.rows).toMatchObject([
    { attempt_id: attempt.id, falseClaim: { step: { id: lastReply?.id } } },
  ]);
  const longest = await api().why.get({ runIds: ['agent'], group: { by: 'steps' } });
  expect(longest.attempts.rows.slice(0, 2).map(({ task_id }) => task_id)).toEqual(['hit_limit', 'looped']);
});

it('sets runs side by side on the tasks that both have finished', async () => {
  await app.cli(['run', played.run.dataset.name, '--solver', 'null', '--run-id', 'idle', '--indices', '1']);
  const { stdout } = await app.cli(['why', 'agent', 'idle']);
  expect(stdout).toMatch(/\nMade no change +0 +1\n/);
  expect(stdout).toMatch(/\nNever ran a test .* 0 \(unknown for 1\)\n/);
  expect(stdout).toMatch(/\nSteps, median +2 +-\n/);
  expect(stdout).toContain('the 1 task that every run has finished');
  const { runs } = await api().why.get({ runIds: ['agent', 'idle'], allTasks: true });
  expect(runs.map(({ failed }) => failed)).toEqual([7, 1]);
  await expect(api().why.get({ runIds: ['agent', 'absent'] })).rejects.toThrow('no run "absent"');
});

it('judges a Duo by the coder whose patch was chosen', async () => {
  const coders = byModel({ a: inTurn(bash(WRONG), DONE), b: inTurn(bash('bin/test'), DONE) });
  await using _ = await play(app, 'duo', { one: coders }, { flags: DUO });
  const { attempts } = await api().why.get({ runIds: ['duo'] });
  expect(attempts.rows).toMatchObject([
    { steps: 4, findings: [{ cause: 'never_tested' }, { cause: 'right_place' }] },
  ]);
});

it('reads a transcript again only when the rules have changed', async () => {
  const steps = async () => (await api().why.get({ runIds: ['agent'] })).runs[0]?.habits.median_steps.all;
  await steps();
  const diagnosis = {
    findings: [],
    undecided: [],
    steps: 99,
    tools: [],
    patch: null,
    ranTests: null,
    falseClaim: null,
  };
  await app.store.db.update(diagnoses).set({ diagnosis });
  expect(await steps()).toBe(99);
  await app.store.db.update(diagnoses).set({ rulesVersion: 0 });
  expect(await steps()).toBe(2);
});
