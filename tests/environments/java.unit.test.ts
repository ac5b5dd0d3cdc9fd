import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parseJunit } from '@/server/grading/parsers/junit';
import { tempFolder } from '../support/files';
import { gradleBuild, mavenBuild, sources } from './java-projects';
import { plan } from './support';

type Files = Record<string, string>;

const toolchainOf = (files: Files) =>
  /TOOLCHAIN=(.*)/.exec(plan({ ...sources, ...files }).dockerfile ?? '')?.[1];
const plugin = (name: string, settings: string) =>
  `<plugin><artifactId>maven-${name}-plugin</artifactId><configuration>${settings}</configuration></plugin>`;
const level = (release: string) => `<maven.compiler.source>${release}</maven.compiler.source>`;
const workflow = (text: string) => ({ '.github/workflows/ci.yml': text });

describe('the JDK of a Maven project', () => {
  test.each<[string, string, Files, number]>([
    ['says nothing', '', {}, 17],
    ['compiles for 8', level('1.8'), {}, 17],
    ['compiles for 6 through a property', `<v>1.6</v>${plugin('compiler', '<source>${v}</source>')}`, {}, 8],
    ['compiles with --release 7', plugin('compiler', '<release>7</release>'), {}, 11],
    ['has an old level for Javadoc only', plugin('javadoc', '<source>7</source>'), {}, 17],
    ['has a module for 19', '<module>a</module>', { 'a/pom.xml': level('19') }, 21],
    ['has 21 in a profile and a comment', `<profiles>${level('21')}</profiles><!--${level('21')}-->`, {}, 17],
    ['enforces 21', '<requireJavaVersion><version>[21,)</version></requireJavaVersion>', {}, 21],
    ['is pinned, with a BOM and CRLF', level('8'), { '.java-version': '\uFEFF11.0.2\r\n' }, 11],
    ['is pinned for SDKMAN', '', { '.sdkmanrc': '# java=8\njava=21.0.2-tem\n' }, 21],
    ['is pinned for asdf', '', { '.tool-versions': 'maven 3.9.6\njava temurin-8.0.392+8\n' }, 8],
    ['is tested on old JDKs only', level('8'), workflow('java: [ 1.8, 11 ]'), 11],
    ['is tested on many', level('8'), workflow('java:\n  - 8\n  - 25\njava-version: ${{ matrix.java }}'), 17],
    ['is tested on 21 only', level('8'), workflow("java-version: '21'"), 21],
    ['is for 7, with a module descriptor', level('1.7'), { 'src/main/java9/module-info.java': '' }, 11],
    ['is its own module, and cut short', '<module>.</module><plugin', {}, 17],
  ])('that %s', (_case, pom, files, jdk) => {
    expect(toolchainOf({ 'pom.xml': pom, ...files })).toBe(`maven:3-eclipse-temurin-${jdk}`);
  });
});

test.each([
  ['', '', 'gradle:8-jdk17'],
  ['6.8.3', 'sourceCompatibility = 1.8', 'gradle:6-jdk11'],
  ['7.6', 'sourceCompatibility = JavaVersion.VERSION_1_7', 'gradle:7-jdk8'],
  ['8.10', 'kotlin { jvmToolchain(21) }', 'gradle:8-jdk21'],
  ['9.1.0', 'languageVersion = JavaLanguageVersion.of(8)', 'gradle:9-jdk17'],
])('Gradle %j with %j runs in %s', (version, script, toolchain) => {
  const wrapper = {
    'gradle/wrapper/gradle-wrapper.properties': `distributionUrl=x/gradle-${version}-bin.zip`,
  };
  expect(toolchainOf({ 'build.gradle.kts': script, ...wrapper })).toBe(toolchain);
});

test("commits share an image until a module's POM changes", () => {
  const keyWith = (files: Files) => plan({ ...mavenBuild, ...sources, ...files }).key;
  expect(keyWith({ 'core/src/test/resources/pom.xml': '<project/>' })).toBe(keyWith({}));
  expect(keyWith({ 'core/pom.xml': '<project/>' })).not.toBe(keyWith({}));
});

test('changed test classes run alone, unless one is the base of others', () => {
  const base = 'core/src/test/java/a/ParserTest.java';
  const { tests } = plan({ ...mavenBuild, ...sources, [base]: 'public abstract class ParserTest {}' });
  const changed = ['core/src/test/java/a/SumTest.java', 'core/src/test/java/a/Helper.java'];
  expect(tests?.only?.(changed)).toContain("'-Dtest=SumTest,SumTest$*'");
  expect(tests?.only?.([...changed, base])).toBeNull();
  expect(tests?.only?.(['core/src/test/resources/a.json', "core/src/test/java/a';Test.java"])).toBeNull();
});

describe.each([
  ['mvn', mavenBuild, 'target/surefire-reports'],
  ['gradle', gradleBuild, 'build/test-results/test'],
])('the command for %s', (program, build, folder) => {
  const report = (name: string, body = '') =>
    `<testsuite><testcase name="${name}">${body}</testcase></testsuite>`;
  const write = (module: string, text: string) =>
    `mkdir -p ${module}/${folder}; echo '${text}' >${module}/${folder}/TEST-a.xml`;

  /** Runs it with a script in place of the build tool, where an earlier run has left a report. */
  async function run(script: string) {
    await using tmp = tempFolder({ [program]: script, [`old/${folder}/TEST-old.xml`]: report('stale') });
    execFileSync('chmod', ['+x', `${tmp.path}/${program}`]);
    const { command = '', reportPath = '' } = plan({ ...build, ...sources }).tests ?? {};
    const moved = (text: string) => text.replaceAll('/tmp/', `${tmp.path}/`);
    const env = { ...process.env, PATH: `${tmp.path}:${process.env.PATH}` };
    const { status } = spawnSync('sh', ['-c', moved(command)], { cwd: tmp.path, env });
    const results = parseJunit(readFileSync(moved(reportPath), 'utf8'));
    return [status, ...results.map((result) => `${result.name} ${result.status}`).sort()];
  }

  test("reads every module's report and no stale one", async () => {
    expect(await run(`${write('a', report('a'))}; ${write('b/c', report('c'))}`)).toEqual([
      0,
      'a passed',
      'c passed',
    ]);
  });

  test('fails if a test fails, and reports a module that does not build', async () => {
    expect(await run(write('a', report('a', '<failure/>')))).toEqual([1, 'a failed']);
    expect(await run(`${write('a', report('a'))}; exit 1`)).toEqual([1, 'a passed', 'build error']);
  });
});

test.each([
  ['[1] java.lang.Object@1b6d3586', '[1] java.lang.Object'],
  ['sum[0: [I@7ad041f3, [La.B$C;@251a69d7]', 'sum[0: [I, [La.B$C;]'],
  ['[2] a.B$$Lambda$14/0x0000000800c03000@5e9f23b4', '[2] a.B$$Lambda'],
  ['[3] user@face.example', '[3] user@face.example'],
])('the test %s is named %s', (name, stable) => {
  const [result] = parseJunit(`<testsuite><testcase classname="T" name="${name}"/></testsuite>`);
  expect(result?.name).toBe(`T::${stable}`);
});
