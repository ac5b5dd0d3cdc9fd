import path from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, it } from 'vitest';
import { readExperimentFile } from '@/server/experiments/file';
import { expandMatrix } from '@/server/experiments/matrix';
import { seededOrder } from '@/server/experiments/plan';
import { tempFolder, writeTree } from '../support/files';

const folder = tempFolder();
afterAll(() => folder[Symbol.asyncDispose]());

const read = (text: string, name = 'experiment.yaml') =>
  readExperimentFile(path.join(writeTree(folder.path, { [name]: text }), name));

const layersOf = async (text: string) =>
  Object.fromEntries((await read(text)).arms.map(({ name, layer }) => [name, layer]));

it('reads JSON and YAML alike, with a BOM, CRLF and comments', async () => {
  const json = `\uFEFF{\r\n // Which?\r\n "id": "x", "dataset": "./tasks", "maxCost": "20", "defaults": {"samples": 2},\r\n "arms": {"null": {"solver": "null"}, "b": {"solver": "agent", "model": "m", "files": "skills"},}}`;
  const yaml = `\uFEFF# Which?\r\nid: x\r\ndataset: ./tasks\r\nmax_cost: 20\r\ndefaults: {samples: 2}\r\narms:\r\n  null: {solver: null}\r\n  b: {solver: agent, model: m, files: skills}\r\n`;
  const fromJson = await read(json, 'experiment.json');
  expect(await read(yaml)).toEqual(fromJson);
  expect(fromJson).toMatchObject({
    dataset: path.join(folder.path, 'tasks'),
    maxCost: 20,
    arms: [
      { name: 'null', layer: { solver: { name: 'null' }, samples: 2 } },
      { name: 'b', layer: { roles: { executor: { model: 'm' } } }, files: path.join(folder.path, 'skills') },
    ],
  });
});

it('gives an arm only the defaults that fit its solver and its model', async () => {
  const arms = await layersOf(`
dataset: examples
defaults:
  agent: codex
  roles: {executor: {model: m, price: {input: 1, output: 2}, temperature: 0}, coder_b: {model: b}}
arms:
  same:
  other: {model: n}
  duo: {solver: duo}
  golden: {solver: golden}`);
  const executor = { model: 'm', price: { input: 1, output: 2 }, temperature: 0 };
  const solver = { name: 'external', preset: 'codex' };
  expect(arms).toEqual({
    same: { solver, roles: { executor } },
    other: { solver, roles: { executor: { model: 'n', temperature: 0 } } },
    duo: { solver: { name: 'duo' }, roles: { executor, coder_b: { model: 'b' } } },
    golden: { solver: { name: 'golden' }, roles: {} },
  });
});

it('expands a matrix into arms, at the top and within an arm', async () => {
  const arms = await layersOf(`
dataset: examples
defaults: {solver: agent}
arms:
  warm: {model: m, matrix: {roles.executor.temperature: [0.5, 1]}}
matrix:
  solver: [agent, duo]
  roles: {executor: {model: [a, b]}}`);
  expect(Object.keys(arms)).toEqual([
    'warm-temperature-0.5',
    'warm-temperature-1',
    'agent-a',
    'agent-b',
    'duo-a',
    'duo-b',
  ]);
  expect(arms['warm-temperature-1']).toMatchObject({ roles: { executor: { model: 'm', temperature: 1 } } });
  expect(arms['duo-b']).toMatchObject({ solver: { name: 'duo' }, roles: { executor: { model: 'b' } } });
});

it.each([
  ['dataset: d\narms: {a: {sampels: 2}}', /experiment\.yaml: arm "a": Unrecognized key: "sampels"$/],
  ['dataset: d\narms: {a: {max_cost: 2}}', /arm "a": the arms share one cap/],
  ['dataset: d\narms: {a: {solver: duo, agent: codex}}', /arm "a": "agent" needs the solver external/],
  ['dataset: d\narms: {a: golden}', /arms: must give each arm's name/],
  ['dataset: d\nmatrix: {model: a}', /matrix\.model must be a list/],
  ['dataset: d\nmatrix: {seed: [1,2,3,4,5,6], samples: [1,2,3,4,5,6]}', /gives 36 arms/],
  ['dataset: d\narms:\n  a: {}\n  a: {}', /not valid YAML \(Map keys must be unique at line 4/],
  ['dataset: d', /neither "arms" nor a "matrix"/],
  ['arms: {a: {}}', /dataset/],
])('names the fault in %j', (text, message) => expect(read(text)).rejects.toThrow(message));

it('refuses JSON that has an arm twice', () =>
  expect(read('{"dataset": "d", "arms": {"a": {},\n"a": {}}}', 'twice.json')).rejects.toThrow(
    /twice\.json:2: the key "a" is there twice/,
  ));

it('gives every combination of a matrix once', () => {
  const list = fc.uniqueArray(fc.nat(9), { minLength: 1, maxLength: 3 });
  const property = fc.property(list, list, list, (a, b, c) => {
    const all = expandMatrix({ a, inner: { b, c } });
    const size = a.length * b.length * c.length;
    expect(new Set(all.map(({ name }) => name)).size).toBe(size);
    expect(new Set(all.map(({ layers }) => JSON.stringify(layers))).size).toBe(size);
  });
  fc.assert(property, { seed: 17 });
});

it('shuffles by the seed alone, whatever order the tasks come in', () => {
  const names = fc.uniqueArray(fc.string(), { minLength: 20, maxLength: 40 });
  const property = fc.property(names, fc.integer(), (given, seed) => {
    const order = seededOrder(given, seed);
    expect(order.toSorted()).toEqual(given.toSorted());
    expect(seededOrder(given.toReversed(), seed)).toEqual(order);
    expect(seededOrder(given, seed + 1)).not.toEqual(order);
  });
  fc.assert(property, { seed: 17, numRuns: 20 });
});
