import { useQuery } from '@tanstack/react-query';
import Link from 'next/link';
import { api } from '@/components/api/client';
import { routes } from '@/components/api/routes';

/** Ends the line that describes a run, if the run is an arm. */
export function ItsExperiment({ runId }: { runId: string }) {
  const found = useQuery(api.experiments.ofRun.queryOptions({ runId })).data;
  return (
    found && (
      <>
        , as the arm {found.arm} of{' '}
        <Link href={routes.experiment(found.id)} className="link">
          {found.id}
        </Link>
      </>
    )
  );
}
