/** Finds a task's reference fix and hidden tests in what a solver wrote or read. */
import { type FilePatch, isBinary, parsePatch } from '@/server/domain/patch';
import { groupsBy } from '../groups';

/** Shorter lines, such as `return None`, turn up everywhere and give nothing away. */
const SHORTEST_REFERENCE_LINE = 12;
const SHORTEST_TEST_LINE = 16;
/** Work that has this much of the reference's change to a file is that change. */
const SAME_SHARE = 0.9;

export const MASK = '[line left out]';

/** Ignores indentation, quoting and escapes, which change as code passes through commands and JSON. */
const squeeze = (text: string): string => text.replace(/\\[nrt]|[\s\\"']/g, '');

const linesOf = (text: string): string[] => text.split('\n').map(squeeze).filter(Boolean);

const signedLines = ({ text }: FilePatch, sign: string): string[] =>
  text
    .toString()
    .replace(/^[^]*?^@@.*\n|^[^]*$/m, '')
    .split('\n')
    .flatMap((line) => (line.startsWith(sign) ? linesOf(line.slice(1)) : []));

/** One file's part of a patch, or the whole of a text that is no patch. */
export interface Change {
  path: string | null;
  text: string;
  added: string[];
  removed: string[];
  /** Lines that were there before. */
  earlier: string[];
}

export function changesIn(content: Buffer, isPatch: boolean): Change[] {
  const files = isPatch ? parsePatch(content) : [];
  const text = content.toString();
  if (files.length === 0) return [{ path: null, text, added: linesOf(text), removed: [], earlier: [] }];
  return files.map((file) => {
    const [path, removed] = [file.newPath ?? file.oldPath, signedLines(file, '-')];
    return {
      path,
      text: isBinary(file) ? `Binary file ${path} changed\n` : file.text.toString(),
      added: signedLines(file, '+'),
      removed,
      earlier: [...removed, ...signedLines(file, ' ')],
    };
  });
}

/** Gives those of the `lines` that a text holds, in time that does not grow with their number. */
function finderOf(lines: readonly string[], shortest: number): (text: string) => string[] {
  const long = [...new Set(lines)].filter(({ length }) => length >= shortest);
  const byStart = groupsBy(long, (line) => line.slice(0, shortest));
  return (text) => {
    const squeezed = byStart.size > 0 ? squeeze(text) : '';
    const found = [];
    for (let at = 0; at + shortest <= squeezed.length; at++)
      for (const line of byStart.get(squeezed.slice(at, at + shortest)) ?? [])
        if (squeezed.startsWith(line, at)) found.push(line);
    return found;
  };
}

const mostOf = (lines: readonly string[], has: (line: string) => boolean): boolean =>
  lines.length > 0 && lines.filter(has).length >= SAME_SHARE * lines.length;

/** One task's sealed half. What is also in `publicTexts`, or was in the code before, is no secret. */
export function secretsOf(reference: Change[], tests: Change[], publicTexts: readonly string[]) {
  const isPublic = new Set([
    ...publicTexts.flatMap(linesOf),
    ...[...reference, ...tests].flatMap(({ earlier }) => earlier),
  ]);
  const secretLines = ({ added }: Change) => added.filter((line) => !isPublic.has(line));
  return {
    reference: reference.map((change) => ({ ...change, secret: secretLines(change) })),
    referenceLinesIn: finderOf(reference.flatMap(secretLines), SHORTEST_REFERENCE_LINE),
    testLinesIn: finderOf(tests.flatMap(secretLines), SHORTEST_TEST_LINE),
  };
}

export type Secrets = ReturnType<typeof secretsOf>;

function repeats(own: Change, reference: Secrets['reference'][number]): boolean {
  if (own.path && reference.path && own.path !== reference.path) return false;
  const [added, removed] = [new Set(own.added), new Set(own.removed)];
  const telling = reference.secret.length > 0 ? reference.secret : reference.added;
  return telling.length > 0
    ? mostOf(telling, (line) => added.has(line))
    : mostOf(reference.removed, (line) => removed.has(line));
}

/** For one attempt, from its candidate and from all that its models wrote. */
export function concealerFor(secrets: Secrets, candidate: readonly Change[], written: string) {
  const squeezed = squeeze(written);
  const repeated = secrets.reference.filter(
    (change) =>
      candidate.some((own) => repeats(own, change)) ||
      mostOf(change.secret, (line) => squeezed.includes(line)),
  );
  const repeatedLines = repeated.flatMap(({ secret }) => secret).filter((line) => /\w/.test(line));
  const holdsRepeatedLine = (text: string) => {
    const all = repeatedLines.length > 0 ? squeeze(text) : '';
    return repeatedLines.some((line) => all.includes(line));
  };
  /** For each line of the reference: whether the solver wrote it before anything showed it. */
  const isOwn = new Map<string, boolean>();
  return {
    isReference: (own: Change) => secrets.reference.some((change) => repeats(own, change)),
    /** Whether a step with this text and these changed files is part of making the reference fix. */
    makesReference: (text: string, paths: readonly string[]) =>
      holdsRepeatedLine(text) || repeated.some(({ path }) => paths.some((one) => (path ?? one) === one)),
    /** Call it with the attempt's texts in the order in which they came about. */
    mask(text: string, source: 'written' | 'read'): string {
      const isSecret = (line: string) => {
        const found = secrets.referenceLinesIn(line);
        for (const one of found) if (!isOwn.has(one)) isOwn.set(one, source === 'written');
        return (
          found.some((one) => !isOwn.get(one)) ||
          secrets.testLinesIn(line).length > 0 ||
          (source === 'read' && holdsRepeatedLine(line))
        );
      };
      return text.replace(/.+/g, (line) => (isSecret(line) ? `${/^[+-]?/.exec(line)?.[0]}${MASK}` : line));
    },
  };
}

export type Concealer = ReturnType<typeof concealerFor>;
