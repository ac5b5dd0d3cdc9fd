import { Check, CirclePause, LoaderCircle } from 'lucide-react';
import type { Outputs } from '@/components/api/client';
import type { Mark } from '@/components/ui/badge';

export type Question = Outputs['questions']['get']['question'];

export const QUESTION_MARKS: Record<Question['status'], Mark> = {
  running: { label: 'Asking', tone: 'accent', icon: LoaderCircle },
  stopping: { label: 'Stopping', tone: 'neutral', icon: LoaderCircle },
  paused: { label: 'Paused', tone: 'warn', icon: CirclePause },
  finished: { label: 'Finished', tone: 'neutral', icon: Check },
};

export const isUnderWay = ({ status }: Question): boolean => status === 'running' || status === 'stopping';
