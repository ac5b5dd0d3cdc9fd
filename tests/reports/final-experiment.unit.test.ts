import { describe, expect, it } from 'vitest';
import { describeProblem } from '@/server/domain/errors';
import { datasetHash, sha256 } from '@/server/domain/hash';
import type { RunFacts } from '@/server/domain/run-facts';
import { documentOfExperiment } from '@/server/reports/final/document';
import {
  buildExperimentReport,
  EXPERIMENT_REPORT_SCHEMA,
  type Given,
} from '@/server/reports/final/experiment-model';
import { textFormats } from '@/server/reports/final/render';
import { EDITION } from '@/server/reports/final/verify';
import { HashedFolderWriter } from '@/server/reports/hashed-folder';
import { verifyFolder } from '@/server/reports/verify';
import { factsOf } from '../comparison/facts';
import { tamperable } from '../evidence/support';
import { tempFolder } from '../support/files';

const TASKS = 60;
const HASHES = Array.from({ length: TASKS }, (_unused, i) => sha256(String(i)));
const DECIDED = { by: 'Evals', at: '2026-02-03T00:00:00.000Z' };

/** It resolves the first `tenths` of every ten tasks, and got as far as `done`. */
function armOf(name: string, tenths: number, cost: number | null, config: object, done = TASKS) {
  const outcomes = HASHES.map((_hash, i) => (i >= done ? '.' : i % 10 < tenths ? '+' : '-'));
  const facts = factsOf(name, outcomes, {
    attempt: (i) => (i < done ? { cost, tokens: 1000 } : {}),
    run: { config: { max_turns: 1, ...config }, labels: done < TASKS ? ['stopped_early'] : [] },
  });
  facts.dataset.content_hash = datasetHash('bundle', HASHES);
  const stopped = done < TASKS ? { reason: 'beaten' as const, by: 'large', tasks: done } : null;
  return { name, facts, stopped };
}

const modelAt = (model: string, server: string) => ({
  model,
  base_url: `http://${server}.internal/v1`,
  provider: server,
});
const single = (model: string, server = 'gpu-one') => ({
  solver: { name: 'agent' },
  roles: { executor: modelAt(model, server) },
});

function fourArms() {
  const coder = { ...modelAt('medium-1', 'gpu-one'), context_window: 8000, price: { input: 1, output: 2 } };
  const arms = [
    armOf('medium', 4, 0.2, single('medium-1')),
    armOf('large', 9, 0.9, single('large-1', 'gpu-two')),
    armOf('duo', 4, 0.5, {
      solver: { name: 'duo' },
      roles: { executor: modelAt('medium-1', 'gpu-one'), coder_a: coder },
    }),
    armOf('通义 tiny', 1, 0.05, single('tiny-1'), 30),
  ];
  arms[0]!.facts.tasks[4]!.attempts[0]!.override = {
    verdict: 'resolved',
    reason: 'The test wants one wording.',
    ...DECIDED,
  };
  arms[1]!.facts.tasks[9]!.excluded = { reason: 'It needs a network.', ...DECIDED };
  return arms;
}

function reportOn(arms: ReturnType<typeof armOf>[], notes = '') {
  const given: Given = {
    schema: EXPERIMENT_REPORT_SCHEMA,
    patchcourt: '1',
    presentation: { title: 'Which model', author: '', date: 'May', notes },
    experiment: {
      id: 'which',
      baseline: arms[0]!.name,
      stop_early: arms.some(({ stopped }) => stopped),
      task_order: arms[0]!.facts.tasks.map(({ task_id }) => task_id),
      arms: arms.map(({ name, stopped, facts }) => ({
        ...{ name, stopped, late: false, seconds: { 0: 30, 100: 400 } },
        backing: {
          facts_sha256: sha256(JSON.stringify(facts)),
          evidence_manifest_sha256: sha256(''),
          evidence_files: 1,
          verdicts_derived: 1,
        },
      })),
    },
  };
  const report = buildExperimentReport(arms.map(({ facts }) => facts) as [RunFacts], TASKS, given);
  const document = documentOfExperiment(report);
  return { report, document, pages: textFormats(document) };
}

