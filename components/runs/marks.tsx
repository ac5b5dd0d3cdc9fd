import { Ban, CircleCheck, CircleDashed, LoaderCircle, Pause, Tag } from 'lucide-react';
import { Badge, type Mark } from '@/components/ui/badge';
import { sentenceCase } from '@/components/ui/format';
import type { RunLabel, RunStatus } from '@/server/domain/run';

export const STATUS_MARKS: Record<RunStatus, Mark> = {
  queued: { label: 'Queued', tone: 'neutral', icon: CircleDashed },
  running: { label: 'Running', tone: 'accent', icon: LoaderCircle },
  paused: { label: 'Paused', tone: 'warn', icon: Pause },
  finished: { label: 'Finished', tone: 'neutral', icon: CircleCheck },
  cancelled: { label: 'Cancelled', tone: 'neutral', icon: Ban },
};

const LABEL_MEANINGS: Record<RunLabel, string> = {
  stopped_early: 'Its experiment stopped it before the last task. Its intervals allow for that.',
  oracle: 'The solver checks the harness and may see the answer. This is no measure of an agent.',
  imported_logs: 'Verdicts come from logs that another harness wrote.',
  imported_evidence: 'Graded by another installation. Its evidence was verified on import.',
  official_grading: 'Patches were applied whole, with any changes to tests and runner hooks.',
  emulated: 'An image is for another processor than the engine’s. Commands run slower, and may time out.',
  translated:
    'The agent and the provider speak different protocols, so only text and function tools reached the model.',
  fork: 'This goes on from a turn of another run, and never changes that run’s score.',
  provider_changed: 'The run was moved to another provider partway. Its configuration says when.',
  hidden_test_feedback: 'The solver saw results of the hidden tests.',
  no_cpu_limit: 'An engine that worked on this run cannot limit CPU use, so containers could use every core.',
  no_memory_limit: 'An engine that worked on this run cannot limit memory.',
  no_process_limit: 'An engine that worked on this run cannot limit the number of processes.',
};

export const RunLabels = ({ labels }: { labels: RunLabel[] }) =>
  labels.map((label) => (
    <Badge key={label} tone="accent" title={LABEL_MEANINGS[label]}>
      <Tag /> {sentenceCase(label)}
    </Badge>
  ));
