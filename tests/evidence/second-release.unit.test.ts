import { afterAll, describe, expect, it } from 'vitest';
import { describeProblem } from '@/server/domain/errors';
import { verifyFolder } from '@/server/reports/verify';
import { secondRelease, tamperable } from './support';

const old = secondRelease();
afterAll(() => old[Symbol.asyncDispose]());

const problemsOf = async (root: string) =>
  (await verifyFolder(root)).problems.map(describeProblem).join('\n');

describe('a final report of 0.2.0', () => {
  it.each(['agent-duo', 'before-after'])('verifies, with the figures that it had: %s', async (name) => {
    expect(await verifyFolder(`${old.path}/reports/${name}`)).toMatchObject({
      problems: [],
      notices: [{ message: expect.stringContaining('an earlier Patchcourt worded the pages') }],
    });
  });

  it('is refused with a figure changed in its data or on a page', async () => {
    const [data, page] = [
      tamperable(`${old.path}/reports/agent-duo`),
      tamperable(`${old.path}/reports/before-after`),
    ];
    data.forgeJson('report.json', ({ comparison }) => (comparison.interval[0] = 0.1));
    expect(await problemsOf(data.root)).toMatch(/comparison.interval.0/);
    page.forge('report.md', (text) => text.replace('25.0%', '75.0%'));
    expect(await problemsOf(page.root)).toMatch(/rate of A/);
  });
});
