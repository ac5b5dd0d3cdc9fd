import type { Project } from '../../language';

/** The releases with long-term support, which have official images. */
const JDKS = [8, 11, 17, 21, 25];
const DEFAULT_JDK = 17;
const FIRST_WITH_MODULES = 9;

/** 8 for `1.8`, and 21 for `21.0.2-tem` or `temurin-21`. Empty where the text has no version. */
export function releaseIn(text = ''): number[] {
  const release = Number(/(?<![\w.])(?:1[._])?(\d{1,2})(?!\d)/.exec(text)?.[1]);
  return release >= 3 ? [release] : [];
}

export const releasesIn = (text: string, pattern: RegExp): number[] =>
  [...text.matchAll(pattern)].flatMap(([, found]) => releaseIn(found));

export const jdkFrom = (release: number): number => JDKS.find((jdk) => jdk >= release) ?? Math.max(...JDKS);

const PINS: [file: string, version: RegExp][] = [
  ['.java-version', /^\s*([^#\s].*)/gm],
  ['.sdkmanrc', /^\s*java\s*=(.*)/gm],
  ['.tool-versions', /^\s*java\s(.*)/gm],
];

/** The releases that the project's CI runs on. */
function testedReleases(project: Project): number[] {
  const files = project.paths.filter((path) => /^(\.github\/workflows\/.*|\.travis)\.ya?ml$/.test(path));
  const text = files.map((path) => project.read(path)).join('\n');
  const lists = text.matchAll(/\b(?:java|jdk)(?:[-_]?versions?)?:(.*(?:\r?\n\s*- [\w."'-]+(?=\s*$))*)/gim);
  return [...lists].flatMap(([, list = '']) => list.split(/[,\s]|jdk/).flatMap((word) => releaseIn(word)));
}

/** `levels` are the releases that the build compiles for, and `least` the oldest JDK that it accepts. */
export function chooseJdk(project: Project, levels: readonly number[], least = 0): number {
  const hasModule = project.paths.some((path) => path.endsWith('/module-info.java'));
  const needed = Math.max(least, hasModule ? FIRST_WITH_MODULES : 0, ...levels);
  const [pinned] = PINS.flatMap(([file, version]) => releasesIn(project.read(file) ?? '', version));
  if (pinned) return jdkFrom(Math.max(pinned, needed));
  // Later JDKs cannot compile for these levels, and break the plugins of their time.
  if (levels.length > 0 && Math.max(...levels) <= 7) return jdkFrom(needed);
  // Old mocking libraries and annotation processors fail on a JDK that is newer than they are.
  const tested = testedReleases(project);
  const newest = JDKS.findLast((jdk) => jdk <= Math.max(...tested)) ?? DEFAULT_JDK;
  const preferred = Math.max(Math.min(newest, DEFAULT_JDK), tested.length > 0 ? Math.min(...tested) : 0);
  return jdkFrom(Math.max(needed, preferred));
}
