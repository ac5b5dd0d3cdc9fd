import { PatchcourtError } from '../errors';
import { showControls } from '../words';
import { fold } from './keys';
import {
  asShown,
  countLineEnds,
  LONGEST_QUERY,
  type Origin,
  type Passage,
  SOURCES,
  TEXT_KINDS,
} from './passages';

const CONTEXT_BEFORE = 60;
const CONTEXT_AFTER = 140;

export function queryOf(typed: string): string {
  const query = asShown(typed).toWellFormed();
  if (query.trim() === '') throw new PatchcourtError('usage', 'Give some text to search for.');
  if (query.length > LONGEST_QUERY)
    throw new PatchcourtError('usage', `Search for at most ${LONGEST_QUERY} characters.`);
  return query;
}

/** The newest attempt first, and each attempt from its start. */
const compareOrigins = (a: Origin, b: Origin): number =>
  b.attemptId - a.attemptId ||
  SOURCES.indexOf(a.source) - SOURCES.indexOf(b.source) ||
  a.sourceId - b.sourceId ||
  TEXT_KINDS.indexOf(a.kind) - TEXT_KINDS.indexOf(b.kind);

export interface Hit extends Passage {
  /** Where the query begins in `text`. */
  at: number;
}

/** Within one text, what the transcript shows comes before the rest of an output. */
const compareHits = (a: Hit, b: Hit): number =>
  compareOrigins(a, b) || Number('outputHash' in a) - Number('outputHash' in b) || a.line - b.line;

/** Keeps the first `most` texts that hold the query, whatever the order in which their passages are offered. */
export class FirstHits {
  private hits: Hit[] = [];
  private readonly folded: string;

  constructor(
    query: string,
    private readonly most: number,
    private readonly after?: Origin,
  ) {
    this.folded = fold(query);
  }

  offer(passages: readonly Passage[]): void {
    const added = passages.flatMap((passage) => {
      const isOnEarlierPage = this.after && compareOrigins(passage, this.after) <= 0;
      if (isOnEarlierPage || !this.mayTake(passage.attemptId)) return [];
      const at = fold(passage.text).indexOf(this.folded);
      return at === -1 ? [] : [{ ...passage, at }];
    });
    if (added.length === 0) return;
    this.hits = [...this.hits, ...added]
      .sort(compareHits)
      .filter((hit, i, all) => i === 0 || compareOrigins(hit, all[i - 1] as Hit) !== 0)
      .slice(0, this.most);
  }

  /** False once no text of this attempt, or of an older one, can be among the first. */
  mayTake(attemptId: number): boolean {
    return attemptId >= (this.hits[this.most - 1]?.attemptId ?? 0);
  }

  get all(): readonly Hit[] {
    return this.hits;
  }
}

/** A cut may fall inside a character, whose half is dropped. */
const oneLine = (text: string) => showControls(text.replace(/\p{Surrogate}/gu, '').replaceAll('\n', '↵'));

/** The match with what stands around it on its line, and that line's number. */
export function excerptOf({ text, at, line }: Hit, length: number) {
  const [head, tail] = [text.slice(0, at), text.slice(at + length)];
  const before = head.slice(head.lastIndexOf('\n') + 1).trimStart();
  const after = (tail.split('\n', 1)[0] ?? '').trimEnd();
  return {
    before: oneLine(before.length > CONTEXT_BEFORE ? `…${before.slice(-CONTEXT_BEFORE)}` : before),
    match: oneLine(text.slice(at, at + length)),
    after: oneLine(after.length > CONTEXT_AFTER ? `${after.slice(0, CONTEXT_AFTER)}…` : after),
    line: line + countLineEnds(head),
  };
}
