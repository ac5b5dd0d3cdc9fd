import path from 'node:path';
import { benchmarkFor } from '@/server/benchmarks';
import type { Dataset } from '@/server/db/datasets';
import { PatchcourtError } from '@/server/domain/errors';
import { redact } from '@/server/domain/redact';
import { mergeLayers } from '@/server/domain/settings';
import { plural } from '@/server/domain/words';
import { readInputFiles } from '@/server/files/input-files';
import { readMcpConfig } from '@/server/files/mcp-config';
import { removeImagesBeforeExit } from '@/server/images/pulled-images';
import { prepareOutputFolder } from '@/server/reports/output-folder';
import { launchRun } from '@/server/runs/launch';
import { planRun, type RunPlan } from '@/server/runs/plan';
import { preflight as checkAhead, type PreflightCheck } from '@/server/runs/preflight';
import { followRun, placeRun } from './follow-run';
import { table } from './format';
import { leftOutLines, runOutcome } from './run-outcome';
import { type Outcome, type Session, withJson } from './session';

export interface Slice {
  /** From 1, as `--indices` counts. */
  startIndex: number;
  limit: number;
}

/** The layer of configuration that selects a slice. The last slice of a dataset may be short. */
function sliceSettings({ startIndex, limit }: Slice, { name, taskCount }: Dataset) {
  if (startIndex > taskCount) {
    const message = `--start-index ${startIndex} is past the end: "${name}" has ${plural(taskCount, 'task')}.`;
    throw new PatchcourtError('bad_indices', message);
  }
  const last = Math.min(startIndex + limit - 1, taskCount);
  return { selection: { indices: last > startIndex ? `${startIndex}-${last}` : String(startIndex) } };
}

/** Prints the checks, and refuses the run if one of them failed. */
export function passPreflight(session: Session, found: PreflightCheck[]): PreflightCheck[] {
  const checks = redact(found, process.env);
  const label = ({ status }: PreflightCheck) => (status === 'failed' ? 'FAILED' : status);
  session.progress(table(checks.map((check) => [label(check), check.name, check.detail])));
  const failed = checks.filter(({ status }) => status === 'failed');
  if (failed.length === 0) return checks;
  const causes = session.json ? failed.map(({ name, detail }) => ` ${name}: ${detail}`).join('') : '';
  const names = failed.map(({ name }) => name.toLowerCase()).join(', ');
  throw new PatchcourtError(
    'preflight_failed',
    `The preflight failed (${names}), so nothing was started.${causes}`,
  );
}

export interface StartOptions {
  predictions?: string;
  files?: string;
  mcpConfig?: string;
  runId?: string;
  concurrency?: number;
  maxCost?: number;
  output?: string;
  detach?: boolean;
  dryRun?: boolean;
  preflight?: boolean;
  removeImages?: boolean;
  slice?: Slice;
}

function dryRunOutcome(plan: RunPlan, { maxCost, preflight }: StartOptions): Outcome {
  const { dataset, taskCount, attemptCount, leftOut, config } = plan;
  const summary = [
    ...leftOutLines(leftOut),
    `Would run ${plural(attemptCount, 'attempt')} on "${dataset.name}".`,
  ].join('\n');
  return {
    json: {
      dry_run: true,
      dataset: dataset.name,
      task_count: taskCount,
      attempt_count: attemptCount,
      left_out: leftOut,
      config,
      max_cost: maxCost ?? null,
    },
    text: preflight ? summary : `${JSON.stringify(config, null, 2)}\n${summary}`,
  };
}

/** Merges layers of configuration, of which later ones win, and reads the files that the options name. */
export async function requestFrom(
  dataset: Dataset,
  layers: Record<string, unknown>[],
  options: StartOptions,
) {
  const { maxCost, slice } = options;
  const predictions = options.predictions === undefined ? undefined : { path: options.predictions };
  const config = mergeLayers(...layers, slice ? sliceSettings(slice, dataset) : {});
  if (options.mcpConfig !== undefined)
    config.mcp_servers = await readMcpConfig(options.mcpConfig, process.env);
  const files = options.files === undefined ? undefined : await readInputFiles(options.files);
  return { dataset: dataset.id, config, predictions, files, maxCost };
}

/** Launches a run from layers of configuration, and sees it to its end. */
export async function startRun(
  session: Session,
  dataset: Dataset,
  layers: Record<string, unknown>[],
  options: StartOptions,
): Promise<Outcome> {
  const db = await session.db();
  const { runId, concurrency, removeImages } = options;
  const request = await requestFrom(dataset, layers, options);
  const preflight = options.preflight
    ? passPreflight(session, await checkAhead(db, await planRun(db, request), { decisive: true }))
    : undefined;
  // Planning a large run takes time, so it is done twice only where that can tell something.
  const cautions = benchmarkFor(dataset.format).runs?.cautions && (await planRun(db, request)).cautions;
  for (const caution of preflight ? [] : (cautions ?? [])) session.progress(`Warning: ${caution}`);
  const withChecks = (outcome: Outcome) => withJson(outcome, { preflight, cautions });
  if (options.dryRun) return withChecks(dryRunOutcome(await planRun(db, request), options));

  const output = options.output && path.resolve(options.output);
  if (output) await prepareOutputFolder(output);
  const placement = await placeRun(session);
  const launched = await launchRun(db, { ...request, runId, concurrency, removeImages, placement });
  const held = launched.leftOut.filter(({ reason }) => reason === 'held');
  for (const line of leftOutLines(held)) session.progress(line);
  const run = await followRun(session, launched, options);
  if (removeImages && !options.detach) await removeImagesBeforeExit(db);
  return withChecks(await runOutcome(session, run, { ...options, output }));
}
