import { cpus, loadavg, totalmem } from 'node:os';
import { table } from '@/server/cli/format';
import type { DockerEngine } from '@/server/sandbox/docker/engine';

const load = (): string => (loadavg()[0] ?? 0).toFixed(2);
const loadAtStart = load();

export interface Report {
  title: string;
  /** The first row is the heading. */
  rows: (string | number)[][];
  /** By description, whether it was met. */
  targets: Record<string, boolean>;
}

/** Prints the figures with the machine that they hold for. A missed target makes the process exit 1. */
export function printReport(engine: DockerEngine | null, { title, rows, targets }: Report): void {
  const hardware = `${cpus().length} x ${cpus()[0]?.model}, ${(totalmem() / 2 ** 30).toFixed(1)} GiB`;
  const software = `Node.js ${process.versions.node}${engine ? `, Docker ${engine.version}` : ''}`;
  const verdicts = Object.entries(targets).map(([target, met]) => [met ? 'met' : 'MISSED', target]);
  const machine = `${hardware}; ${software}; load ${loadAtStart} before, ${load()} after`;
  console.log([title, table(rows), table(verdicts), machine].join('\n\n'));
  if (Object.values(targets).includes(false)) process.exitCode = 1;
}
