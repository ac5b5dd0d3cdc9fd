import { Check, CirclePause, LoaderCircle } from 'lucide-react';
import type { Outputs } from '@/components/api/client';
import type { Mark } from '@/components/ui/badge';

export type Question = Outputs['questions']['list'][number];

export const QUESTION_MARKS: Record<Question['status'], Mark> = {
  running: { label: 'Asking', tone: 'accent', icon: LoaderCircle },
  stopping: { label: 'Stopping', tone: 'neutral', icon: LoaderCircle },
  paused: { label: 'Paused', tone: 'warn', icon: CirclePause },
  finished: { label: 'Finished', tone: 'neutral', icon: Check },
};

export const isUnderWay = ({ status }: Question): boolean => status === 'running' || status === 'stopping';

/** Questions are no part of a run, so its live updates do not cover them. */
export const refreshMs = (questions: readonly Question[]): number =>
  questions.some(isUnderWay) ? 1000 : 20_000;
