import { sumBy } from 'es-toolkit';
import { Ban, CopyPlus, Play, Trash2 } from 'lucide-react';
import { useRouter } from 'next/navigation';
import type { ReactNode } from 'react';
import { useReadOnly } from '@/components/access/caller';
import { trpc } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { ExperimentReport } from '@/components/compare/final-report';
import { Button, ButtonLink } from '@/components/ui/button';
import { FormDialog } from '@/components/ui/form-dialog';
import { isOver } from '@/server/domain/run';
import { plural } from '@/server/domain/words';
import { AddArm } from './add-arm';
import { CapField } from './cap-field';
import type { Experiment } from './result';

export function ResumeExperiment({ experiment, trigger }: { experiment: Experiment; trigger: ReactNode }) {
  const resumed = experiment.result.arms.filter(({ status, stopped }) =>
    isOver(experiment.status) ? !stopped : !isOver(status),
  );
  const left = sumBy(resumed, ({ unfinished }) => unfinished);
  return (
    <FormDialog
      trigger={trigger}
      title="Resume this experiment?"
      description={`It goes on with ${plural(left, 'unfinished attempt')}. Verdicts so far are kept.`}
      action="Resume experiment"
      startsWork
      submit={({ number }, once) =>
        trpc.experiments.resume.mutate({ id: experiment.id, maxCost: number('cap') ?? null }, once)
      }
    >
      <CapField experiment={experiment} />
    </FormDialog>
  );
}

function DeleteExperiment({ experiment: { id, arms } }: { experiment: Experiment }) {
  const router = useRouter();
  return (
    <FormDialog
      trigger={
        <Button variant="quiet" aria-label="Delete" title="Delete">
          <Trash2 />
        </Button>
      }
      title={`Delete ${id}?`}
      description={`The runs of its ${plural(arms.length, 'arm')} are removed for good, with their forks, transcripts, patches and logs.`}
      action="Delete experiment"
      danger
      submit={async () => {
        await trpc.experiments.delete.mutate({ id });
        router.replace('/experiments');
      }}
    />
  );
}

const CancelExperiment = ({ id }: { id: string }) => (
  <FormDialog
    trigger={
      <Button>
        <Ban /> Cancel
      </Button>
    }
    title="Cancel this experiment?"
    description="Running attempts stop in every arm, and queued ones do not start. Verdicts so far are kept, and you can resume later."
    action="Cancel experiment"
    danger
    submit={() => trpc.experiments.cancel.mutate({ id })}
  />
);

export function ExperimentActions({ experiment }: { experiment: Experiment }) {
  const { id, status, counts } = experiment;
  const report = status === 'finished' && (
    <ExperimentReport experiment={id} failures={counts.technical_failure} />
  );
  if (useReadOnly()) return report;
  return (
    <>
      {status === 'cancelled' && (
        <ResumeExperiment
          experiment={experiment}
          trigger={
            <Button>
              <Play /> Resume
            </Button>
          }
        />
      )}
      <AddArm experiment={experiment} />
      <ButtonLink href={routes.newExperiment({ from: id })}>
        <CopyPlus /> Run again
      </ButtonLink>
      {report}
      {isOver(status) ? <DeleteExperiment experiment={experiment} /> : <CancelExperiment id={id} />}
    </>
  );
}
