import { PatchcourtError } from '@/server/domain/errors';
import { isObject } from '@/server/domain/json';
import { MOST_ARMS } from './plan';

type Settings = Record<string, unknown>;

export interface Combination {
  name: string;
  /** One for each list, to be laid over each other. */
  layers: Settings[];
}

interface Axis {
  path: string[];
  values: unknown[];
}

/** Lists may be nested as the settings are, or named with dots, as in `roles.executor.temperature`. */
function axesOf(matrix: Settings, above: string[] = []): Axis[] {
  return Object.entries(matrix).flatMap(([key, given]) => {
    const path = [...above, ...key.split('.')];
    if (isObject(given)) return axesOf(given, path);
    if (Array.isArray(given) && given.length > 0) return { path, values: given };
    throw new PatchcourtError(
      'bad_settings',
      `matrix.${path.join('.')} must be a list of at least one value`,
    );
  });
}

/** A word names itself. A number says little without its setting, and a long text is known by its place. */
function labelOf({ path, values }: Axis, i: number): string {
  const value = values[i];
  const word = isObject(value) ? (value.title ?? value.preset ?? value.model ?? value.name) : value;
  if (typeof word === 'string' && /^\S{1,60}$/.test(word)) return word.replace(/^\.\/|\.(ya?ml|json)$/g, '');
  if (value === null && path.at(-1) === 'solver') return 'null';
  return `${path.at(-1)}-${typeof word === 'number' || typeof word === 'boolean' ? word : i + 1}`;
}

/** Every combination of one value from each list. The first list changes slowest. */
export function expandMatrix(matrix: Settings): Combination[] {
  const axes = axesOf(matrix);
  if (axes.length === 0) throw new PatchcourtError('bad_settings', 'matrix has no list');
  const size = axes.reduce((product, { values }) => product * values.length, 1);
  if (size > MOST_ARMS)
    throw new PatchcourtError(
      'bad_settings',
      `matrix gives ${size} arms, and an experiment has at most ${MOST_ARMS}`,
    );
  let all: { labels: string[]; layers: Settings[] }[] = [{ labels: [], layers: [] }];
  for (const axis of axes) {
    const labels = axis.values.map((_value, i) => labelOf(axis, i));
    all = all.flatMap((earlier) =>
      axis.values.map((value, i) => {
        // Two objects may have one name, as two Duos do.
        const label = labels.indexOf(labels[i] ?? '') < i ? `${labels[i]}-${i + 1}` : (labels[i] ?? '');
        const layer = axis.path.reduceRight((inner, key) => ({ [key]: inner }), value) as Settings;
        return { labels: [...earlier.labels, label], layers: [...earlier.layers, layer] };
      }),
    );
  }
  return all.map(({ labels, layers }) => ({ name: labels.join('-'), layers }));
}
