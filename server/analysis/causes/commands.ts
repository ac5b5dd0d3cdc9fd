/** What a shell command says about a solver's work: whether it runs a test, and which files it opens. */
import path from 'node:path';
import { escapeRegExp } from 'es-toolkit';
import { commandsIn } from '@/server/domain/shell-commands';

const INTERPRETER = /^(python[\d.]*|pypy3?|node|tsx|ts-node|ruby|php|perl|(ba|da|z)?sh|java|Rscript)$/;
/** Programs that start another, as in `uv run pytest`. */
const LAUNCHER = /^(uvx?|poetry|pipenv|pdm|hatch|conda|micromamba|bundle|npx|bunx|coverage|xvfb-run|nohup)$/;
const RUNNER =
  /^(py\.?test(-3)?|unittest|doctest|tox|nox|nose2?|nosetests|trial|jest|vitest|mocha|ava|tape?|jasmine|karma|rspec|phpunit|pest|ctest|bats|prove|gotestsum)$/;
const BUILD_TOOL =
  /^(npm|pnpm|yarn|bun|deno|go|cargo|make|just|dotnet|mvnw?|gradlew?|ant|sbt|rake|rails|mix|swift|bazel|composer|meson|playwright|hatch|django|django-admin(\.py)?|manage\.py|setup\.py)$/;
const TEST_TARGET = /^([\w:-]*:)?(nextest|spec|verify|(\w+[-_])?tests?([-_:A-Z].*)?)$/;
/** Tools whose `check` runs the tests. Cargo's only compiles. */
const CHECKS_BY_TESTING = /^(make|gradlew?)$/;
const INSTALLS = /^(install|add|i|remove|uninstall|get|list|ls|show|info|view|pip)$/;
const TEST_SCRIPT = /(^|[^a-z])((run)?tests?|spec|repro[a-z]*|verif[a-z]*|check)([^a-z]|$)/i;
const ONLY_ASKS = /^(--version|--help|-h|--collect-only|--co|--list|--listTests|--no-run|-DskipTests.*)$/;

function isTestRun([program = '', ...words]: string[]): boolean {
  const name = path.posix.basename(program);
  if (words.some((word) => ONLY_ASKS.test(word))) return false;
  if (RUNNER.test(name)) return true;
  const plain = words.filter((word) => !word.startsWith('-'));
  if (BUILD_TOOL.test(name) || LAUNCHER.test(name)) {
    if (INSTALLS.test(plain[0] ?? '')) return false;
    const isTarget = (word: string) =>
      TEST_TARGET.test(word) || (word === 'check' && CHECKS_BY_TESTING.test(name));
    if (BUILD_TOOL.test(name) && plain.some(isTarget)) return true;
    const inner = words.findIndex((word) => {
      const started = path.posix.basename(word);
      return [RUNNER, INTERPRETER, BUILD_TOOL].some((known) => known.test(started));
    });
    if (inner !== -1) return isTestRun(words.slice(inner));
    return plain[0] === 'run' && TEST_SCRIPT.test(plain[1] ?? '');
  }
  if (INTERPRETER.test(name)) {
    if (words.includes('--test')) return true;
    const at = words.findIndex((word, i) => !word.startsWith('-') && !/^-[WXrI]$/.test(words[i - 1] ?? ''));
    const [script = '', ...rest] = at === -1 ? [] : words.slice(at);
    const isInline = /^-[cep]$/.test(words[at - 1] ?? '');
    return !isInline && script !== '' && isTestRun([`./${script}`, ...rest]);
  }
  return program.includes('/') && TEST_SCRIPT.test(name);
}

const SETS_UP = /^(cd|export|source|\.|set|exit|echo|head|tail)$/;
const ASSERTION = /(^|[;"'])[ \t]*(console\.)?assert[ .(]/m;

const isInlineCode = ([program = '', first = '-']: string[]) =>
  INTERPRETER.test(path.posix.basename(program)) && /^-[ce]?$/.test(first);

/** A test runner, the task's public command, a script that is named as a test, or inline code that asserts. */
export function runsTests(script: string, publicTestCommand = ''): boolean {
  const commands = commandsIn(script);
  const own = commandsIn(publicTestCommand).findLast(([program = '']) => !SETS_UP.test(program));
  return commands.some(
    (words) =>
      isTestRun(words) ||
      own?.every((word, i) => word === words[i]) ||
      (isInlineCode(words) && ASSERTION.test(script)),
  );
}

/** Programs that name a file without showing what is in it. */
const NAMES_ONLY = /^(ls|find|fd|tree|stat|file|wc|du|test|\[\[?|echo|printf|touch|chmod|mkdir|cd|pushd)$/;
const SHOWS_ALL = /^(cat|head|tail|less|more|nl|sed|awk|bat|for)$/;
const OPENED_IN_CODE = /\b(?:open|Path|readFile(?:Sync)?)\(\s*\\?["']([^"'\\\n]+)/g;

/** The files that a solver has opened, as far as its commands and arguments name them. */
export class OpenedFiles {
  private readonly names = new Set<string>();
  private readonly patterns = new Set<string>();
  /** The names of the folders that it has worked in. Some shells keep theirs from one command to the next. */
  private readonly folders = new Set<string>();

  addPath(name: string, { expands = false } = {}): void {
    const bare = path.posix.normalize(name).replace(/^(\.\.\/)+/, '');
    (expands && bare.includes('*') ? this.patterns : this.names).add(bare);
  }

  addFolder(folder: string): void {
    this.folders.add(path.posix.basename(folder));
  }

  addScript(script: string): void {
    for (const [program = '', ...words] of commandsIn(script)) {
      const name = path.posix.basename(program);
      if (name === 'cd' || name === 'pushd') this.addFolder(words[0] ?? '');
      if (NAMES_ONLY.test(name)) continue;
      // As in `<file` and `git show HEAD:file`.
      for (const word of words)
        this.addPath(word.replace(/^(<|\w+:)/, ''), { expands: SHOWS_ALL.test(name) });
    }
    for (const [, name = ''] of script.matchAll(OPENED_IN_CODE)) this.addPath(name);
  }

  /** `file` is relative to `workdir`. */
  has(file: string, workdir: string): boolean {
    const parts = file.split('/');
    const spellings = [
      path.posix.join(workdir, file),
      path.posix.join(path.posix.basename(workdir), file),
      ...parts.flatMap((_, i) =>
        i === 0 || this.folders.has(parts[i - 1] ?? '') ? parts.slice(i).join('/') : [],
      ),
    ];
    const patterns = [...this.patterns].map(globPattern);
    return spellings.some((name) => this.names.has(name) || patterns.some((pattern) => pattern?.test(name)));
  }
}

/** More stars than this could make a match take very long. */
const MOST_STARS = 4;

function globPattern(glob: string): RegExp | null {
  const pieces = glob.split(/(\*{2,}\/?|\*)/);
  if (pieces.length > 2 * MOST_STARS + 1) return null;
  const source = pieces.map((piece, i) =>
    i % 2 === 0 ? escapeRegExp(piece) : piece === '*' ? '[^/]*' : '.*',
  );
  return new RegExp(`^${source.join('')}$`);
}
