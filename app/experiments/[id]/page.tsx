import { ExperimentScreen } from '@/components/experiments/experiment-screen';

type Props = { params: Promise<{ id: string }> };

export async function generateMetadata({ params }: Props) {
  return { title: decodeURIComponent((await params).id) };
}

export default async function Page({ params }: Props) {
  return <ExperimentScreen id={decodeURIComponent((await params).id)} />;
}
