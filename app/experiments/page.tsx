import { ExperimentsScreen } from '@/components/experiments/experiments-screen';

export const metadata = { title: 'Experiments' };

export default function Page() {
  return <ExperimentsScreen />;
}
