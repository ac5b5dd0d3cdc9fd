import { mergeLayers } from '@/server/domain/settings';
import type { RunConfigInput, RunDefaults } from '@/server/domain/run-config';
import { shellQuoted } from '@/server/domain/words';
import { type Field, fieldFor, FIELDS, type Form, isAgent } from './fields';

type Layer = Record<string, unknown>;
type Filled = Field & { text: string };

const BY_DEFAULT = 'default';

/** A proposer that the benchmark brings is on until it is turned off, and needs no flag. */
export const underDefaults = (form: Form, { roles }: RunDefaults): Form =>
  roles?.proposer
    ? { ...form, proposer: form['no-proposer'] ? '' : BY_DEFAULT }
    : { ...form, 'no-proposer': '' };

function filled(form: Form, usesModel: boolean): Filled[] {
  return [...new Set([...Object.keys(FIELDS), ...Object.keys(form)])].flatMap((key) => {
    const [field, text] = [fieldFor(key), form[key]?.trim()];
    return text && field?.applies(form, usesModel) ? [{ ...field, text }] : [];
  });
}

const namesIn = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

const VALUES: Record<Field['kind'], (text: string) => unknown> = {
  text: String,
  number: Number,
  switch: () => true,
  off: () => false,
  models: (text) => namesIn(text).map((model) => ({ model })),
  json: jsonIn,
};

const layerOf = ({ path, kind, text }: Filled): Layer =>
  path.reduceRight((inner, key) => ({ [key]: inner }), VALUES[kind](text)) as Layer;

/** The settings that have no field, typed as JSON. Null where that is not a JSON object. */
export function moreSettings(form: Form): Layer | null {
  const given = jsonIn(form.more?.trim() || '{}');
  return typeof given === 'object' && !Array.isArray(given) ? (given as Layer | null) : null;
}

/** Files that wait on the server. */
export type Uploads = Partial<Record<'predictions' | 'files' | 'mcp', { id: string; name: string }>>;

const inUse = (form: Form, usesModel: boolean, { predictions, files, mcp }: Uploads): Uploads => ({
  ...(form.solver === 'replay' && { predictions }),
  ...(isAgent(form, usesModel) && { files, mcp }),
});

const settingsOf = (form: Form, usesModel: boolean, fields: Filled[]): Layer =>
  mergeLayers(
    moreSettings(form) ?? {},
    usesModel && form.proposer && form.proposer !== BY_DEFAULT ? { roles: { proposer: {} } } : {},
    ...fields.map(layerOf),
  );

export function requestOf(form: Form, usesModel: boolean, uploads: Uploads = {}) {
  const { predictions, files, mcp } = inUse(form, usesModel, uploads);
  const { workers, max_cost, remove_images, ...config } = settingsOf(
    form,
    usesModel,
    filled(form, usesModel),
  );
  return {
    dataset: form.dataset ?? '',
    runId: form['run-id']?.trim() || undefined,
    concurrency: workers as number | undefined,
    maxCost: (max_cost ?? undefined) as number | undefined,
    removeImages: remove_images as boolean | undefined,
    predictionsUpload: predictions?.id,
    filesUpload: files?.id,
    mcpUpload: mcp?.id,
    config: config as RunConfigInput,
  };
}

const shellWord = (word: string) => (/^[\w@%+=:,./-]+$/.test(word) ? word : shellQuoted(word));

function flagsOf({ flag, kind, text }: Filled): string[][] {
  if (!flag) return [];
  if (kind === 'switch' || kind === 'off') return [[`--${flag}`]];
  return (kind === 'models' ? namesIn(text) : [text]).map((value) => [`--${flag}`, value]);
}

/** The command that launches the same run: each flag with its value, and JSON for what has no flag. */
export function commandOf(form: Form, usesModel: boolean, datasetName: string, uploads: Uploads = {}) {
  const { predictions, files, mcp } = inUse(form, usesModel, uploads);
  const fields = filled(form, usesModel);
  const unflagged = settingsOf(
    form,
    usesModel,
    fields.filter(({ flag }) => !flag),
  );
  // A file is checked alone, and its solver needs a name.
  const config =
    'solver' in unflagged ? mergeLayers(unflagged, { solver: { name: form.solver } }) : unflagged;
  const json = Object.keys(config).length > 0 ? JSON.stringify(config, null, 2) : null;
  const runId = form['run-id']?.trim();
  const parts = [
    ['patchcourt', 'run', datasetName],
    ...fields.flatMap(flagsOf),
    ...(files ? [['--files', files.name]] : []),
    ...(mcp ? [['--mcp-config', mcp.name]] : []),
    ...(form.solver === 'replay' ? [['--predictions', predictions?.name ?? 'FILE']] : []),
    ...(runId ? [['--run-id', runId]] : []),
  ].map((words) => words.map(shellWord).join(' '));
  if (json) parts.push("--config /dev/stdin <<'JSON'");
  const input = json ? `${json}\nJSON\n` : '';
  return { parts, input, text: [parts.join(' '), input].filter(Boolean).join('\n') };
}
