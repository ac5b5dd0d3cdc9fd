import { pickBy } from 'es-toolkit';
import { z } from 'zod';
import { type Form, LABEL } from '@/components/launch/fields';
import { requestOf, type Uploads } from '@/components/launch/form';
import type { DatasetTraits } from '@/components/launch/readiness';

const form: z.ZodType<Form> = z.record(z.string(), z.string().optional());
const upload = z.object({ id: z.string(), name: z.string() }).optional();
const uploads: z.ZodType<Uploads> = z.object({ predictions: upload, files: upload, mcp: upload });

/** An experiment as typed. An arm's fields lie over the shared ones, as they do over `defaults` in a file. */
export const draftSchema = z.object({
  shared: form,
  arms: z.array(z.object({ key: z.number(), form, uploads })).min(1),
  /** An arm's key. */
  baseline: z.number(),
});
export type Draft = z.infer<typeof draftSchema>;
export type ArmDraft = Draft['arms'][number];

export const newDraft = (dataset: string | undefined): Draft => ({
  shared: { dataset },
  arms: [{ key: 0, form: { solver: 'agent' }, uploads: {} }],
  baseline: 0,
});

/** Most arms differ from another in one thing, so a new one starts as a copy. */
export function withCopyOf(draft: Draft, arm: ArmDraft): Draft {
  const key = 1 + Math.max(...draft.arms.map((each) => each.key));
  return { ...draft, arms: [...draft.arms, { ...arm, key, form: { ...arm.form, name: '' } }] };
}

export function withoutArm(draft: Draft, key: number): Draft {
  const arms = draft.arms.filter((arm) => arm.key !== key);
  return { ...draft, arms, baseline: draft.baseline === key ? (arms[0]?.key ?? 0) : draft.baseline };
}

const LONGEST_SUGGESTION = 28;

/** The word that best tells an arm from others: its agent, or else its model. */
function suggestedName({ solver = 'agent', agent, model }: Form): string {
  const modelName = model?.split('/').at(-1);
  const words = { agent: modelName, chat: modelName, external: agent?.split('@')[0] }[solver] ?? '';
  const name = words.replace(/[^\w.]+/g, '-').slice(0, LONGEST_SUGGESTION);
  return name.replace(/^[\W_]+|[\W_]+$/g, '') || solver;
}

/** Each form's name. Those that were left empty get one that neither another arm has, nor `taken`. */
export function namesOf(forms: Form[], taken: string[] = []): string[] {
  const used = new Set([...taken, ...forms.map(({ name }) => name?.trim())]);
  return forms.map((own) => {
    if (own.name?.trim()) return own.name.trim();
    const stem = suggestedName(own);
    let name = stem;
    for (let i = 2; used.has(name); i++) name = `${stem}-${i}`;
    used.add(name);
    return name;
  });
}

type Traits = Pick<DatasetTraits, 'inEffect' | 'usesModel'>;

/** The launch form of the run that an arm stands for. */
export const wholeForm = (shared: Form, arm: ArmDraft, { inEffect }: Traits): Form =>
  inEffect({ ...shared, ...pickBy(arm.form, (text) => Boolean(text)) });

export function armRequest(name: string, whole: Form, { uploads }: ArmDraft, { usesModel }: Traits) {
  const { config, predictionsUpload, filesUpload, mcpUpload } = requestOf(whole, usesModel(whole), uploads);
  return { name, config, predictionsUpload, filesUpload, mcpUpload };
}

const numberIn = (text: string | undefined) => (text?.trim() ? Number(text) : undefined);

export function experimentRequest({ shared, arms, baseline }: Draft, traits: Traits) {
  const wholes = arms.map((arm) => wholeForm(shared, arm, traits));
  const names = namesOf(wholes);
  return {
    id: shared.id?.trim() || undefined,
    dataset: shared.dataset ?? '',
    baseline: names[arms.findIndex(({ key }) => key === baseline)],
    maxCost: numberIn(shared['max-cost']),
    concurrency: numberIn(shared.workers),
    stopEarly: Boolean(shared['stop-early']),
    removeImages: Boolean(shared['remove-images']) || undefined,
    arms: arms.map((arm, i) => armRequest(names[i] ?? '', wholes[i] ?? {}, arm, traits)),
  };
}

/** The fields that the form asks once, for all arms. */
const SHARED = new Set(
  `dataset indices samples skip-broken include-held timeout max-steps max-tokens max-attempt-cost seed
  solver-network withhold-tests grading network test-timeout cpus memory disk remove-images`.split(/\s+/),
);

/** The draft that would run these arms again. A setting in which they differ stays with each arm. */
export function draftOf(arms: { name: string; form: Form }[], baseline: string, settings: Form): Draft {
  const forms = arms.map(({ form: { workers, 'max-cost': _, ...own } }) => own);
  const isShared = (key: string) =>
    (SHARED.has(key) || key.startsWith(LABEL)) && forms.every((own) => own[key] === forms[0]?.[key]);
  return {
    shared: { ...pickBy(forms[0] ?? {}, (_text, key) => isShared(String(key))), ...settings },
    arms: arms.map(({ name }, key) => ({
      key,
      form: { ...pickBy(forms[key] ?? {}, (_text, field) => !isShared(String(field))), name },
      uploads: {},
    })),
    baseline: arms.findIndex(({ name }) => name === baseline),
  };
}
