import { expect, it } from 'vitest';
import { check, repository, RUN_CHECKS } from '../mining/support';
import { calculator, writeBundles } from '../support/bundles';
import { writeTree } from '../support/files';
import { installation } from '../support/installation';

it('never takes the wrong tasks for a word that is both stored and on disk', async () => {
  await using app = await installation({ engine: false });
  const place = (name: string, id: string) => {
    writeBundles(`${app.tmp}/${name}/tasks`, { [id]: calculator() });
    return `${app.tmp}/${name}`;
  };
  const list = (target: string, cwd: string) => app.cli(['tasks', target, '--json'], { cwd });
  await list('tasks', place('first', 'stored-task'));

  const other = place('second', 'disk-task');
  const { code, json } = await list('tasks', other);
  expect([code, json.error.code]).toEqual([2, 'ambiguous_target']);
  const [, onDisk, stored] = /Write (\S+) for those on disk, or (\S+) for/.exec(json.error.message)!;
  expect((await list(onDisk, other)).stdout).toContain('disk-task');
  expect((await list(stored, other)).stdout).toContain('stored-task');

  expect((await list('tasks', place('copy', 'stored-task'))).stdout).toContain('stored-task');
  const notes = writeTree(`${app.tmp}/notes`, { 'tasks/todo.md': 'Buy milk.' });
  expect((await list('tasks', notes)).stdout).toContain('stored-task');
  const broken = writeTree(`${app.tmp}/broken`, { 'tasks/one/bundle.json': '{' });
  expect((await list('tasks', broken)).json.error.code).toBe('ambiguous_target');
});

it('runs a mined dataset by its name, beside the repository of that name', async () => {
  await using app = await installation();
  const { commit } = repository(`${app.tmp}/ufo`);
  commit('Start', { 'add.sh': 'echo 1\n' });
  commit('Make the script print the sum of two and three', {
    'add.sh': 'echo 5\n',
    'tests/sum.sh': check('sum', '[ "$(sh add.sh)" = 5 ]'),
  });
  const mined = await app.cli(['mine', 'ufo', ...RUN_CHECKS, '--repeat', '1']);
  expect(mined.code, mined.stderr).toBe(0);
  const { json } = await app.cli(['run', 'ufo', '--solver', 'golden', '--json']);
  expect(json.run.counts.resolved).toBe(1);
});

it('refuses two values for a flag that takes one, and shows neither', async () => {
  await using app = await installation({ engine: false });
  const { code, json } = await app.cli([
    'run',
    'examples',
    '--setup',
    'first',
    '--setup',
    'second',
    '--json',
  ]);
  expect([code, json.error]).toEqual([
    2,
    { code: 'usage', message: '--setup is given twice, and takes one value.' },
  ]);
});
