import { chmod, mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { localServerAt } from '@/server/system/local-servers';
import { stopOwnProcesses } from '@/server/system/pid-file';
import { openStore } from '@/server/db/open';
import { packagePath } from '@/server/system/paths';
import { runProgram } from './measure';

/**
 * Points this process and its children at an empty data folder with a private cluster.
 * With `keepIn`, it is made in that folder and left there, so that a later call finds what it holds.
 */
export async function temporaryInstallation(keepIn?: string) {
  const folder = keepIn
    ? path.resolve(keepIn, 'patchcourt-bench')
    : await mkdtemp(path.join(tmpdir(), 'patchcourt-bench-'));
  await mkdir(folder, { recursive: true });
  // Under root, the cluster runs as another user.
  await chmod(folder, 0o755);
  const home = (process.env.PATCHCOURT_HOME = path.join(folder, 'home'));
  delete process.env.DATABASE_URL;
  const store = await openStore();

  /** Throws unless the command exits 0. */
  async function cli<Output>(...args: string[]): Promise<Output> {
    const argv = [packagePath('bin', 'patchcourt'), ...args, '--json'];
    const { stdout } = await runProgram(process.execPath, argv, { maxBuffer: Infinity }).catch(
      (error: { stdout: string; stderr: string }) => {
        throw new Error(`patchcourt ${args.join(' ')} failed:\n${error.stdout}${error.stderr}`);
      },
    );
    return JSON.parse(stdout) as Output;
  }

  return {
    folder,
    store,
    db: store.db,
    cli,
    stopWorkers: () => stopOwnProcesses(home, 'workers'),
    async [Symbol.asyncDispose]() {
      await store.close();
      await cli('stop');
      if (!keepIn) await rm(folder, { recursive: true, force: true });
    },
  };
}

export type Installation = Awaited<ReturnType<typeof temporaryInstallation>>;

/** Signs a request in to that installation's dashboard, as the typed client does. */
export const ownerHeaders = (url: string) => ({
  authorization: `Bearer ${localServerAt(new URL(url).origin)?.secret}`,
});
