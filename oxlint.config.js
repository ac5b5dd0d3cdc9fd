import { readdirSync } from 'node:fs';
import { defineConfig } from 'oxlint';

/** The folders of server/, highest first. Each imports only from those after it. */
const LAYERS =
  `cli routers web install workers mining analysis experiments runs attempts reports datasets images queue
  benchmarks environments solvers models db grading sandbox client compat files system domain`.split(/\s+/);

const foldersIn = (folder) =>
  readdirSync(new URL(folder, import.meta.url), { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => name);

const unplaced = foldersIn('server').filter((folder) => !LAYERS.includes(folder));
if (unplaced.length > 0) throw new Error(`Add server/${unplaced[0]} to LAYERS in oxlint.config.js.`);

const subfolders = (folder) => foldersIn(`server/${folder}`).map((name) => `${folder}/${name}`);

/** Parts of server/ that only the folders in `users` may import. */
const PRIVATE = [
  {
    parts: subfolders('benchmarks').filter((part) => part !== 'benchmarks/repository'),
    users: ['benchmarks'],
    message: 'A benchmark is known only through the registry, benchmarks/index.ts.',
  },
  {
    parts: subfolders('models/protocols'),
    users: ['models'],
    message: 'A protocol is known only through the registry.',
  },
  {
    parts: ['sandbox/docker'],
    // install/ sets up a Docker engine on this machine.
    users: ['sandbox', 'install'],
    message: 'Use the back-end interface in server/sandbox.',
  },
  {
    parts: ['db'],
    users: [...LAYERS.filter((folder) => folder !== 'solvers'), 'app', 'components'],
    message: "A solver must have no way to a task's sealed half.",
  },
];

const FRONT_END = { regex: '^@/(app|components|tests)/', message: 'server/ does not import from its users.' };
const DOCKERODE = { regex: '^dockerode$', message: 'Only server/sandbox/docker talks to Docker.' };
const FRAMEWORKS = {
  regex: '^(next|react|@trpc|drizzle-orm)(/|$)',
  message: 'domain/ is free of frameworks.',
};

/** What the files in `path`, such as server/db/views, may not import, by the alias or by a relative path. */
function importRules(path) {
  const [top, ...below] = path.split('/');
  const folder = top === 'server' ? below[0] : top;
  const server = top === 'server' ? `(@/server/|(\\.\\./){${below.length}})` : '(@/|(\\.\\./)+)server/';
  const above = LAYERS.slice(0, Math.max(LAYERS.indexOf(folder), 0));
  const closed = [
    { parts: above, message: `That folder lies above ${folder}/.` },
    ...PRIVATE.filter(({ users }) => !users.includes(folder)),
  ].filter(({ parts }) => parts.length > 0);
  const patterns = [
    ...closed.map(({ parts, message }) => ({ regex: `^${server}(${parts.join('|')})(/|$)`, message })),
    top === 'server' && FRONT_END,
    !path.startsWith('server/sandbox/docker') && DOCKERODE,
    folder === 'domain' && FRAMEWORKS,
  ].filter(Boolean);
  const files = [top === 'server' ? `${path}/*` : `${path}/**`];
  return { files, rules: { 'no-restricted-imports': ['error', { patterns }] } };
}

const withDescendants = (folder) => [folder, ...subfolders(folder).flatMap(withDescendants)];
const serverPaths = LAYERS.flatMap(withDescendants).map((folder) => `server/${folder}`);

const errors = (prefix, names) =>
  Object.fromEntries(names.split(/\s+/).map((name) => [prefix + name, 'error']));

export default defineConfig({
  plugins: ['typescript', 'import', 'react', 'unicorn'],
  // Only the rules named below.
  categories: { correctness: 'off' },
  options: { typeAware: true },
  ignorePatterns: ['examples', '/experiments', 'tests/**/fixtures', 'next-env.d.ts'],
  rules: {
    ...errors('', 'no-var prefer-rest-params prefer-spread no-array-constructor no-unused-expressions'),
    ...errors(
      'typescript/',
      `ban-ts-comment no-duplicate-enum-values no-empty-object-type no-explicit-any no-extra-non-null-assertion
      no-misused-new no-namespace no-non-null-asserted-optional-chain no-require-imports no-this-alias
      no-unnecessary-type-constraint no-unsafe-declaration-merging no-unsafe-function-type
      no-wrapper-object-types prefer-as-const prefer-namespace-keyword triple-slash-reference`,
    ),
    'prefer-const': ['error', { destructuring: 'all' }],
    eqeqeq: ['error', 'smart'],
    'no-unused-vars': [
      'error',
      { argsIgnorePattern: '^_', ignoreRestSiblings: true, ignoreUsingDeclarations: true },
    ],
  },
  overrides: [
    {
      files: ['{app,components,server,scripts,bench}/**'],
      rules: errors(
        'typescript/',
        `await-thenable no-array-delete no-base-to-string no-duplicate-type-constituents no-floating-promises
        no-for-in-array no-implied-eval no-misused-promises no-redundant-type-constituents
        no-unnecessary-type-assertion no-unsafe-argument no-unsafe-assignment no-unsafe-call
        no-unsafe-enum-comparison no-unsafe-member-access no-unsafe-return no-unsafe-unary-minus
        only-throw-error prefer-promise-reject-errors require-await restrict-plus-operands
        restrict-template-expressions unbound-method`,
      ),
    },
    {
      files: ['{app,components,server}/**'],
      rules: {
        'import/no-cycle': 'error',
        'import/no-duplicates': ['error', { preferInline: true }],
        'unicorn/no-useless-spread': 'error',
      },
    },
    {
      files: ['{app,components}/**'],
      rules: errors(
        'react/',
        `rules-of-hooks exhaustive-deps static-components use-memo preserve-manual-memoization immutability
        globals refs set-state-in-effect error-boundaries purity set-state-in-render unsupported-syntax`,
      ),
    },
    ...['app', 'components', ...serverPaths].map(importRules),
    {
      // Node.js preloads these with --require, in versions that have no other kind of module.
      files: ['server/grading/witness/node/*.cjs'],
      rules: { 'typescript/no-require-imports': 'off' },
    },
    {
      // Dockerfiles hold the text of these, so they can load no schema for the JSON that they read.
      files: ['server/environments/languages/javascript/*.cjs'],
      rules: {
        'typescript/no-require-imports': 'off',
        'typescript/no-unsafe-assignment': 'off',
        'typescript/no-unsafe-member-access': 'off',
        'typescript/no-unsafe-return': 'off',
      },
    },
    { files: ['{tests,e2e}/**'], rules: { 'typescript/no-explicit-any': 'off' } },
  ],
});
