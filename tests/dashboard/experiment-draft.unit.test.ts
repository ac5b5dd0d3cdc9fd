import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  type Draft,
  draftOf,
  draftSchema,
  experimentRequest,
  namesOf,
  withCopyOf,
  withoutArm,
} from '@/components/experiments/draft';
import type { Form } from '@/components/launch/fields';

const traits = { inEffect: (form: Form) => form, usesModel: ({ solver }: Form) => solver !== 'golden' };

const DRAFT: Draft = {
  shared: { dataset: 'sums', samples: '2', 'max-steps': '9', 'max-cost': '0', 'stop-early': 'yes' },
  arms: [
    { key: 0, form: { solver: 'golden', model: 'left over' }, uploads: { files: { id: 'f', name: 'f' } } },
    { key: 4, form: { solver: 'agent', model: 'maker/large', samples: '' }, uploads: {} },
  ],
  baseline: 4,
};

test('shared fields reach every arm that they apply to, and the cap belongs to none', () => {
  expect(experimentRequest(DRAFT, traits)).toEqual({
    dataset: 'sums',
    baseline: 'large',
    maxCost: 0,
    stopEarly: true,
    arms: [
      { name: 'golden', config: { solver: { name: 'golden' }, samples: 2 } },
      {
        name: 'large',
        config: {
          solver: { name: 'agent' },
          samples: 2,
          max_steps: 9,
          roles: { executor: { model: 'maker/large' } },
        },
      },
    ],
  });
});

test('a copy gets a name of its own, and removing the baseline leaves another', () => {
  const request = experimentRequest(withoutArm(withCopyOf(DRAFT, DRAFT.arms[1]!), 4), traits);
  expect([request.baseline, request.arms.map(({ name }) => name)]).toEqual(['golden', ['golden', 'large']]);
});

test('suggested names never repeat another arm’s', () => {
  const models = fc.array(fc.constantFrom('a', 'a-2', 'x/a', '', '通', 'agent'));
  fc.assert(
    fc.property(models, (given) => {
      const names = ['a-3', ...namesOf([...given.map((model) => ({ model })), { name: 'a' }], ['a-3'])];
      expect(new Set(names).size).toBe(given.length + 2);
    }),
    { seed: 1 },
  );
});

test('running again keeps a limit in which the arms differed, and the draft can be stored', () => {
  const form = { dataset: 'sums', solver: 'agent', model: 'm', samples: '3', 'max-cost': '7' };
  const arms = [
    { name: 'brief', form: { ...form, 'max-steps': '5' } },
    { name: 'long', form },
  ];
  const draft = draftSchema.parse(
    JSON.parse(JSON.stringify(draftOf(arms, 'long', { 'max-cost': undefined }))),
  );
  const request = experimentRequest(draft, traits);
  expect(draft.shared).toEqual({ dataset: 'sums', samples: '3' });
  expect([request.baseline, request.maxCost]).toEqual(['long', undefined]);
  expect(request.arms.map(({ config }) => [config.samples, config.max_steps])).toEqual([
    [3, 5],
    [3, undefined],
  ]);
});
