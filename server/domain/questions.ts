/** A question that a model answers for each of many transcripts. Its answers are model-labelled. */
import type { StepReference } from './events';

/**
 * Only `yes` is a finding. `unsupported` is a yes that cites no step that exists, `unreadable` a reply in
 * another form than was asked for, and `failed` a request that the provider did not answer.
 */
export const ANSWER_KINDS = ['yes', 'no', 'unclear', 'unsupported', 'unreadable', 'failed'] as const;
export type AnswerKind = (typeof ANSWER_KINDS)[number];

export const ANSWER_NAMES: Record<AnswerKind, string> = {
  yes: 'Yes',
  no: 'No',
  unclear: 'Unclear',
  unsupported: 'Yes, without a step',
  unreadable: 'Unreadable reply',
  failed: 'Request failed',
};

/** The tested verdicts to which a question can be limited. */
export const QUESTION_FILTERS = ['resolved', 'unresolved'] as const;
export type QuestionFilter = (typeof QUESTION_FILTERS)[number];

/** Dollars. */
export const DEFAULT_QUESTION_CAP = 5;
export const LONGEST_QUESTION = 2000;

export interface CitedStep extends StepReference {
  /** The number of its turn. */
  turn: number;
}

/** With the number that the attempt's page gives it. */
export const citedStepName = ({ turn, role, number }: CitedStep): string =>
  [turn > 1 && `turn ${turn}`, role !== 'executor' && role.replace('_', ' '), `step ${number}`]
    .filter(Boolean)
    .join(' ');
