import { sortBy } from 'es-toolkit';
import { get } from 'es-toolkit/compat';
import { canonicalJson } from '@/server/domain/hash';
import { fieldsOf } from '@/server/domain/json';
import { DEFAULT_DISK_MB } from '@/server/domain/run-config';
import { agentInputsSchema } from '@/server/domain/agent-inputs';
import { ratesSchema } from '@/server/domain/model-settings';
import { dollars } from '@/server/domain/pricing';
import {
  type Block,
  type Cell,
  grouped,
  heading,
  paragraph,
  roleName,
  sentenceCase,
  textColumn,
} from './blocks';
import { acrossRuns } from './findings';
import type { ShownRun, Subject } from './subject';

const NAMES: Record<string, string> = {
  'solver.name': 'Solver',
  'solver.predictions.name': 'Predictions file',
  'solver.predictions.hash': 'Hash of the predictions',
  'solver.predictions.model': 'Model behind the predictions',
  samples: 'Attempts for each task',
  max_turns: 'Turns allowed',
  feedback: 'Feedback between turns',
  max_steps: 'Steps allowed',
  max_tokens: 'Tokens allowed',
  max_attempt_cost: 'Dollars allowed for an attempt',
  timeout: 'Seconds allowed for solving',
  test_timeout: 'Seconds allowed for tests',
  withhold_tests: 'Graded test files withheld',
  network: 'Network for tests',
  solver_network: 'Network for the solver',
  cpus: 'CPUs',
  memory_mb: 'Memory, in MiB',
  disk_mb: 'Disk, in MiB',
  max_processes: 'Processes allowed',
  setup: 'Set-up command',
  base_url: 'Model server',
  price: 'Price of a million tokens',
  max_output_tokens: 'Tokens allowed in a reply',
  request_timeout: 'Seconds allowed for a request',
  prompt: 'System prompt',
  helpers: 'Helper models',
};

const nameOf = (key: string) =>
  (Object.hasOwn(NAMES, key) && NAMES[key]) || sentenceCase(key.replaceAll('.', ' '));

const ofRole = (role: string, key: string) => `${roleName(role)}: ${nameOf(key).toLowerCase()}`;

const NOT_SET = 'not set';

function plain(value: unknown): string {
  if (value === null || value === undefined) return NOT_SET;
  if (typeof value === 'boolean') return value ? 'yes' : 'no';
  if (typeof value === 'number') return Number.isInteger(value) ? grouped(value) : String(value);
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return text.replace(/\b[a-z]+:\/\/[^\s"']+/gi, '[address]').replace(/^([\da-f]{12})[\da-f]{52}$/, '$1…');
}

type Config = ShownRun['run']['config'];

interface Row {
  name: string;
  values: string[];
}

/** For addresses, which are the author's own business: they are only told apart. */
function numbered(noun: string, values: unknown[]): string[] {
  const distinct = [...new Set(values.filter(Boolean).map((value) => canonicalJson(value)))];
  return values.map((value) => (value ? `${noun} ${distinct.indexOf(canonicalJson(value)) + 1}` : NOT_SET));
}

function priceOf(value: unknown): string {
  const rates = ratesSchema.loose().safeParse(value).data;
  return rates ? `${dollars(rates.input)} in, ${dollars(rates.output)} out` : NOT_SET;
}

/** What a launch fills in from the model's name. It is shown only where runs that both have the role differ in it. */
const FOLLOWS_MODEL = /^(base_url|protocol|price|context_window|max_output_tokens|request_timeout|seed)$/;

function roleRow(configs: Config[], role: string, key: string): Row | null {
  const roles = configs.map((config) => fieldsOf(config.roles)[role]);
  const given = roles.map((settings) => fieldsOf(settings)[key]);
  const values =
    key === 'base_url' ? numbered('server', given) : given.map(key === 'price' ? priceOf : plain);
  const isImplied = FOLLOWS_MODEL.test(key) && new Set(values.filter((_value, i) => roles[i])).size < 2;
  if (key === 'provider' || isImplied) return null;
  const name = role === 'executor' ? nameOf(key) : ofRole(role, key);
  return { name, values: values.map((value, i) => (roles[i] ? value : '–')) };
}

function rowOf(configs: Config[], setting: string): Row | null {
  const [group = '', item = '', key = ''] = setting.split('.');
  if (group === 'roles') return key ? roleRow(configs, item, key) : null;
  if (group === 'mcp_servers')
    return {
      name: 'MCP servers',
      values: numbered(
        'set',
        configs.map((config) => config.mcp_servers),
      ),
    };
  if (group === 'files') {
    const file = setting.slice('files.'.length);
    const versions = configs.map((config) =>
      agentInputsSchema.safeParse(config).data?.files?.find(({ path }) => path === file),
    );
    return { name: `File ${file}`, values: numbered('version', versions) };
  }
  const values = configs.map((config) => plain(get({ disk_mb: DEFAULT_DISK_MB, ...config }, setting)));
  // A Duo's coders each have a solver's settings.
  if (group === 'solver' && item.startsWith('coder_') && key) {
    const own = setting.slice(`solver.${item}.`.length);
    return { name: ofRole(item, own === 'name' ? 'solver' : own), values };
  }
  return { name: nameOf(setting), values };
}

export function settings({ runs, pairs }: Subject): Block[] {
  const configs = runs.map(({ run }) => run.config);
  const rows = new Map<string, Cell[]>();
  const differences = pairs.flatMap((pair) => pair.differences);
  for (const { setting } of sortBy(differences, [(one) => one.setting !== 'solver.name'])) {
    const row = rowOf(configs, setting);
    const isUnfair = differences.some((one) => one.setting === setting && one.unfair);
    if (row)
      rows.set(row.name, [
        isUnfair ? { text: `${row.name} (unfair)`, colour: 'caution' } : row.name,
        ...row.values,
      ]);
  }
  return [
    heading('Differences in configuration'),
    ...(rows.size > 0
      ? acrossRuns(runs, 'Setting', [...rows.values()], textColumn).map((one) => ({ ...one, dense: true }))
      : [paragraph('The runs have the same settings.')]),
  ];
}
