import { groupBy } from 'es-toolkit';
import { Info, OctagonAlert, Pause, RotateCcw } from 'lucide-react';
import { RestartRun } from '@/components/runs/restart-run';
import { Button } from '@/components/ui/button';
import { Notice } from '@/components/ui/states';
import { isOver, withoutCommands } from '@/server/domain/run';
import { plural } from '@/server/domain/words';
import { ResumeExperiment } from './experiment-actions';
import type { Experiment, Result } from './result';

/** Why the experiment stands still, beside what mends it. */
export function PauseNotice({ experiment }: { experiment: Experiment }) {
  const { statusReason, suggestedCap, arms } = experiment;
  if (!statusReason) return null;
  const paused = arms.find(({ run, isWaiting }) => run.status === 'paused' && !isWaiting);
  const action =
    suggestedCap !== null ? (
      <ResumeExperiment
        experiment={experiment}
        trigger={<Button variant="primary">Raise the cap and resume</Button>}
      />
    ) : (
      paused && (
        <RestartRun
          run={paused.run}
          how="resume"
          trigger={<Button variant="primary">Resume that arm</Button>}
        />
      )
    );
  return (
    <Notice tone="warn" icon={Pause} title="This experiment is paused" action={action}>
      {withoutCommands(statusReason)}
    </Notice>
  );
}

export function FailureNotice({ experiment }: { experiment: Experiment }) {
  const arms = experiment.arms.filter(
    ({ run, stopped }) => run.counts.technical_failure > 0 && isOver(run.status) && !stopped,
  );
  if (arms.length === 0) return null;
  return (
    <Notice tone="warn" title="Technical failures count as not resolved until they are retried">
      <div className="mt-1.5 flex flex-wrap gap-2">
        {arms.map(({ name, run }) => (
          <RestartRun
            key={name}
            run={run}
            how="retry"
            trigger={
              <Button>
                <RotateCcw /> Retry {plural(run.counts.technical_failure, 'failure')} of {name}
              </Button>
            }
          />
        ))}
      </div>
    </Notice>
  );
}

/** The arms' rows say these already. */
const SAID = ['incomplete', 'stopped_early', 'oracle'];

/** Each once, with the arms that it is about unless that is all of them. */
function warningsOf({ comparisons }: Result, unfair: boolean): string[] {
  const all = comparisons.flatMap(({ arm, warnings }) =>
    warnings
      .filter((one) => one.unfair === unfair && !SAID.includes(one.code))
      .map(({ message }) => ({ arm, message })),
  );
  return Object.entries(groupBy(all, ({ message }) => message)).map(([message, about]) => {
    const names = about.map(({ arm }) => arm).join(', ');
    return about.length === comparisons.length || message.startsWith(names)
      ? message
      : `${names}: ${message}`;
  });
}

/** Whatever should make a reader doubt the result. */
export function Warnings({ result }: { result: Result }) {
  const [unfair, notes] = [warningsOf(result, true), warningsOf(result, false)];
  return (
    <>
      {unfair.length > 0 && (
        <Notice tone="fail" icon={OctagonAlert} title="Not every arm had the baseline’s conditions">
          {unfair.join('\n')}
        </Notice>
      )}
      {notes.length > 0 && (
        <Notice tone="neutral" icon={Info} title="Limits of this result">
          {notes.join('\n')}
        </Notice>
      )}
    </>
  );
}
