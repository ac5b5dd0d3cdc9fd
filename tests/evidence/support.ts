import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { sha256 } from '@/server/domain/hash';
import { packagePath } from '@/server/system/paths';
import { tempFolder } from '../support/files';

function unpacked(name: string) {
  const folder = tempFolder();
  execFileSync('tar', ['-xzf', packagePath(`tests/evidence/fixtures/${name}.tar.gz`), '-C', folder.path]);
  return folder;
}

/**
 * What Patchcourt 0.1.0 wrote: `backup.tar.gz`, and folders in `evidence/` and `reports/`.
 * The runs are a scripted agent and Duo, cheats that it wrongly resolved, function and terminal tasks, and imported logs.
 */
export const firstRelease = () => unpacked('first-release');

/** The `reports/` that 0.2.0 wrote from that evidence. */
export const secondRelease = () => unpacked('second-release');

export const FIRST_RUNS = [
  'after',
  'agent',
  'before',
  'cheats',
  'duo',
  'functions',
  'golden',
  'rows',
  'scripts',
  'terminal',
];

/** A copy of an evidence folder to tamper with. */
export function tamperable(folder: string) {
  const root = mkdtempSync(`${folder}-copy-`);
  cpSync(folder, root, { recursive: true });
  const edit = (name: string, change: (text: string) => string) => {
    const before = readFileSync(path.join(root, name), 'latin1');
    if (change(before) === before) throw new Error(`The edit leaves ${name} as it is.`);
    writeFileSync(path.join(root, name), change(before), 'latin1');
  };
  const editJson = (name: string, change: (value: any) => unknown) =>
    edit(name, (text) => {
      const value = JSON.parse(text);
      change(value);
      return JSON.stringify(value);
    });
  const rehash = (...names: string[]) =>
    editJson('manifest.json', ({ files }) =>
      names.forEach((name) => (files[name] = sha256(readFileSync(path.join(root, name))))),
    );
  /** An edit that the manifest agrees with. */
  const forge = (name: string, change: (text: string) => string) => (edit(name, change), rehash(name));
  const forgeJson = (name: string, change: (value: any) => unknown) => (editJson(name, change), rehash(name));
  return { root, edit, editJson, rehash, forge, forgeJson };
}
