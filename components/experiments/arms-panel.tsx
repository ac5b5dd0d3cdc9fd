import clsx from 'clsx';
import { isEqual } from 'es-toolkit';
import { ChevronRight, Copy, Plus, Trash2 } from 'lucide-react';
import { type Dispatch, type SetStateAction, useState } from 'react';
import type { Form } from '@/components/launch/fields';
import type { DatasetTraits } from '@/components/launch/readiness';
import { Badge } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { Panel } from '@/components/ui/page';
import { ArmFields } from './arm-fields';
import { type ArmDraft, type Draft, experimentRequest, withCopyOf, withoutArm } from './draft';

function summaryOf(form: Form, { options: { solvers, presets }, usesModel }: DatasetTraits): string {
  const preset = form.solver === 'external' && presets.find(({ name }) => name === form.agent?.split('@')[0]);
  const { title } = preset || (solvers.find(({ name }) => name === form.solver) ?? {});
  const coders = form.solver === 'duo' ? [form['coder-a.model'], form['coder-b.model']] : [''];
  const models = new Set(coders.map((model) => model || form.model));
  const effort = form['reasoning-effort'] && `${form['reasoning-effort']} effort`;
  return [title, ...(usesModel(form) ? [...models, effort] : [])].filter(Boolean).join(' · ');
}

interface Props {
  draft: Draft;
  setDraft: Dispatch<SetStateAction<Draft>>;
  traits: DatasetTraits;
}

/** The arms as a list, with one open at a time. */
export function ArmsPanel({ draft, setDraft, traits }: Props) {
  const { arms, baseline } = draft;
  const [open, setOpen] = useState(arms.length === 1 ? arms[0]?.key : undefined);
  const requests = experimentRequest(draft, traits).arms;
  function copy(arm: ArmDraft | undefined) {
    const next = arm ? withCopyOf(draft, arm) : draft;
    setDraft(next);
    setOpen(next.arms.at(-1)?.key);
  }
  const change = (key: number) => (edit: (arm: ArmDraft) => ArmDraft) =>
    setDraft((before) => ({
      ...before,
      arms: before.arms.map((arm) => (arm.key === key ? edit(arm) : arm)),
    }));
  return (
    <Panel
      title="Arms"
      aside={<span className="truncate text-muted">The candidates, each on the same tasks</span>}
    >
      <div className="space-y-2">
        {arms.map((arm, i) => {
          const name = requests[i]?.name ?? '';
          const twin = requests.slice(0, i).find((other) => isEqual({ ...other, name }, requests[i]));
          const isOpen = open === arm.key;
          return (
            <div
              key={arm.key}
              role="group"
              aria-label={`Arm ${i + 1}`}
              className={clsx('rounded-lg border', isOpen && 'border-line-strong')}
              // A browser can point only at a field that is in sight.
              onInvalid={() => setOpen(arm.key)}
            >
              <div className="flex items-center gap-1 pr-1.5">
                <button
                  type="button"
                  aria-expanded={isOpen}
                  className="flex min-h-11 min-w-0 flex-1 items-center gap-2 rounded-lg pl-3 text-left"
                  onClick={() => setOpen(isOpen ? undefined : arm.key)}
                >
                  <ChevronRight className={clsx('text-muted transition-transform', isOpen && 'rotate-90')} />
                  <span className="truncate font-semibold">{name}</span>
                  <span className="flex-1 truncate text-muted max-sm:hidden">
                    {summaryOf(traits.inEffect(arm.form), traits)}
                  </span>
                  {twin && <Badge tone="warn">Same as {twin.name}</Badge>}
                </button>
                <label
                  title="The other arms are measured against it"
                  className="flex cursor-pointer items-center gap-1.5 px-2 text-muted has-checked:font-medium has-checked:text-ink"
                >
                  <input
                    type="radio"
                    name="baseline"
                    className="size-3.5"
                    checked={baseline === arm.key}
                    onChange={() => setDraft((before) => ({ ...before, baseline: arm.key }))}
                  />
                  Baseline
                </label>
                <Button variant="quiet" aria-label={`Copy ${name}`} title="Copy" onClick={() => copy(arm)}>
                  <Copy />
                </Button>
                <Button
                  variant="quiet"
                  aria-label={`Remove ${name}`}
                  title="Remove"
                  disabled={arms.length === 1}
                  onClick={() => setDraft(withoutArm(draft, arm.key))}
                >
                  <Trash2 />
                </Button>
              </div>
              <div hidden={!isOpen} className="border-t p-4">
                <ArmFields arm={arm} suggestion={name} traits={traits} onChange={change(arm.key)} />
              </div>
            </div>
          );
        })}
        <div className="flex items-center gap-3 pt-1">
          <Button onClick={() => copy(arms.find(({ key }) => key === baseline))}>
            <Plus /> Add an arm
          </Button>
          <span className="text-xs text-muted">
            It starts as a copy of the baseline. Change what you want to test.
          </span>
        </div>
      </div>
    </Panel>
  );
}
