import { useEffect, useState } from 'react';
import { type Draft, draftSchema } from './draft';

/** A draft that outlasts a reload and a visit to another page. Each tab has its own under each `name`. */
export function useDraft(name: string, fresh: Draft) {
  const key = `patchcourt-experiment:${name}`;
  const [draft, setDraft] = useState(() => {
    try {
      return draftSchema.parse(JSON.parse(sessionStorage.getItem(key) ?? ''));
    } catch {
      return fresh;
    }
  });
  useEffect(() => {
    try {
      sessionStorage.setItem(key, JSON.stringify(draft));
    } catch {
      // The form works without storage, until it is left.
    }
  }, [key, draft]);
  return { draft, setDraft, forget: () => sessionStorage.removeItem(key) };
}
