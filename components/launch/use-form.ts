import { useSearchParams } from 'next/navigation';
import { type ChangeEvent, useEffect, useEffectEvent, useState } from 'react';
import { useUrlState } from '@/components/api/use-url-state';
import type { RunDefaults } from '@/server/domain/run-config';
import type { Form } from './fields';

export const TYPING_PAUSE_MS = 250;
/** Servers refuse long addresses, so a long prompt stays out of it. */
const LONGEST_IN_ADDRESS = 600;

/** Ties fields to a form, wherever it is kept. */
export function controlOf(form: Form, set: (changes: Form) => void) {
  const bind = (key: string) => ({
    value: form[key] ?? '',
    onChange: ({ target }: ChangeEvent<HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement>) =>
      set({ [key]: target.value }),
  });
  const bindSwitch = (key: string) => ({
    checked: Boolean(form[key]),
    onChange: ({ target }: ChangeEvent<HTMLInputElement>) => set({ [key]: target.checked ? 'yes' : '' }),
  });
  return { form, set, bind, bindSwitch };
}

/**
 * The launch form, kept in the address bar. `settled` follows it once typing pauses.
 * A write to the address cancels a navigation under way, so `leaving` stops the writes.
 */
export function useForm(initial: Form, leaving: boolean) {
  const url = useUrlState();
  const params = useSearchParams();
  const [form, setForm] = useState<Form>(() => ({ ...initial, ...Object.fromEntries(params), from: '' }));
  const [settled, setSettled] = useState(form);
  const settle = useEffectEvent(() => {
    setSettled(form);
    url.set(
      Object.fromEntries(
        Object.entries(form).map(([key, value = '']) => [
          key,
          value.length > LONGEST_IN_ADDRESS ? '' : value,
        ]),
      ),
    );
  });
  useEffect(() => {
    if (form === settled || leaving) return;
    const timer = setTimeout(settle, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [form, settled, leaving]);

  const set = (changes: Form) => setForm((before) => ({ ...before, ...changes }));
  return { ...controlOf(form, set), settled };
}

/** `defaults` are the benchmark's, which empty fields take in a run with a model. */
export type FormControl = ReturnType<typeof controlOf> & { defaults: RunDefaults };
