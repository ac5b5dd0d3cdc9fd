import { NeedsFullAccess } from '@/components/access/caller';
import { NewExperimentScreen } from '@/components/experiments/new-experiment-screen';

export const metadata = { title: 'New experiment' };

export default function Page() {
  return (
    <NeedsFullAccess action="Launching an experiment">
      <NewExperimentScreen />
    </NeedsFullAccess>
  );
}
