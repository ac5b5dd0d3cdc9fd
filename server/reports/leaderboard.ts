import { pick } from 'es-toolkit';
import type { Db } from '@/server/db/client';
import type { Dataset } from '@/server/db/datasets';
import { scoredRuns } from '@/server/db/run-summary';
import { type PairedAnswer, pairRuns } from '@/server/domain/comparison';
import { holm } from '@/server/domain/comparison/paired';
import { runFacts, runFigures } from './run-facts';

const ALPHA = 0.05;
/** A ranked run needs this share of the largest run's tasks, so that a lucky run on a few tasks cannot lead. */
const LEAST_COVERAGE = 0.9;

type Scored = Awaited<ReturnType<typeof scoredRuns>>[number];

const isOracle = ({ run }: Scored) => run.labels.includes('oracle');

/** Each run minus the leader, as Compare gives it. Only two runs' attempts are in memory at a time. */
async function againstLeader(db: Db, leader: Scored, others: Scored[]) {
  const leading = await runFacts(db, leader.run);
  const found: [string, PairedAnswer][] = [];
  for (const { run } of others) {
    const { answer } = pairRuns(leading, await runFacts(db, run));
    if (answer.tasks > 0) found.push([run.id, answer]);
  }
  const corrected = holm(found.map(([, result]) => result.p_value));
  return new Map(
    found.map(([id, answer], i) => {
      const p = corrected[i] ?? 1;
      const mayBeChance = answer.on_these_repositories !== 'inconclusive' && found.length > 1 && p >= ALPHA;
      return [id, { ...answer, holm_p_value: p, may_be_chance: mayBeChance }];
    }),
  );
}

/** Ranked runs first, then partial runs, then oracles. Technical failures count as not resolved. */
export async function leaderboard(db: Db, dataset: Dataset) {
  const scored = (await scoredRuns(db, dataset.id)).sort((x, y) => y.rate.value - x.rate.value);
  const contenders = scored.filter((one) => !isOracle(one));
  const widest = Math.max(0, ...contenders.map(({ tasks }) => tasks));
  const ranked = contenders.filter(({ tasks }) => tasks >= LEAST_COVERAGE * widest);
  const partial = contenders.filter((one) => !ranked.includes(one));
  const [leader, ...others] = [...ranked, ...partial];
  const results = leader && others.length > 0 ? await againstLeader(db, leader, others) : null;

  const own = new Map<string, Awaited<ReturnType<typeof runFigures>>>();
  for (const { run } of scored) own.set(run.id, await runFigures(db, run, dataset.format));

  const rows = [...ranked, ...partial, ...scored.filter(isOracle)].map((one) => {
    const { run, counts, rate, spend } = one;
    const isPriced = spend.complete && spend.known > 0;
    return {
      /** Runs with the same rate share a rank. */
      rank: ranked.includes(one) ? 1 + ranked.findIndex((other) => other.rate.value === rate.value) : null,
      unranked: ranked.includes(one) ? null : isOracle(one) ? ('oracle' as const) : ('partial' as const),
      ...pick(run, ['id', 'title', 'kind', 'status', 'labels']),
      ...pick(one, ['rate', 'adjusted', 'counts', 'flagged', 'tasks']),
      /** Null where no model was called. */
      spend: spend.known > 0 || !spend.complete ? spend : null,
      cost_per_attempt: isPriced ? spend.known / rate.judged : null,
      cost_per_resolved: isPriced && counts.resolved > 0 ? spend.known / counts.resolved : null,
      setting: own.get(run.id)?.setting ?? null,
      figures: own.get(run.id)?.figures ?? [],
      against_leader: results?.get(run.id) ?? null,
    };
  });
  return {
    dataset: { id: dataset.id, name: dataset.name, tasks: dataset.taskCount },
    leader: leader?.run.id ?? null,
    runs: rows,
  };
}

export type Leaderboard = Awaited<ReturnType<typeof leaderboard>>;
