import {
  type Command,
  type CommandUnknownOpts,
  InvalidArgumentError,
  type OptionValues,
} from '@commander-js/extra-typings';
import { PatchcourtError } from '@/server/domain/errors';
import type { Session } from './session';

/** Gives a command its description, flags and action. The action sets `session.outcome`, or throws a `PatchcourtError`. */
export type CommandDefinition = (command: Command, session: Session) => void;

type SharedFlags<Flags> = <Args extends unknown[], Own extends OptionValues>(
  command: Command<Args, Own>,
) => Command<Args, Own & Flags>;

/** Flags that several commands take. The type of their values follows from their definitions: see `FlagsOf`. */
export const sharedFlags = <Flags extends OptionValues>(add: (command: Command) => Command<[], Flags>) =>
  add as unknown as SharedFlags<Flags>;

export type FlagsOf<Shared> = Shared extends SharedFlags<infer Flags> ? Flags : never;

export const wholeNumber =
  (least: number) =>
  (text: string): number => {
    if (!/^\d{1,15}$/.test(text) || Number(text) < least) {
      throw new InvalidArgumentError(`Give a whole number of at least ${least}.`);
    }
    return Number(text);
  };

export function decimal(text: string): number {
  if (!/^(\d+\.?\d*|\.\d+)$/.test(text)) throw new InvalidArgumentError('Give a number.');
  return Number(text);
}

/**
 * Whoever gives one of these twice probably wants both values, so that is an error.
 * For other flags the last value wins, which scripts use to override a default.
 */
const NEVER_OVERRIDDEN = [
  '--model',
  '--agent',
  '--predictions',
  '--indices',
  '--split',
  '--files',
  '--setup',
  '--mcp-config',
];

const mayRepeat = new WeakSet<object>();

/** Lets one command take a shared flag several times. The returned set fills as the command line is read. */
export function collectRepeats(command: CommandUnknownOpts, long: string, help: string): Set<string> {
  const values = new Set<string>();
  for (const option of command.options.filter((one) => one.long === long)) {
    mayRepeat.add(option);
    option.description += `; ${help}`;
    command.on(`option:${option.name()}`, (value: string) => values.add(value));
  }
  return values;
}

export function refuseRepeatedFlags(command: CommandUnknownOpts): void {
  for (const option of command.options.filter(({ long = '' }) => NEVER_OVERRIDDEN.includes(long))) {
    if (mayRepeat.has(option)) continue;
    const given = new Set<unknown>();
    command.on(`option:${option.name()}`, (value: unknown) => {
      if (given.add(value).size > 1)
        throw new PatchcourtError('usage', `${option.long} is given twice, and takes one value.`);
    });
  }
  command.commands.forEach(refuseRepeatedFlags);
}

export const repeatable = (value: string, earlier: string[] = []): string[] => [...earlier, value];
