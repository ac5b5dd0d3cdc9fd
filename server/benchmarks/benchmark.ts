import type { Answer } from '@/server/domain/answers';
import type { Problem } from '@/server/domain/errors';
import type { EventBody, PublicTestRun, Role, StopReason } from '@/server/domain/events';
import type { BenchmarkRole } from '@/server/domain/model-settings';
import type { RunConfig, RunConfigInput, RunDefaults } from '@/server/domain/run-config';
import type { RunFacts } from '@/server/domain/run-facts';
import type { Scoreboard } from '@/server/domain/scoreboard';
import type { Labels, PublicTask } from '@/server/domain/task';
import type { Buckets, DeclaredTests, TestResult } from '@/server/domain/tests';
import type { Judgement } from '@/server/domain/verdict';
import type { KnownDataset } from '@/server/files/hugging-face';
import type { DatasetSource } from '@/server/files/source';
import type { TreeFile } from '@/server/files/tree';
import type { ImageSource } from '@/server/sandbox/image-source';
import type { Workspace } from '@/server/sandbox/workspace';
import type { Solver } from '@/server/solvers/solver';
import type { ModelAccess, TaskContext } from './task-context';

export type { ModelAccess, TaskContext, Warm } from './task-context';

/** A task as a reader produces it. `sealed` is JSON that only its benchmark understands. */
export interface TaskDraft {
  /** The benchmark's own id. It is sealed: some ids name the fix commit. */
  id: string;
  /** Where it was read, for messages. */
  origin: Pick<Problem, 'file' | 'line'>;
  title: string;
  labels: Labels;
  image: ImageSource;
  public: PublicTask;
  sealed: unknown;
}

export interface ReadContext {
  /** Stores bytes with the task that is yielded next, and returns their SHA-256. */
  putBlob(content: Buffer): Promise<string>;
  /** As `putBlob`, for a file too large for memory. Returns the hashes of its parts, in order. */
  putParts(file: string): Promise<string[]>;
  /** Rejects the import, but lets reading go on so that all problems are reported together. */
  report(this: void, problem: Problem): void;
  /** Tells the user something that does not stop the import. */
  warn(this: void, problem: Problem): void;
  /** Replaces the registry namespace of images that are derived from a task's id. */
  imageRepository?: string;
  /** What paths in the file are relative to. Absent where the file may name no path on this machine. */
  baseFolder?: string;
  /** The folder or archive of the benchmark's own grading scripts, where the user names one. */
  scripts?: { path: string; displayName?: string };
  /** Whether what grading needs may be fetched. An inspection fetches nothing. */
  mayDownload?: boolean;
}

/** One grading of one candidate, with everything needed to derive its verdict again. */
export interface Grading {
  judgement: Judgement;
  results: TestResult[];
  scores?: Record<string, number>;
  command: string | null;
  exitCode: number | null;
  log: Buffer;
  /** What was graded, once the parts that grading leaves out are gone. */
  gradedCandidate: Buffer;
  /** The benchmark's own JSON: what its verdict rule needs beside the log and the task. */
  evidence: unknown;
  /** Further files that back the verdict, by name. */
  artifacts: Record<string, Buffer>;
}

export interface StoredGrading extends Pick<Grading, 'log' | 'evidence' | 'artifacts'> {
  /** Both are null for an imported log that came without its patch. */
  candidate: Buffer | null;
  graded: Buffer | null;
}

export type Judged = Pick<Grading, 'judgement' | 'results' | 'scores'>;

export interface Derived extends Judged {
  /** The graded patch is not what screening makes of the candidate. */
  screeningDiffers?: boolean;
}

/** What a benchmark's own harness left of one grading. */
export interface HarnessResult extends Pick<Grading, 'log' | 'artifacts'> {
  patch: Buffer | null;
  /** The transcript, where the harness keeps one. */
  events?: { role: Role; body: EventBody }[];
}

/** Readers of each task's samples, by the task's id. */
export type ResultsByTask = Map<string, (() => Promise<HarnessResult>)[]>;

/** A whole run in a harness's results file. */
export interface HarnessRun {
  byTask: ResultsByTask;
  title: string;
  /** As far as the file tells it. */
  config: RunConfigInput;
  /** Of the file's content. */
  hash: string;
}

export interface SmokeCheck {
  name: string;
  ok: boolean;
  detail: string;
}

/** The sealed half, as people see it on a task's page. */
export interface SealedSummary {
  declared: DeclaredTests;
  reference: string | null;
  hiddenPaths: string[];
  testCommand: string | null;
  /** What a simulated user is told, in Markdown. */
  scenario?: string;
}

