import { useQuery } from '@tanstack/react-query';
import { api, type Outputs } from '@/components/api/client';
import { canGive } from '@/server/domain/answers';
import type { Form } from './fields';
import { moreSettings, underDefaults } from './form';

type Options = Outputs['launch']['options'];

const solverOf = (form: Form, options: Options) => options.solvers.find(({ name }) => name === form.solver);

/** A solver that was chosen for another dataset gives way to one that works on this. */
function withFittingSolver(form: Form, fitting: Options['solvers']): Form {
  if (fitting.some(({ name }) => name === form.solver)) return form;
  return { ...form, solver: (fitting.find(({ name }) => name === 'agent') ?? fitting[0])?.name };
}

/** What must be filled in before a plan is worth asking for. */
export function whatIsMissing(form: Form, options: Options, hasPredictions: boolean): string | null {
  const solver = solverOf(form, options);
  if (!moreSettings(form)) return 'The other settings are not a JSON object.';
  if (solver?.needsPredictions && !hasPredictions) return 'Add a predictions file to see the plan.';
  if (!solver?.usesModel) return null;
  if (!options.endpoint && options.providers.length === 0) return 'Add a provider to see the plan.';
  const given = (setting: string) =>
    form[setting]?.trim() || (form.solver === 'duo' && form[`coder-a.${setting}`]?.trim());
  if (!options.endpoint && !given('provider')) return 'Choose a provider to see the plan.';
  const usual =
    options.providers.find(({ name }) => name === given('provider'))?.model ?? options.endpoint?.model;
  return given('model') || usual || form.more ? null : 'Name a model to see the plan.';
}

/** What a dataset means for a form: its labels, its benchmark's defaults, and the solvers that work on it. */
export function useDatasetTraits(id: string | undefined, everything: Options) {
  const traits = useQuery(
    api.launch.dataset.queryOptions({ id: id ?? '' }, { enabled: Boolean(id), staleTime: 'static' }),
  ).data;
  const defaults = traits?.defaults ?? {};
  const solvers = everything.solvers.filter((solver) => canGive(solver, traits?.answer));
  return {
    labels: traits?.labels ?? [],
    defaults,
    options: { ...everything, solvers },
    inEffect: (form: Form) => underDefaults(traits ? withFittingSolver(form, solvers) : form, defaults),
    usesModel: (form: Form) => Boolean(solverOf(form, everything)?.usesModel),
  };
}

export type DatasetTraits = ReturnType<typeof useDatasetTraits>;
