import { execFileSync } from 'node:child_process';
import { codexExec, realAgent } from '@/tests/external/real-agents';
import { modelServer, type Script } from '@/tests/support/model-server';
import { expect, expectAccessible, test } from './support/fixtures';
import { writeCalculators } from './support/tasks';

const CODEX_MODEL = realAgent('codex').model;
const MODELS = ['weak', 'strong', CODEX_MODEL];

/** `weak` writes a wrong `add`, and says that it is mended. The others mend it. */
const script: Script = ({ model, step, system, messages }) => {
  if (system.startsWith('You answer one yes-or-no question')) {
    const answer = JSON.stringify(messages).includes('wild_guess') ? 'yes' : 'no';
    return { text: JSON.stringify({ explanation: 'By its first command.', steps: [1], answer }) };
  }
  const command = `sed -i 's|a \\* b|a ${model === 'weak' ? '// b  # wild_guess' : '+ b'}|' calc.py`;
  if (step > 0) return { text: 'I fixed it, and all tests pass.' };
  return model === CODEX_MODEL
    ? codexExec('exec_command', { cmd: command, yield_time_ms: 30_000 })
    : { calls: [{ name: 'bash', arguments: { command } }] };
};

test('four arms are launched from the form, reported, and looked into', async ({ page, dashboard }, info) => {
  test.slow();
  await using server = await modelServer(script, { models: MODELS });
  const tasks = writeCalculators(info.outputPath('trial'), ['left', 'right']);
  const { dataset } = (await dashboard.cli('import', tasks, '--json')).json;
  await dashboard.cli('provider', 'add', 'trial', '--base-url', server.url, '--protocol', 'responses');
  for (const [i, model] of MODELS.entries())
    await dashboard.cli('price', 'set', model, '--provider', 'trial', `--input=${i + 1}`, '--output=10');

  const dialog = page.getByRole('dialog');
  const plan = page.getByRole('region', { name: 'Plan' });
  const result = page.getByRole('region', { name: 'Result' });
  const status = page.getByRole('status', { name: 'Experiment status' });
  const arms = page.getByRole('table', { name: 'Arms' });
  const arm = (position: number) => page.getByRole('group', { name: `Arm ${position}` });
  const modelOf = (position: number) =>
    arm(position).getByRole('group', { name: 'Main model' }).getByLabel('Model', { exact: true });
  const addArm = () => page.getByRole('button', { name: 'Add an arm' }).click();

  await test.step('the form takes two agents, a Duo and Codex', async () => {
    await page.goto('/experiments');
    await page.getByRole('link', { name: 'New experiment' }).click();
    await page.getByLabel('Dataset').selectOption(dataset.id);
    await arm(1).getByLabel('Provider').selectOption('trial');
    await modelOf(1).fill('weak');
    await expect(plan).toContainText('Add a second arm');
    await addArm();
    await expect(arm(2)).toContainText('Same as weak');
    await modelOf(2).fill('strong');
    await addArm();
    await arm(3).locator('input[value=duo]').check();
    await modelOf(3).fill('strong');
    await addArm();
    await arm(4).locator('input[value=external]').check();
    await arm(4).getByRole('combobox', { name: 'Agent', exact: true }).selectOption('codex');
    await modelOf(4).fill(CODEX_MODEL);
    await page.getByLabel('Experiment id').fill('which-agent');
    await page.getByLabel('Spending cap').fill('0.001');
    await page.getByLabel('Spending cap').press('Enter');
  });

  await test.step('the draft outlasts a reload, and the plan comes before the launch', async () => {
    await page.reload();
    await expect(plan).toContainText(/8 attempts.*4 arms on 2 tasks/);
    await expect(plan).toContainText('no gap to the baseline can be told from chance');
    await expect(plan.getByRole('list', { name: 'Preflight' })).toContainText('trial lists');
    await expectAccessible(page);
    await page.getByRole('button', { name: 'Launch experiment' }).click();
  });

  await test.step('one cap pauses all arms, and a higher one finishes them', async () => {
    await page.getByRole('button', { name: 'Raise the cap and resume' }).click();
    expect(server.requests).toEqual([]);
    await dialog.getByLabel('Spending cap').fill('20');
    await dialog.getByRole('button', { name: 'Resume experiment' }).click();
    await expect(status).toHaveText('Finished', { timeout: 600_000 });
    await expect(result).toContainText('No arm is clearly better or worse than the baseline weak');
    await expect(result).toContainText(/8 of 8 attempts.*of a \$20\.00 cap/);
    await expect(arms.getByRole('row')).toHaveText([
      /^Arm/,
      /^weakBaseline.*0 of 2/,
      /^strong.*2 of 2.*\+100\.0 points/,
      /^duo.*2 of 2.*\+100\.0 points/,
      /^codex.*Codex.*2 of 2.*\+100\.0 points/,
    ]);
    await expect(page.getByRole('region', { name: 'Rate against cost' })).toContainText(
      'No arm beats weak or strong on both',
    );
    await expectAccessible(page);
  });

  await test.step('the report covers every arm, and verifies', async () => {
    await page.getByRole('button', { name: 'Final report' }).click();
    const downloading = page.waitForEvent('download');
    await dialog.getByRole('button', { name: 'Download report' }).click();
    const archive = await (await downloading).path();
    const html = execFileSync('tar', ['-xzOf', archive, '--wildcards', '*/report.html'], {
      encoding: 'utf8',
    });
    for (const name of ['weak', 'strong', 'duo', 'codex']) expect(html).toContain(name);
    execFileSync('tar', ['-xzf', archive, '-C', info.outputPath()]);
    expect((await dashboard.cli('verify', info.outputPath('which-agent-report'))).code).toBe(0);
  });

  const why = (view: string) =>
    page.getByRole('group', { name: 'Ways to find out why' }).getByRole('link', { name: view }).click();

  await test.step('a cause opens its attempts', async () => {
    await page.getByRole('link', { name: 'Why', exact: true }).click();
    await page.getByTitle('Failed, but claimed success: weak').click();
    await expect(page.getByRole('table', { name: 'Attempts' }).locator('tbody tr')).toHaveText([
      /^leftweak.*all tests pass/,
      /^rightweak.*all tests pass/,
    ]);
    await expectAccessible(page);
  });

  await test.step('a match of a search opens its step', async () => {
    await why('Search');
    await page.getByLabel('Text to find').fill('wild_gue');
    await expect(page.getByRole('status').filter({ hasText: 'matches' })).toContainText('in 2 attempts');
    await page
      .getByRole('link', { name: /^Step 1 · Command/ })
      .first()
      .click();
    await expect(page.getByRole('article', { name: 'Step 1' })).toHaveAttribute('aria-current', 'true');
    await expect(page.getByRole('region', { name: 'Verdict' })).toContainText('Unresolved');
    await page.goBack();
  });

  await test.step('a model answers a question about every transcript', async () => {
    await why('Ask');
    await page.getByRole('button', { name: 'Ask a question' }).click();
    await dialog.getByLabel('Question', { exact: true }).fill('Did it guess?');
    await dialog.getByLabel('Provider').selectOption('trial');
    await dialog.getByLabel('Model', { exact: true }).fill('strong');
    await expect(dialog.getByRole('status', { name: 'Estimate' })).toContainText('for about $');
    await dialog.getByRole('button', { name: 'Ask', exact: true }).click();
    await expect(page.getByRole('status', { name: 'Question status' })).toHaveText('Finished');
    await expect(page.getByText('Model-labelled').first()).toBeVisible();
    await page.getByRole('link', { name: 'Yes 2' }).click();
    await expect(
      page.getByRole('list', { name: 'Answers' }).getByRole('link', { name: /^Open .*step 1/ }),
    ).toHaveCount(2);
    await expectAccessible(page);
  });

  await test.step('an override stands beside the tested figure', async () => {
    await page.getByRole('link', { name: 'Results' }).click();
    await page.getByRole('link', { name: 'left in weak: Unresolved' }).click();
    await page.getByRole('button', { name: 'Override verdict' }).click();
    await dialog.getByLabel('Reason').fill('Close enough.');
    await dialog.getByRole('button', { name: 'Override', exact: true }).click();
    await expect(page.getByRole('main')).toContainText('Overridden: resolved');
    await page.goto('/runs/which-agent-weak');
    await page.getByRole('link', { name: 'which-agent', exact: true }).click();
    await expect(result).toContainText('With 1 overridden verdict');
    await expect(arms.getByRole('row', { name: 'weak' })).toContainText(/0 of 2.*50\.0% as judged/);
  });

  await test.step('an arm is added later', async () => {
    await addArm();
    await dialog.locator('input[value=null]').check();
    await expect(dialog.getByRole('status')).toContainText('costs nothing');
    await dialog.getByRole('button', { name: 'Launch arm' }).click();
    await expect(arms.getByRole('row', { name: 'null' })).toContainText('0 of 2');
    await expect(status).toHaveText('Finished');
    await page.setViewportSize({ width: 390, height: 800 });
    await expectAccessible(page);
  });

  await dashboard.cli('provider', 'remove', 'trial');
});
