import clsx from 'clsx';
import type { ReactNode } from 'react';
import type { Outputs } from '@/components/api/client';
import { LeftOutTasks } from '@/components/runs/left-out';
import { RunLabels } from '@/components/runs/marks';
import { dollars } from '@/server/domain/pricing';
import { plural } from '@/server/domain/words';

type Plan = Outputs['experiments']['preview'];

/** An estimate should not look exact. */
const about = (cost: number | null) => (cost === null ? 'Unknown' : dollars(Number(cost.toPrecision(2))));

interface FigureProps {
  title: string;
  value: string;
  warns: boolean;
  children: ReactNode;
}

const Figure = ({ title, value, warns, children }: FigureProps) => (
  <div className="space-y-1 border-t pt-3">
    <p className="flex items-baseline justify-between gap-4 font-medium">
      {title} <b className={clsx('text-base font-semibold tabular-nums', warns && 'text-warn')}>{value}</b>
    </p>
    <div className="space-y-1.5 text-xs/5 text-muted">{children}</div>
  </div>
);

/** What a launch would find out, and what it would cost. */
export function ExperimentPlan({
  plan,
  datasetName,
  cap,
}: {
  plan: Plan;
  datasetName: string;
  cap?: number;
}) {
  const { arms, cost, detectableGap } = plan;
  const { gap } = detectableGap;
  return (
    <>
      <div role="status" className="text-muted wrap-anywhere">
        <p className="text-xl font-semibold text-ink">{plural(plan.attemptCount, 'attempt')}</p>
        {plural(arms.length, 'arm')} on {plural(plan.taskCount, 'task')} of {datasetName}
      </div>
      <LeftOutTasks groups={plan.leftOut} />
      <Figure
        title="Smallest gap it can detect"
        value={gap === null ? 'None' : plural(Math.round(100 * gap), 'point')}
        warns={gap === null}
      >
        {detectableGap.sentence}
      </Figure>
      <Figure title="Estimated cost" value={about(cost.total)} warns={(cost.total ?? 0) > (cap ?? Infinity)}>
        <ul aria-label="Cost by arm">
          {arms.map(({ name, title, labels, cost: own }) => (
            <li key={name} title={title} className="flex flex-wrap items-center gap-x-2 text-ink">
              <span className="truncate">{name}</span> <RunLabels labels={labels} />
              <span className="ml-auto tabular-nums">{about(own)}</span>
            </li>
          ))}
        </ul>
        <p>
          {cost.sentence} {cap === undefined && cost.total !== 0 && 'There is no spending cap.'}
          {cap !== undefined && (cost.total ?? 0) <= cap && `All arms pause at ${dollars(cap)}.`}
        </p>
      </Figure>
    </>
  );
}
