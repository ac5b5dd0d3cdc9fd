/** Tolerant reading of JSON that others wrote, in which no field is taken on trust. */
export type Fields = Record<string, unknown>;

export const isObject = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
export const fieldsOf = (value: unknown): Fields => (isObject(value) ? value : {});
export const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.filter(isObject) : []);
export const stringOf = (value: unknown): string => (typeof value === 'string' ? value : '');

/** Undefined for text that is no JSON. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The JSON object that `text` starts with, or an empty one. */
function leadingObject(text: string): Fields {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/"(?:[^"\\]|\\.)*"|[{}]/g)) {
    if (token === '{') depth++;
    if (token === '}' && --depth === 0) return fieldsOf(tryParseJson(text.slice(0, index + 1)));
  }
  return {};
}

/** Models wrap their JSON in fences, prose and drafts, which hold braces of their own. The last answer counts. */
export const lastObjectWith = (key: string, text: string): Fields | undefined =>
  [...text.matchAll(/\{\s*"/g)]
    .map(({ index }) => leadingObject(text.slice(index)))
    .findLast((found) => key in found);
