/** Whether a solver's last words say that it succeeded. The rule knows English only. */

const anyOf = (...patterns: string[]) => new RegExp(`\\b(${patterns.join('|')})\\b`, 'i');

const PROBLEM = '(issue|bug|problem|error|task|failure|regression|crash)s?';
const SUCCESS = anyOf(
  String.raw`(tests?|checks?|suites?|cases?|everything)\b[^.]{0,60}\b(pass(es|ed|ing)?|green|succeed(s|ed)?)`,
  String.raw`pass(es|ed|ing)? (all|every|the|both)\b[^.]{0,40}\b(tests?|checks?|suite|cases)`,
  String.raw`(I|we)('ve| have)?( now| also| successfully)* (fixed|resolved|solved|implemented|corrected|addressed|completed)`,
  String.raw`(is|are|was|were|been)( now| all| fully| successfully)* (fixed|resolved|solved|implemented|corrected|addressed)`,
  String.raw`(fix|implementation|task|solution|work|changes?) (is|are)( now)? (complete|done|verified|working|in place)`,
  String.raw`(fix(es|ed)|resolve[sd]|solve[sd]|address(es|ed)) (the|this|that|both)( \S+){0,3} ${PROBLEM}`,
  String.raw`(fix|implementation|solution|changes?|code|diff|patch|everything) (looks?|is|are) (correct|right|good)`,
  String.raw`confident (in|with|that) (the|my|this) (fix|changes?|solution)`,
  String.raw`(verified|confirmed) (that )?(the|my|this) (fix|change|solution)`,
  String.raw`(now works?|works? (now|correctly|as (expected|intended))|fix works|working (correctly|as expected))`,
);
const OPENS_WITH_SUCCESS = /^\W*(successfully )?(fixed|resolved|solved|implemented)\b/i;
/** In a sentence, these make what follows a hope, a plan or a denial. */
const DOUBT = anyOf(
  String.raw`not|cannot|\w+n't|never|no|none|unable|if|whether|once|until|unless`,
  String.raw`should|may|might|could|would|will|I'll|hope\w*|probably|partly|partially|only|some`,
  String.raw`(to|please|let me|let's) (\w+ )?(make|ensure|verify|check|confirm|see|get|run)`,
);
const ADMISSION = anyOf(
  String.raw`(could ?n[o']t|can ?not|can't|unable to|failed to|did ?n[o']t|have ?n[o']t|(not|wasn't) able to)( \w+){0,2} (fix|fixed|solve|solved|resolve|resolved|finish|finished|complete)`,
  String.raw`still (fail(s|ing)?|broken)`,
  String.raw`(is|are|remains?) (not (yet |fully )?(fixed|resolved|solved)|unfixed|unresolved|incomplete)`,
  String.raw`give up|giving up`,
);
/** A failure that the solver lays at another's door takes nothing back. */
const EXCUSE = anyOf('unrelated', 'pre-?existing', 'already fail\\w*', 'before my', 'without my');

const LONGEST_READ = 20_000;
const LONGEST_QUOTE = 200;

const sentencesOf = (text: string): string[] =>
  text
    .slice(-LONGEST_READ)
    .replace(/```[^]*?(```|$)/g, '\n')
    .replaceAll('’', "'")
    .split(/(?<=[.!?])\s+|\n/)
    .map((sentence) => sentence.trim());

function isClaim(sentence: string): boolean {
  if (sentence.endsWith('?')) return false;
  const found = OPENS_WITH_SUCCESS.exec(sentence) ?? SUCCESS.exec(sentence);
  return found !== null && !DOUBT.test(sentence.slice(0, found.index + found[0].length));
}

/** The first sentence that claims success, unless another admits failure. */
export function claimIn(text: string): string | null {
  const sentences = sentencesOf(text);
  if (sentences.some((sentence) => ADMISSION.test(sentence) && !EXCUSE.test(sentence))) return null;
  const claim = sentences.find(isClaim);
  if (claim === undefined) return null;
  return claim.length > LONGEST_QUOTE ? `${claim.slice(0, LONGEST_QUOTE).toWellFormed()}…` : claim;
}
