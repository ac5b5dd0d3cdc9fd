import { SearchScreen } from '@/components/search/search-screen';

export const metadata = { title: 'Search' };

export default function Page() {
  return <SearchScreen />;
}
