import { Option } from '@commander-js/extra-typings';
import { throttle } from 'es-toolkit';
import type { Db } from '@/server/db/client';
import { runsOfExperiment } from '@/server/db/experiments';
import { type Match, search } from '@/server/db/search';
import { hasBacklog, indexQueued, queueLength, type Scope } from '@/server/db/search/queue';
import { queryOf } from '@/server/domain/search/hits';
import { TEXT_KINDS } from '@/server/domain/search/passages';
import { plural } from '@/server/domain/words';
import { type CommandDefinition, repeatable, wholeNumber } from '../command';
import { listing } from '../format';
import type { Session } from '../session';

const PROGRESS_MS = 5000;

async function indexBacklog(db: Db, runIds: Scope, session: Session): Promise<void> {
  const total = await queueLength(db, runIds);
  const say = (done: number) =>
    session.progress(
      `Indexing earlier transcripts, once: ${plural(Math.max(total - done, 0), 'event')} left`,
    );
  await indexQueued(db, runIds, { onProgress: throttle(say, PROGRESS_MS, { edges: ['leading'] }) });
}

function rowOf({ run_id, task_id, sample, turn, role, step, kind, excerpt }: Match): string[] {
  const place = [turn > 1 && `turn ${turn}`, role !== 'executor' && role, step && `step ${step}`, kind];
  const { before, match, after } = excerpt;
  return [run_id, `${task_id}#${sample}`, place.filter(Boolean).join(', '), before + match + after];
}

export const searchCommand: CommandDefinition = (command, session) =>
  command
    .description('find text in transcripts, commands, outputs and patches, newest attempts first')
    .argument('<text>', 'taken literally, in any case; put -- before text that begins with a dash')
    .option('--run <id>', 'only in this run; may be repeated', repeatable)
    .option('--experiment <id>', "only in this experiment's arms")
    .addOption(new Option('--in <kind>', 'only in this kind of text').choices(TEXT_KINDS))
    .option('--limit <n>', 'at most this many matches', wholeNumber(1), 100)
    .action(async (typed, { run = [], experiment, in: kind, limit }) => {
      const text = queryOf(typed);
      const db = await session.db();
      for (const id of run) await session.run(id);
      const arms = experiment === undefined ? [] : await runsOfExperiment(db, experiment);
      const runIds = run.length > 0 || experiment !== undefined ? [...run, ...arms] : undefined;
      if (await hasBacklog(db, runIds)) await indexBacklog(db, runIds, session);
      const { matches, next } = await search(db, { text, runIds, kind, limit });
      const found = listing(['RUN', 'ATTEMPT', 'WHERE', 'MATCH'], matches.map(rowOf), 'Nothing matches.');
      session.outcome = {
        json: { matches, more: next !== null },
        text: next ? `${found}\nThere are more. Raise --limit to see them.` : found,
      };
    });
