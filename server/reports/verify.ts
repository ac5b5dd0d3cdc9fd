import { existsSync } from 'node:fs';
import path from 'node:path';
import { benchmarks } from '@/server/benchmarks';
import type { DatasetVerification } from '@/server/benchmarks/benchmark';
import type { Problem } from '@/server/domain/errors';
import { hashJson } from '@/server/domain/hash';
import { badFile } from '@/server/files/bytes';
import { openSource } from '@/server/files/open';
import { Scratch } from '@/server/files/scratch';
import { EVIDENCE_SCHEMA, FACTS } from './evidence/layout';
import { verifyEvidence } from './evidence/verify';
import type { ChangedVerdict } from './evidence/verify-attempt';
import { EXPERIMENT_REPORT_SCHEMA } from './final/experiment-model';
import { REPORT_SCHEMA } from './final/model';
import { verifyFinalReport } from './final/verify';
import { verifyExperimentReport } from './final/verify-experiment';
import { HashedFolder, type Manifest, MANIFEST, readManifest } from './hashed-folder';

export const RUNTIME_SCHEMA = 'patchcourt.runtime/1';

async function verifyRuntimePackage(root: string, manifest: Manifest) {
  const folder = await HashedFolder.open(root, manifest);
  if (manifest.tree_sha256 !== hashJson(manifest.files)) {
    folder.report(MANIFEST, 'is not the hash of the listed files', 'tree_sha256');
  }
  return { kind: 'runtime', files: folder.fileCount, verdicts: 0, problems: folder.problems };
}

export interface Verification {
  kind: string;
  files: number;
  /** How many were derived again. */
  verdicts: number;
  problems: Problem[];
  /** Differences that changed rules or wording explain, and figures that could not be checked. */
  notices?: Problem[];
  changed?: ChangedVerdict[];
}

/** By the `schema` in a folder's manifest. */
const VERIFIERS: Record<string, (root: string, manifest: Manifest) => Promise<Verification>> = {
  async [EVIDENCE_SCHEMA](root) {
    const { folder, verdicts, changed, problems } = await verifyEvidence(root);
    const { fileCount: files, notices } = folder;
    return { kind: 'evidence', files, verdicts, problems, notices, changed };
  },
  [REPORT_SCHEMA]: verifyFinalReport,
  [EXPERIMENT_REPORT_SCHEMA]: verifyExperimentReport,
  [RUNTIME_SCHEMA]: verifyRuntimePackage,
};

export async function verifyFolder(root: string): Promise<Verification> {
  const manifest = await readManifest(root);
  const schema = manifest?.schema ?? '';
  const verifier = Object.hasOwn(VERIFIERS, schema) ? VERIFIERS[schema] : undefined;
  if (verifier && manifest) return verifier(root, manifest);
  if (![MANIFEST, FACTS].some((name) => existsSync(path.join(root, name)))) {
    throw badFile(root, `it is neither evidence nor a final report: there is no ${MANIFEST}`);
  }
  const message = schema ? `has the unknown schema "${schema}"` : 'is missing or damaged';
  return { kind: 'unknown', files: 0, verdicts: 0, problems: [{ file: MANIFEST, message }] };
}

/** Checks a folder or archive against the hashes that it declares. Null unless it is of a benchmark that has such. */
export async function verifyDataset(
  { path, displayName = path }: { path: string; displayName?: string },
  split?: string,
): Promise<(DatasetVerification & { kind: string }) | null> {
  await using scratch = new Scratch();
  const source = await openSource(path, displayName, scratch);
  for (const benchmark of benchmarks) {
    if (benchmark.verify && (await benchmark.recognises(source)))
      return { kind: benchmark.format, ...(await benchmark.verify(source, split)) };
  }
  return null;
}