interface AnyTask {
  summary(): SealedSummary;
  /** The hidden tests' source, so that a report can keep it out of what it shows. */
  hiddenTests?(getBlob: TaskContext['getBlob']): Promise<{ files: TreeFile[]; patch?: Buffer }>;
  /** The verdict of an earlier grading, from its files alone. Throws if they contradict each other. */
  derive(stored: StoredGrading): Derived;
  /** Grades a log that the benchmark's own harness wrote. */
  gradeLog?(log: Buffer, candidate: Buffer | null, artifacts?: Grading['artifacts']): Grading;
}

/** What a workspace holds beside the untouched task. */
export interface EarlierWork {
  /** The candidate that an earlier turn chose. */
  candidate: Buffer | null;
  /** Diffs on top of it, made before an interruption. */
  steps: readonly Buffer[];
}

export const inOrder = ({ candidate, steps }: EarlierWork): Buffer[] =>
  candidate ? [candidate, ...steps] : [...steps];

interface TaskWithWorkspace extends AnyTask {
  /** The reference fix as a candidate, where the task has one. */
  reference: Buffer | null;
  /** Checks that the task can be graded in its image, for `init`. */
  smokeCheck(context: TaskContext): Promise<SmokeCheck[]>;
  /** Starts fresh containers, so it can be repeated. */
  grade(candidate: Buffer, context: TaskContext): Promise<Grading>;
  /** The real failures, in a few thousand characters, for `--feedback full`. */
  describeFailures(grading: Grading): string;
}

/** The solver edits files. Its candidate, a patch or one file's text, is all that grading needs. */
export interface FilesTask extends TaskWithWorkspace {
  kind: 'files';
  openWorkspace(context: TaskContext, earlier: EarlierWork): Promise<Workspace>;
  /** Its output is shown to models, so it must run in a container without hidden tests or the reference fix. */
  runPublicTests(
    candidate: Buffer,
    commands: readonly string[],
    context: TaskContext,
  ): Promise<PublicTestRun[]>;
  /** The task's files that this run keeps from its solvers. */
  withheldPaths?(config: RunConfig): string[];
  /** The version of the grading rules. Set it where the same candidate always gets the same result. */
  repeatableUnder?(): string;
  /** The files that a solver starts with, where the store holds them and not only the image. */
  publicFiles?(getBlob: TaskContext['getBlob']): Promise<TreeFile[]>;
  /** The candidate that leaves these files, for a prediction that is a whole folder. */
  candidateFrom?(files: readonly TreeFile[], getBlob: TaskContext['getBlob']): Promise<Buffer>;
}

/** A solver's containers, still running after its candidate was captured. Call one of the two, once. */
export interface LiveEnvironment {
  grade(context: TaskContext): Promise<Grading>;
  discard(): void;
}

/**
 * The solver changes a running system. Its candidate records only the files, so the live containers are what
 * gets tested. `grade` restores the record, for when they are gone.
 */
export interface EnvironmentTask extends TaskWithWorkspace {
  kind: 'environment';
  /** Capturing a candidate hands the containers to `keep`. */
  openWorkspace(
    context: TaskContext,
    earlier: EarlierWork,
    keep: (candidate: Buffer, live: LiveEnvironment) => void,
  ): Promise<Workspace>;
}

/** The executor's model talks with a simulated user. The record of that is the candidate. */
export interface ConversationTask extends AnyTask {
  kind: 'conversation';
  converse(context: TaskContext, models: ModelAccess): Promise<{ candidate: Buffer; stopReason: StopReason }>;
  grade(candidate: Buffer, context: TaskContext, models: ModelAccess): Promise<Grading>;
}

/** One stored task, opened by its benchmark. */
export type OpenTask = FilesTask | EnvironmentTask | ConversationTask;

export interface StoredTask {
  public: PublicTask;
  sealed: unknown;
  labels?: Labels;
}

export interface Prediction {
  taskId: string;
  candidate: Buffer;
  model: string | null;
  /** The candidate is only what follows the task's `starter`. */
  continuesStarter?: boolean;
  /** A whole folder, in place of `candidate`. Its task turns it into one. */
  files?: TreeFile[];
}

export interface DatasetVerification {
  /** What was checked: in a sentence that holds if there is no problem, and in figures. */
  summary: string;
  counts: Record<string, string | number>;
  files: number;
  problems: Problem[];
}

export interface PredictionFormat {
  /** Yields them in file order. Throws an `InputError`. */
  read(path: string, displayName?: string): AsyncIterable<Prediction>;
  /** Writes one file. Predictions come task by task, and sample by sample. */
  write(predictions: AsyncIterable<Prediction>, path: string): Promise<void>;
}

