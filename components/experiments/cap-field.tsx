import { AMOUNT, TextField } from '@/components/ui/field';
import { formatSpend } from '@/components/ui/format';
import type { Experiment } from './result';

/** For a dialog that lets an experiment spend more. Only a resume can lift a cap altogether. */
export function CapField({ experiment, required }: { experiment: Experiment; required?: boolean }) {
  const { spend, maxCost, suggestedCap } = experiment;
  return (
    <TextField
      name="cap"
      label="Spending cap ($)"
      placeholder={required ? undefined : 'None'}
      hint={`For all arms together. Spent so far: ${formatSpend(spend)}`}
      required={required}
      {...AMOUNT}
      onInput={({ currentTarget: field }) => {
        const isTooLow = suggestedCap !== null && field.valueAsNumber <= (maxCost ?? 0);
        field.setCustomValidity(isTooLow ? 'The experiment has reached that cap. Give a higher one.' : '');
      }}
      defaultValue={suggestedCap ?? maxCost ?? ''}
    />
  );
}
