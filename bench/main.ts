import { Command } from 'commander';
import { messageOf } from '@/server/domain/errors';
import { agentBench } from './agent';
import { kitBench } from './agent/kit';
import { relayBench } from './agent/relay';
import { compareBench } from './compare';
import { dashboardBench } from './dashboard';
import { fleetBenches } from './fleet';
import { functionsBench } from './functions';
import { gradingBench } from './grading';
import { besideReleaseBench } from './grading/beside-release';
import { importBench } from './import';
import { miningBench } from './mining';
import { sandboxBench } from './sandbox';
import { searchBench } from './search';
import { stoppingBench } from './stopping';

const program = new Command('npm run bench --').description('Measure Patchcourt beside a baseline.');
for (const define of [
  agentBench,
  besideReleaseBench,
  compareBench,
  dashboardBench,
  ...fleetBenches,
  functionsBench,
  gradingBench,
  importBench,
  kitBench,
  miningBench,
  relayBench,
  sandboxBench,
  searchBench,
  stoppingBench,
])
  define(program);
await program
  .parseAsync()
  .catch((error: unknown) => program.error(`error: ${messageOf(error)}`, { exitCode: 2 }));
