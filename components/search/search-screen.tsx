'use client';

import { PageHeader } from '@/components/ui/page';
import { SearchPanel } from './search-panel';

export const SearchScreen = () => (
  <>
    <PageHeader title="Search">Transcripts, commands, outputs and patches of every run</PageHeader>
    <SearchPanel />
  </>
);
