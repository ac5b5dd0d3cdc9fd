import { execFileSync, spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { createElement } from 'react';
import { renderToStaticMarkup } from 'react-dom/server';
import Markdown from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { describe, expect, it } from 'vitest';
import { sha256 } from '@/server/domain/hash';
import type { AttemptFacts, RunFacts } from '@/server/domain/run-facts';
import { documentOf } from '@/server/reports/final/document';
import { buildReport } from '@/server/reports/final/model';
import { textFormats } from '@/server/reports/final/render';
import { renderPdf } from '@/server/reports/final/render/pdf';
import { tempFolder } from '../support/files';
import { canTest } from '../support/requirements';

const LITERAL = [
  '<script>alert(1)</script>',
  '=SUM(A1)',
  '\\input{secret}',
  'a|b\\|c',
  '[x](http://example.test)',
  '![i](y)*b*`c`_d_',
  'www.example.test',
  "%$#&^^5c~--''",
];
const AWKWARD = [
  'bell\u0007\u001b[31m\u202e\nend',
  '中文 Привет 😀 \u{10FFFD} \ud800',
  `long${'x'.repeat(5000)}tail`,
];
const HASH = sha256('');

function factsOf(id: string, ids: readonly string[], attempt: Partial<AttemptFacts>): RunFacts {
  const created = '2026-01-01T00:00:00.000Z';
  const plain: AttemptFacts = {
    ...{ id: 1, sample: 0, status: 'finished', verdict: 'unresolved', reason: 'tests_failed', flags: [] },
    ...{ scores: null, cost: null, tokens: 0, image_id: null, turns: ['unresolved'], duo: null },
  };
  return {
    run: {
      id,
      kind: 'run',
      title: id,
      status: 'finished',
      labels: [],
      config: { hint: id },
      left_out: [],
      created_at: created,
      finished_at: created,
    },
    dataset: { name: ids[0] ?? '', format: 'bundle', content_hash: HASH },
    tasks: ids.map((task_id, i) => ({
      ...{ index: i + 1, task_id, task_hash: HASH, title: '', labels: {} },
      attempts: [{ ...plain, ...attempt }],
    })),
  };
}

function documentWith(ids: readonly string[], name: string, b: Partial<AttemptFacts> = {}) {
  const backing = {
    facts_sha256: HASH,
    evidence_manifest_sha256: HASH,
    evidence_files: 1,
    verdicts_derived: 1,
  };
  const facts = {
    a: factsOf(name, ids, {}),
    b: factsOf('b', ids, { verdict: 'resolved', turns: ['resolved'], ...b }),
  };
  const presentation = {
    title: name,
    name_a: name,
    name_b: 'b',
    author: name,
    date: name,
    notes: ids.join('\n\n'),
  };
  const given = { patchcourt: '1', presentation, backing: { a: backing, b: backing } };
  return documentOf(buildReport(facts, ids.length, given).report);
}

const RICH: Partial<AttemptFacts> = {
  ...{ cost: 0.25, tokens: 9, scores: { '<b>\\input': 1 }, turns: ['unresolved', 'resolved'] },
  duo: { chosen: 'coder_a', selection: 'adjudicated', coder_a: 'resolved', coder_b: 'unresolved' },
};
const NAME = '<script>|\\input{secret}|=SUM(A1)';
const hostile = documentWith([...LITERAL, ...AWKWARD], NAME, RICH);

const fromMarkdown = (text = '') =>
  renderToStaticMarkup(createElement(Markdown, { remarkPlugins: [remarkGfm], skipHtml: true }, text));
const tagsOf = (html = '') => new Set([...html.matchAll(/<([a-z][a-z\d]*)/g)].map(([, tag]) => tag));
const ENTITIES: Record<string, string> = { lt: '<', gt: '>', amp: '&', quot: '"', '#x27': "'" };
const cellsOf = (html = '') =>
  [...html.matchAll(/<(?:td|h1)[^>]*>(.*?)<\//g)].map(([, text = '']) =>
    text.replace(
      /&(#?\w+);/g,
      (_all, name: string) => ENTITIES[name] ?? String.fromCharCode(Number(name.slice(1))),
    ),
  );
const has = (program: string) => !spawnSync(program, ['-v']).error;
const canReadPdf = canTest('the PDF', has('pdftotext'), 'install poppler-utils');
const textOfPdf = (input: Buffer | undefined, file = '-', cwd?: string) =>
  execFileSync('pdftotext', ['-raw', file, '-'], { input, cwd, encoding: 'utf8' }).replace(/\s/g, '');

describe('names stay text', () => {
  const formats = textFormats(hostile);
  const benign = textFormats(documentWith(['one', 'two'], 'a', RICH));

  it.each([
    ['report.html', (text?: string) => text],
    ['report.md', fromMarkdown],
  ])('in %s', (file, asHtml) => {
    const html = asHtml(formats[file]);
    expect(tagsOf(html)).toEqual(tagsOf(asHtml(benign[file])));
    expect(cellsOf(html)).toEqual(expect.arrayContaining([NAME, ...LITERAL, 'bell␇␛[31m\uFFFD␊end']));
    expect(cellsOf(html)).toContainEqual(expect.stringMatching(/^longx{1,80}…x{1,80}tail$/));
  });

  it('in Markdown and TeX, whatever they hold', () => {
    const commandsOf = (tex = '') => tex.match(/\\(?:[a-zA-Z]+|.)/g) ?? [];
    const escapes = /^\\(text(backslash|ascii\w+|less|greater|bar|quote\w+)|br|[#$%&_{}])$/;
    const known = new Set(commandsOf(benign['report.tex']));
    const ids = fc.string({ minLength: 1, maxLength: 40 }).filter((id) => id.trim() === id);
    const property = fc.property(ids, (id) => {
      const own = textFormats(documentWith([id], id.replace(/^b$/, 'a')));
      expect(cellsOf(fromMarkdown(own['report.md']))).toContain(id);
      expect(commandsOf(own['report.tex']).filter((name) => !known.has(name) && !escapes.test(name))).toEqual(
        [],
      );
    });
    fc.assert(property, { seed: 6, numRuns: 40, examples: LITERAL.map((id) => [id]) });
  });

  it.runIf(canReadPdf)('in the PDF, also in Chinese, where a missing glyph shows its number', async () => {
    const text = textOfPdf(await renderPdf(hostile));
    for (const name of [NAME, ...LITERAL, '中文Привет', '[U+10FFFD]', 'xtail']) expect(text).toContain(name);
  });

  it.runIf(canReadPdf && has('pdflatex'))('in compiled TeX', async () => {
    await using folder = tempFolder({ ...formats, 'secret.tex': 'LEAKED' });
    execFileSync('pdflatex', ['-halt-on-error', '-interaction=batchmode', 'report.tex'], {
      cwd: folder.path,
      stdio: 'pipe',
    });
    const text = textOfPdf(undefined, 'report.pdf', folder.path);
    for (const name of [NAME, ...LITERAL.slice(0, 5), '[U+4E2D]']) expect(text).toContain(name);
    expect(text).not.toContain('LEAKED');
  });
});

it('has sections on scores, cost, turns and Duo only where they have data', () => {
  const headings = (b: Partial<AttemptFacts>) =>
    documentWith(['one'], 'a', b).blocks.flatMap((block) => (block.kind === 'heading' ? block.text : []));
  const plain = headings({});
  expect(headings(RICH).filter((text) => !plain.includes(text))).toEqual(['Scores', 'Cost', 'Turns', 'Duo']);
});
