import { useQueries } from '@tanstack/react-query';
import { type ReactNode, useId } from 'react';
import { api, type Outputs } from '@/components/api/client';
import { Disclosure } from '@/components/ui/disclosure';
import { ProtocolField } from '@/components/settings/protocol-field';
import { AMOUNT, AreaField, SelectField, TextField, WHOLE } from '@/components/ui/field';
import { MAKERS, type ModelRole } from '@/server/domain/model-settings';
import { isConversation, type ModelSetting, roleKey } from './fields';
import type { FormControl } from './use-form';

const EFFORTS = ['none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'];
const DEEP: ModelSetting[] = [
  'temperature',
  'top_p',
  'max_output_tokens',
  'context_window',
  'protocol',
  'prompt',
];

interface Props {
  role: ModelRole;
  options: Outputs['launch']['options'];
  control: FormControl;
  /** A field that goes before the others. */
  children?: ReactNode;
}

/** One role's model. Every role but the executor falls back on the executor's settings. */
export function RoleFields({
  role,
  options: { providers, endpoint, environment, pricedModels },
  control,
  children,
}: Props) {
  const { form, bind, defaults } = control;
  const listId = useId();
  const own = (setting: ModelSetting) => bind(roleKey(role, setting));
  const isMain = role === 'executor';
  const fallback = (setting: ModelSetting, otherwise = 'Default') =>
    (!isMain && form[roleKey('executor', setting)]) || otherwise;
  const provider = own('provider').value || form.provider || undefined;
  // Among the makers' own servers, the model's name chooses.
  const places = MAKERS.some(({ url }) => url === endpoint?.baseUrl)
    ? environment
    : environment.filter(({ baseUrl }) => baseUrl === endpoint?.baseUrl);
  const chosen = provider ?? endpoint?.provider;
  const servers = chosen ? [{ provider: chosen }] : places.map(({ maker }) => ({ maker }));
  const listed = useQueries({
    queries: servers.map((server) => api.providers.models.queryOptions(server, { staleTime: 60_000 })),
  }).flatMap(({ data }) => data ?? []);
  const usualModel = provider ? providers.find(({ name }) => name === provider)?.model : endpoint?.model;
  const hosts = new Set(places.map(({ baseUrl = '' }) => new URL(baseUrl).host));
  const usualPlace = endpoint
    ? (endpoint.provider ?? `Environment (${[...hosts].join(', ')})`)
    : 'Choose one';
  const effort = own('reasoning_effort');
  return (
    <div className="space-y-3">
      <div className="grid auto-cols-fr gap-4 sm:grid-flow-col">
        {children}
        <SelectField label="Provider" {...own('provider')}>
          <option value="">
            {isMain ? `${usualPlace}${endpoint?.provider ? ' (default)' : ''}` : 'As above'}
          </option>
          {[...new Set([...providers.map(({ name }) => name), own('provider').value])]
            .filter(Boolean)
            .map((name) => (
              <option key={name}>{name}</option>
            ))}
        </SelectField>
        <TextField
          label="Model"
          list={listId}
          placeholder={fallback('model', usualModel ?? 'Its name')}
          {...own('model')}
        />
        <SelectField label="Reasoning effort" {...effort}>
          <option value="">{isMain ? 'Default' : 'As above'}</option>
          {[...new Set([...EFFORTS, effort.value])].filter(Boolean).map((level) => (
            <option key={level}>{level}</option>
          ))}
        </SelectField>
      </div>
      <datalist id={listId}>
        {[...new Set(listed.length > 0 ? listed : pricedModels)].map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <Disclosure title="Sampling and prompt" changed={DEEP.filter((setting) => own(setting).value).length}>
        <div className="grid grid-cols-2 gap-4 sm:grid-cols-3 xl:grid-cols-5">
          <TextField
            label="Temperature"
            {...AMOUNT}
            max={2}
            placeholder={String(defaults.roles?.[role]?.temperature ?? fallback('temperature'))}
            {...own('temperature')}
          />
          <TextField label="Top p" {...AMOUNT} max={1} placeholder={fallback('top_p')} {...own('top_p')} />
          <TextField
            label="Reply tokens"
            {...WHOLE}
            placeholder={fallback('max_output_tokens')}
            {...own('max_output_tokens')}
          />
          <TextField
            label="Context tokens"
            {...WHOLE}
            placeholder={fallback('context_window')}
            {...own('context_window')}
          />
          <ProtocolField {...own('protocol')} />
        </div>
        {!isConversation(form) && (
          <AreaField
            label="System prompt"
            placeholder={defaults.roles?.[role]?.prompt ?? 'Replaces the built-in prompt'}
            {...own('prompt')}
          />
        )}
      </Disclosure>
    </div>
  );
}
