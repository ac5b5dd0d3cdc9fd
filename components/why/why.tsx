import type { ReactNode } from 'react';
import { useUrlState } from '@/components/api/use-url-state';
import { QuestionsPanel } from '@/components/questions/questions-panel';
import { SearchPanel } from '@/components/search/search-panel';
import { Filter, Toolbar } from '@/components/ui/url-controls';
import { Causes, type WhyScope } from './causes';

/** The first is the default. */
const VIEWS: { value: string | undefined; label: string; show: (scope: WhyScope) => ReactNode }[] = [
  { value: undefined, label: 'Causes', show: (scope) => <Causes {...scope} /> },
  { value: 'search', label: 'Search', show: ({ runIds }) => <SearchPanel runIds={runIds} /> },
  { value: 'ask', label: 'Ask', show: ({ runIds }) => <QuestionsPanel runIds={runIds} /> },
];

/** The "Why" tab of a run, a comparison or an experiment. */
export function Why(scope: WhyScope) {
  const wanted = useUrlState().text('why');
  const view = VIEWS.find(({ value }) => value === wanted) ?? VIEWS[0];
  return (
    <>
      <Toolbar>
        <Filter label="Ways to find out why" param="why" current={view?.value} choices={VIEWS} />
      </Toolbar>
      {view?.show(scope)}
    </>
  );
}
