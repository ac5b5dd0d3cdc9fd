import { visit } from 'jsonc-parser';
import { parse } from 'yaml';
import { messageOf } from '@/server/domain/errors';
import { badFile } from './bytes';
import { readJsonFile } from './json';
import { readTextFile } from './text';

/** `JSON.parse` would silently keep the last. */
function checkKeysDiffer(file: string, text: string): void {
  const seen = new Set<string>();
  visit(text, {
    onObjectProperty(key, _offset, _length, line, _column, pathOf) {
      const place = JSON.stringify([...pathOf(), key]);
      if (seen.has(place)) throw badFile(file, `the key "${key}" is there twice`, line + 1);
      seen.add(place);
    },
  });
}

/** JSON if its name says so, and otherwise YAML. Both may have comments. Throws an `InputError`. */
export async function readSettingsFile(file: string): Promise<unknown> {
  const text = await readTextFile(file);
  if (/\.jsonc?$/i.test(file)) {
    const value = await readJsonFile(file, file, { comments: true });
    checkKeysDiffer(file, text);
    return value;
  }
  if (text.trim() === '') throw badFile(file, 'the file is empty');
  try {
    return parse(text, { merge: true, stringKeys: true, logLevel: 'error' }) as unknown;
  } catch (error) {
    // The parser goes on to quote the line, which may hold a key.
    throw badFile(file, `not valid YAML (${messageOf(error).replace(/:\n.*/s, '')})`);
  }
}
