/**
 * The numbers that the index holds for a text. A text that contains a query has the query's keys too,
 * so the index can name too many chunks, but never too few. Changing them means indexing everything again.
 */

/** Lower case, letter by letter and at the same length, so that a position holds for the original too. */
export const fold = (text: string): string => text.replaceAll('İ', 'i').toLowerCase().replaceAll('ς', 'σ');

const PAIRS = 2 ** 16;
const SEEN_BITS = 16;

const hashOf = (value: number, bits: number) => Math.imul(value, 0x9e3779b1) >>> (32 - bits);

const isLetterOrDigit = (byte: number) => (byte >= 97 && byte <= 122) || (byte >= 48 && byte <= 57);

/** An ASCII word starts with this byte, or any other character does. */
const isJoint = (before: number, byte: number) =>
  byte >= 0xc0 || (isLetterOrDigit(byte) && !isLetterOrDigit(before));

/**
 * Every two and every four bytes in a row are a key. So is a hash of the four bytes before a joint and the
 * three from there on, which tells which words are neighbours.
 */
function forEachKey(bytes: Buffer, add: (key: number) => void): void {
  // The last eight bytes, in two halves.
  for (let at = 0, earlier = 0, last = 0; at < bytes.length; at++) {
    earlier = (earlier << 8) | (last >>> 24);
    last = (last << 8) | (bytes[at] ?? 0);
    if (at >= 1) add(last & 0xffff);
    if (at >= 3) add(last);
    if (at >= 6 && isJoint(last >>> 24, (last >>> 16) & 0xff))
      add(PAIRS + hashOf(Math.imul(earlier & 0xffffff, 0x85ebca6b) ^ last, 16));
  }
}

export function keysOf(folded: string): Int32Array {
  const keys: number[] = [];
  // This drops most repeats at a fraction of a Set's cost.
  const seen = new Float64Array(2 ** SEEN_BITS).fill(NaN);
  // A query of one or three bytes is looked up with the byte that follows it.
  forEachKey(Buffer.from(`${folded}\n`), (key) => {
    const slot = hashOf(key, SEEN_BITS);
    if (seen[slot] !== key) keys.push((seen[slot] = key));
  });
  return new Int32Array(keys).sort().filter((key, i, all) => key !== all[i - 1]);
}

/** A text that contains the query has all of these keys, or any of them. */
export function keysToFind(folded: string): { needs: 'all' | 'any'; keys: number[] } {
  const bytes = Buffer.from(folded);
  if (bytes.length === 1 || bytes.length === 3) {
    const start = bytes.readUIntBE(0, bytes.length) << 8;
    return { needs: 'any', keys: Array.from({ length: 256 }, (_, next) => start | next) };
  }
  const keys = new Set<number>();
  forEachKey(bytes, (key) => {
    // Longer keys say all that the pairs in them do.
    if (bytes.length === 2 || key < 0 || key >= PAIRS) keys.add(key);
  });
  return { needs: 'all', keys: [...keys] };
}