/** What the benchmark's own harness writes, for `import-run`. */
export interface ResultsFormat {
  /** The files that a folder of results holds, for people. */
  layout: string;
  find?(root: string): Promise<ResultsByTask>;
  /** In place of `find`, where the harness writes tasks and results together. Null if `place` holds no run. */
  findRun?(place: string): Promise<HarnessRun | null>;
}

export type GradedTurn = Pick<Grading, 'log' | 'evidence' | 'artifacts'>;

export interface ReportRequest {
  task: StoredTask;
  /** The grading of the code that the turn starts from. Null for the untouched task. */
  start: GradedTurn | null;
  mode: 'verdict' | 'full';
  context: TaskContext;
}

/**
 * For a benchmark whose turns evolve the code, and are not further tries at one fix. No role remembers an earlier
 * turn. The proposer has tools and its own copy of the files, and coders get its requirements alone.
 */
export interface TurnRules {
  /** Whether the next turn starts from the candidate with these scores, or from the last that was kept. */
  keeps(scores: Record<string, number>): boolean;
  /** What every turn, the first included, is told of the graded tests. It takes the place of the usual feedback. */
  report(request: ReportRequest): Promise<string>;
}

export type SelectedTasks = readonly { name: string; labels: Labels; image?: ImageSource }[];

/** Where a benchmark's runs differ from others. */
export interface RunRules {
  /** Its own settings for runs in which a model solves. */
  defaults?(): RunDefaults;
  /** The models that it calls itself, each with whether a task needs it. */
  roles?: Partial<Record<BenchmarkRole, (labels: Labels) => boolean>>;
  /** A solver that only its tasks can use. */
  solver?: Solver;
  turns?: TurnRules;
  /** Throws, with the fix, if these tasks lack something that running needs. */
  check?(tasks: SelectedTasks, config?: RunConfig): void;
  /** Where a run gives these tasks less than they ask for, which may change results. A sentence each. */
  cautions?(tasks: SelectedTasks, config: RunConfig): string[];
  /** Its tasks are files that share one image and grade in milliseconds, so attempts are worth batching. */
  gradesQuickly?: boolean;
  /** Variables that change how a worker grades. A run whose caller has one gets a worker of its own. */
  workerVariables?: readonly string[];
}

export interface ExportedAttempt {
  taskId: string;
  sample: number;
  isFinished: boolean;
  verdict: Judgement['verdict'];
  reason: string | null;
  explanation: string | null;
  buckets: Buckets;
  /** A safe name for the task's folder. */
  folder: string;
  hasPatch: boolean;
  candidate(): Promise<Buffer | null>;
  /** A file of its grading: `eval.log`, or one of `Grading.artifacts`. */
  artifact(name: string): Promise<Buffer | undefined>;
}

export interface ExportedRun {
  id: string;
  /** Its title, safe as a folder's name. */
  name: string;
  createdAt: Date;
  benchmark: Benchmark;
  /** Of the whole dataset, in order. */
  taskIds: string[];
  sealed(taskId: string): Promise<unknown>;
  /** Task by task, and sample by sample. */
  attempts: ExportedAttempt[];
}

/** A form of `export --as` that the benchmark's own tools read. */
export interface BenchmarkExport {
  name: string;
  title: string;
  description: string;
  kind: 'file' | 'folder';
  /** Of a downloaded file. */
  extension?: string;
  /** Whether to offer it for a run on tasks like this one. Default: for the benchmark that lists it. */
  suits?(benchmark: Benchmark, sealed: unknown): boolean;
  /** `path` is a file to create, or an empty folder. */
  write(run: ExportedRun, path: string): Promise<void>;
}

export interface Benchmark {
  /** The name that `--format` takes and that datasets store. */
  format: string;
  title: string;
  /** What its candidates are. Default: patches. */
  answer?: Answer;
  recognises(source: DatasetSource): Promise<boolean>;
  read(source: DatasetSource, context: ReadContext): AsyncIterable<TaskDraft>;
  open(task: StoredTask): OpenTask;

  /** What `import` fetches by a short name. */
  knownDatasets?: readonly KnownDataset[];
  /** Checks a source against the hashes that it declares, and stores nothing. */
  verify?(source: DatasetSource, split?: string): Promise<DatasetVerification>;
  predictions?: PredictionFormat;
  /** Default: SWE-bench's folders of logs. */
  results?: ResultsFormat;
  runs?: RunRules;
  /** Its own metrics. It is also asked while a run is under way, and of evidence from elsewhere. */
  scoreboard?: (facts: RunFacts) => Scoreboard;
  exports?: readonly BenchmarkExport[];
}
