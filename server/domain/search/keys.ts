/**
 * The numbers that the index holds for a text. A text that contains a query has the query's keys too,
 * so the index can name too many chunks, but never too few. Changing them means indexing everything again.
 */

/** Lower case, letter by letter and at the same length, so that a position holds for the original too. */
export const fold = (text: string): string => text.replaceAll('İ', 'i').toLowerCase().replaceAll('ς', 'σ');

const PAIRS = 2 ** 16;
const JOINT_BITS = 17;

const isLetterOrDigit = (byte = 0) => (byte >= 97 && byte <= 122) || (byte >= 48 && byte <= 57);

/** An ASCII word starts here, or any other character does. */
const isJoint = (bytes: Buffer, at: number) =>
  (bytes[at] ?? 0) >= 0xc0 || (isLetterOrDigit(bytes[at]) && !isLetterOrDigit(bytes[at - 1]));

/** Every four bytes in a row, and a hash of the eight around each joint, which tells which words are neighbours. */
function addKeys(keys: Set<number>, bytes: Buffer): void {
  for (let at = 0; at + 4 <= bytes.length; at++) {
    const four = bytes.readInt32BE(at);
    keys.add(four);
    if (at < 4 || !isJoint(bytes, at)) continue;
    const hash = Math.imul(Math.imul(bytes.readInt32BE(at - 4), 0x9e3779b1) ^ four, 0x85ebca6b);
    keys.add(PAIRS + (hash >>> (32 - JOINT_BITS)));
  }
}

/** Every two bytes in a row are a key too, for short queries. */
export function keysOf(texts: readonly string[]): Int32Array {
  const keys = new Set<number>();
  const hasPair = new Uint8Array(PAIRS);
  for (const text of texts) {
    // A query of one or three bytes is looked up with the byte that follows it.
    const bytes = Buffer.from(`${fold(text)}\n`);
    addKeys(keys, bytes);
    for (let at = 0; at + 2 <= bytes.length; at++) hasPair[bytes.readUInt16BE(at)] = 1;
  }
  for (let pair = hasPair.indexOf(1); pair !== -1; pair = hasPair.indexOf(1, pair + 1)) keys.add(pair);
  return Int32Array.from(keys).sort();
}

/** A text that contains the query has all of these keys, or any of them. */
export function keysToFind(query: string): { needs: 'all' | 'any'; keys: number[] } {
  const bytes = Buffer.from(fold(query));
  if (bytes.length >= 4) {
    const keys = new Set<number>();
    addKeys(keys, bytes);
    return { needs: 'all', keys: [...keys] };
  }
  const start = bytes.readUIntBE(0, bytes.length);
  if (bytes.length === 2) return { needs: 'all', keys: [start] };
  return { needs: 'any', keys: Array.from({ length: 256 }, (_, next) => (start << 8) | next) };
}
