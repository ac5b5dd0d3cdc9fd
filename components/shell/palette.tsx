import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { Command } from 'cmdk';
import { Search } from 'lucide-react';
import { useRouter } from 'next/navigation';
import { Dialog } from 'radix-ui';
import { useEffect, useState } from 'react';
import { api } from '@/components/api/client';
import { routes } from '@/components/api/routes';
import { Button } from '@/components/ui/button';
import { OVERLAY, SHEET } from '@/components/ui/dialog';
import { Key } from '@/components/ui/key';

const SHOWN = 6;
const PAGES = [
  { label: 'Runs', href: '/' },
  { label: 'Experiments', href: '/experiments' },
  { label: 'Compare two runs', href: '/compare' },
  { label: 'Datasets', href: '/datasets' },
  { label: 'Search transcripts', href: routes.search() },
  { label: 'New run', href: '/launch' },
  { label: 'New experiment', href: routes.newExperiment() },
  { label: 'Settings', href: '/settings' },
  { label: 'Providers', href: '/settings?tab=providers' },
  { label: 'Prices', href: '/settings?tab=prices' },
  { label: 'Workers and engine', href: '/settings?tab=system' },
  { label: 'Audit log', href: '/settings?tab=audit' },
];

function Results({ onChoose }: { onChoose: (href: string) => void }) {
  const [search, setSearch] = useState('');
  const runs = useQuery(
    api.runs.list.queryOptions({ search, shelf: 'all' }, { placeholderData: keepPreviousData }),
  );
  const datasets = useQuery(
    api.datasets.list.queryOptions({ search }, { placeholderData: keepPreviousData }),
  );
  const experiments = useQuery(
    api.experiments.list.queryOptions({ search }, { placeholderData: keepPreviousData }),
  );
  const groups: Record<string, { label: string; href: string; note?: string }[] | undefined> = {
    'Go to': PAGES.filter(({ label }) => label.toLowerCase().includes(search.toLowerCase())),
    Runs: runs.data?.rows.map((run) => ({
      label: run.id,
      href: routes.run(run.id),
      note: `${run.title} · ${run.dataset.name}`,
    })),
    Experiments: experiments.data?.rows.map(({ id, dataset }) => ({
      label: id,
      href: routes.experiment(id),
      note: dataset.name,
    })),
    Datasets: datasets.data?.rows.map(({ id, name, format }) => ({
      label: name,
      href: routes.dataset(id),
      note: format,
    })),
    Leaderboards: search
      ? datasets.data?.rows.map(({ id, name }) => ({
          label: `${name} leaderboard`,
          href: routes.leaderboard(id),
        }))
      : [],
    // Enter opens the first entry, which must not be this one while a run's name is still being looked up.
    Transcripts:
      search && !runs.isPlaceholderData
        ? [{ label: `Search for “${search}”`, href: routes.search(search) }]
        : [],
  };
  const [chosen, setChosen] = useState('');
  const hrefs = Object.values(groups).flatMap((items = []) => items.slice(0, SHOWN).map(({ href }) => href));
  return (
    <Command
      label="Go to"
      shouldFilter={false}
      value={hrefs.includes(chosen) ? chosen : hrefs[0]}
      onValueChange={setChosen}
    >
      <Command.Input
        value={search}
        onValueChange={setSearch}
        placeholder="Find a run, experiment, dataset or page"
        className="h-12 w-full border-b px-4 outline-none"
      />
      <Command.List className="max-h-96 overflow-auto p-1.5">
        <Command.Empty className="p-6 text-center text-muted">Nothing matches.</Command.Empty>
        {Object.entries(groups).map(
          ([heading, items = []]) =>
            items.length > 0 && (
              <Command.Group
                key={heading}
                heading={<div className="px-2.5 pt-2 pb-1 text-xs text-muted">{heading}</div>}
                value={heading}
              >
                {items.slice(0, SHOWN).map(({ label, href, note }) => (
                  <Command.Item
                    key={href}
                    value={href}
                    onSelect={() => onChoose(href)}
                    className="flex h-8 cursor-pointer items-center justify-between gap-4 rounded-md px-2.5 data-[selected=true]:bg-accent-soft"
                  >
                    <span className="truncate">{label}</span>
                    <span className="truncate text-xs text-muted">{note}</span>
                  </Command.Item>
                ))}
              </Command.Group>
            ),
        )}
      </Command.List>
    </Command>
  );
}

export function Palette() {
  const router = useRouter();
  const [open, setOpen] = useState(false);
  useEffect(() => {
    const toggle = (event: KeyboardEvent) => {
      if (event.key !== 'k' || !(event.metaKey || event.ctrlKey)) return;
      event.preventDefault();
      setOpen((wasOpen) => !wasOpen);
    };
    addEventListener('keydown', toggle);
    return () => removeEventListener('keydown', toggle);
  }, []);
  return (
    <Dialog.Root open={open} onOpenChange={setOpen}>
      <Dialog.Trigger asChild>
        <Button variant="quiet">
          <Search /> <span className="max-sm:sr-only">Go to</span>{' '}
          <span className="max-sm:hidden">
            <Key>⌘K</Key>
          </span>
        </Button>
      </Dialog.Trigger>
      <Dialog.Portal>
        <Dialog.Overlay className={OVERLAY} />
        <Dialog.Content className={SHEET} aria-describedby={undefined}>
          <Dialog.Title className="sr-only">Go to</Dialog.Title>
          <Results
            onChoose={(href) => {
              setOpen(false);
              router.push(href);
            }}
          />
        </Dialog.Content>
      </Dialog.Portal>
    </Dialog.Root>
  );
}
