import { useMutation, useQuery } from '@tanstack/react-query';
import {
  Archive,
  ArchiveRestore,
  Ban,
  CopyPlus,
  GitCompareArrows,
  Play,
  RotateCcw,
  Trash2,
} from 'lucide-react';
import { useRouter } from 'next/navigation';
import { api, type Outputs, trpc } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { RejudgeRun } from '@/components/rejudge/rejudge-run';
import { Button, ButtonLink } from '@/components/ui/button';
import { FormDialog } from '@/components/ui/form-dialog';
import { Notice } from '@/components/ui/states';
import { isOver } from '@/server/domain/run';
import { listSome, plural } from '@/server/domain/words';
import { ExportRun } from './export-run';
import { PaceRun } from './pace-run';
import { RestartRun } from './restart-run';

type Run = Outputs['runs']['get'];

function ItsForks({ runId }: { runId: string }) {
  const forks = useQuery(api.runs.forks.queryOptions({ runId })).data ?? [];
  return (
    forks.length > 0 && (
      <Notice tone="warn" title={`This also deletes ${plural(forks.length, 'fork')}`}>
        {listSome(forks)}
      </Notice>
    )
  );
}

function PutAway({ run }: { run: Run }) {
  const router = useRouter();
  const archive = useMutation(api.runs.archive.mutationOptions({ onError: ({ message }) => alert(message) }));
  const label = run.archivedAt ? 'Restore from the archive' : 'Archive';
  return (
    <div className="flex">
      <Button
        variant="quiet"
        aria-label={label}
        title={label}
        onClick={() => archive.mutate({ runId: run.id, archived: !run.archivedAt })}
      >
        {run.archivedAt ? <ArchiveRestore /> : <Archive />}
      </Button>
      <FormDialog
        trigger={
          <Button variant="quiet" aria-label="Delete" title="Delete">
            <Trash2 />
          </Button>
        }
        title={`Delete ${run.id}?`}
        description="Its attempts, transcripts, patches and logs are removed for good. To keep them, archive it instead."
        action="Delete run"
        danger
        submit={async () => {
          await trpc.runs.delete.mutate({ runId: run.id });
          router.replace('/');
        }}
      >
        <ItsForks runId={run.id} />
      </FormDialog>
    </div>
  );
}

export function RunActions({ run }: { run: Run }) {
  const { id, kind, status, counts } = run;
  return (
    <>
      {status === 'cancelled' && kind !== 'import' && counts.pending > 0 && (
        <RestartRun
          run={run}
          how="resume"
          trigger={
            <Button>
              <Play /> Resume
            </Button>
          }
        />
      )}
      {isOver(status) &&
        kind !== 'import' &&
        !run.labels.includes('stopped_early') &&
        counts.technical_failure > 0 && (
          <RestartRun
            run={run}
            how="retry"
            trigger={
              <Button>
                <RotateCcw /> Retry failures
              </Button>
            }
          />
        )}
      {!isOver(status) && <PaceRun run={run} />}
      {kind === 'run' && (
        <ButtonLink href={routes.launch({ from: id })}>
          <CopyPlus /> Run again
        </ButtonLink>
      )}
      {kind !== 'validation' && (
        <>
          <ButtonLink href={routes.compare({ b: id })}>
            <GitCompareArrows /> Compare
          </ButtonLink>
          {isOver(status) && <RejudgeRun runId={id} />}
        </>
      )}
      <ExportRun runId={id} />
      {isOver(status) ? (
        <PutAway run={run} />
      ) : (
        <FormDialog
          trigger={
            <Button>
              <Ban /> Cancel run
            </Button>
          }
          title="Cancel this run?"
          description="Running attempts stop and queued ones do not start. Verdicts so far are kept, and you can resume later."
          action="Cancel run"
          danger
          submit={() => trpc.runs.cancel.mutate({ runId: id })}
        />
      )}
    </>
  );
}