describe('the report of an experiment', () => {
  const markdown = reportOn(
    fourArms(),
    'We changed:\r\n- the prompt,\r\n  a little\r\n  - twice\r\n2. the model',
  ).pages['report.md']!;

  it('opens with the result, its overrides, exclusions and early stops, and each arm’s rate and cost', () => {
    const [opening, rates] = markdown.split('\n## ');
    expect(opening).toContain('large is the best of the 4 arms');
    expect(opening).toMatch(/1 overridden verdict and 1 excluded task.*medium 42\.4% \(40\.0%\)/);
    expect(opening).toContain('通义 tiny: Stopped after 30 tasks, when large was shown to be better.');
    expect(rates).toMatch(/A: medium \(baseline\) \| 24 of 60 \| 40\.0% .* \\\$12\.00 \| \\\$0\.2000/);
    expect(rates).toMatch(/D: 通义 tiny \| 3 of 30 \| 10\.0% .* \\\$1\.50/);
  });

  it('compares each arm with the baseline, and names those that nobody beats on rate and cost', () => {
    expect(markdown).toMatch(/B: large \| 60 \| 30 \| 0 \| \\\+50\.0 .* better/);
    expect(markdown).toContain('on both rate and cost: 通义 tiny, medium, large.');
    expect(markdown).toContain('medium resolved 9 tasks that 通义 tiny did not');
  });

  it('gives the reason for each decision of a person', () => {
    expect(markdown).toContain(
      'task-5, sample 0 of medium, was overridden from unresolved to resolved, by Evals on 2026-02-03: The test wants one wording.',
    );
    expect(markdown).toContain('task-10 was excluded, by Evals on 2026-02-03: It needs a network.');
  });

  it('names settings in words, without the servers’ addresses', () => {
    expect(
      markdown.split('## Differences in configuration')[1]?.split('\n## ')[0]?.trim().split('\n').slice(2),
    ).toEqual([
      '| Solver | agent | agent | duo | agent |',
      '| Model | medium-1 | large-1 | medium-1 | tiny-1 |',
      '| Model server | server 1 | server 2 | server 1 | server 1 |',
      '| First coder: model | – | – | medium-1 | – |',
    ]);
    expect(markdown).not.toContain('gpu-');
  });

  it('is drawn as its edition always was', () => {
    const hash = sha256(JSON.stringify(reportOn(fourArms()).pages)).slice(0, 12);
    const advice =
      'Reports have changed. If this edition has been released, raise EDITION. Then update this hash.';
    expect([EDITION, hash], advice).toEqual([3, '5cdd17738f0e']);
  });

  it('keeps the lists in its notes', () => {
    expect(markdown).toContain('We changed:\n\n- the prompt, a little\n\n   - twice\n\n2. the model');
  });

  it('has every one of many arms in tables that fit, and does not take an unknown cost for none', () => {
    const arms = Array.from({ length: 12 }, (_unused, i) =>
      armOf(`arm-${i}`, i % 10, i > 0 ? 0.1 * i : null, single(`m${i}`)),
    );
    const { document, pages } = reportOn(arms);
    const tables = document.blocks.filter((block) => block.kind === 'table');
    expect(tables.flatMap(({ columns }) => columns).filter(({ share }) => share <= 0)).toEqual([]);
    expect(pages['report.md']).toMatch(/A: arm-0 \| 0\.0% \| unknown \| cost unknown[^]*m11[^]*L is arm-11/);
  });
});

describe('verify', () => {
  async function problemsAfter(change: (copy: ReturnType<typeof tamperable>) => unknown) {
    await using folder = tempFolder();
    const arms = fourArms();
    const { report, pages } = reportOn(arms);
    const out = new HashedFolderWriter(`${folder.path}/report`);
    for (const [file, text] of Object.entries({ ...pages, 'report.pdf': '' })) await out.write(file, text);
    for (const [i, { facts }] of arms.entries())
      await out.write(`facts-${i + 1}.json`, JSON.stringify(facts));
    await out.writeJson('report.json', report);
    await out.writeJson('dataset.json', { format: 'bundle', task_hashes: HASHES });
    await out.seal(EXPERIMENT_REPORT_SCHEMA, { edition: EDITION });
    const copy = tamperable(`${folder.path}/report`);
    change(copy);
    const { problems, notices = [] } = await verifyFolder(copy.root);
    return [...problems, ...notices].map(describeProblem).join('\n');
  }

  it('accepts it as written', async () => {
    expect(await problemsAfter(() => undefined)).toBe('');
  });

  it.each<[string, (report: any) => unknown, RegExp]>([
    ['another winner', ({ result }) => (result.winner = 'duo'), /result.winner/],
    ['a lower cost', ({ result }) => (result.arms[1].cost = 1), /result.arms.1.cost/],
    ['no word of the overrides', ({ result }) => delete result.adjusted, /result.adjusted/],
    [
      'no word of the early stop',
      ({ experiment }) => (experiment.arms[3].stopped = null),
      /does not say that 通义 tiny stopped early/,
    ],
    ['fixed-sample intervals', ({ experiment }) => (experiment.stop_early = false), /stopped early/],
    ['an arm taken out', ({ experiment }) => experiment.arms.pop(), /result.arms.3/],
    ['a task taken out of the order', ({ experiment }) => experiment.task_order.pop(), /has an order/],
    ['an unknown baseline', ({ experiment }) => (experiment.baseline = 'x'), /baseline that is no arm/],
  ])('refuses it with %s', async (_what, change, complaint) => {
    expect(await problemsAfter((copy) => copy.forgeJson('report.json', change))).toMatch(complaint);
  });

  it('names a page that lost a caution, and a fact report that lost an override', async () => {
    expect(
      await problemsAfter((copy) =>
        copy.forge('report.html', (text) => text.replace(/.*Stopped early\..*\n/, '')),
      ),
    ).toMatch(/^report.html/);
    expect(
      await problemsAfter((copy) =>
        copy.forgeJson('facts-1.json', ({ tasks }) => delete tasks[4].attempts[0].override),
      ),
    ).toMatch(/^facts-1.json/);
  });
});
