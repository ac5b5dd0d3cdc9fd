import type { Outputs } from '@/components/api/client';
import { isOver } from '@/server/domain/run';

export type Experiment = Outputs['experiments']['get'];
export type Result = Experiment['result'];
export type Arm = Result['arms'][number];

/** A result reads every attempt of every arm, so pages ask for it at a steady pace and not at each change. */
export const refreshMs = (shown: Pick<Experiment, 'status'>[]): number =>
  shown.every(({ status }) => isOver(status)) ? 15_000 : 2000;
