'use client';

import { QueryClientProvider } from '@tanstack/react-query';
import { Plus } from 'lucide-react';
import Link from 'next/link';
import { usePathname } from 'next/navigation';
import type { ReactNode } from 'react';
import { AccountMenu } from '@/components/access/account-menu';
import { CallerContext } from '@/components/access/caller';
import { queryClient } from '@/components/api/client';
import { useLiveUpdates } from '@/components/api/use-live-updates';
import { ButtonLink } from '@/components/ui/button';
import type { Caller } from '@/server/domain/access';
import { Palette } from './palette';
import { StatusBanner, StatusButton } from './status';
import type { Theme } from './theme';
import { ThemeSwitch } from './theme-switch';
import { focusRow, useKeys } from './use-keys';

const SECTIONS = [
  { label: 'Runs', href: '/', owns: /^\/(runs\/|$)/ },
  { label: 'Experiments', href: '/experiments', owns: /^\/(experiments|launch\/experiment)/ },
  { label: 'Compare', href: '/compare', owns: /^\/compare/ },
  { label: 'Datasets', href: '/datasets', owns: /^\/datasets/ },
  { label: 'Search', href: '/search', owns: /^\/search/ },
  { label: 'Settings', href: '/settings', owns: /^\/settings/ },
];

export function Shell({ theme, caller, children }: { theme: Theme; caller: Caller; children: ReactNode }) {
  const pathname = usePathname();
  const connection = useLiveUpdates();
  useKeys({
    j: () => focusRow(1),
    k: () => focusRow(-1),
    '/': () => document.querySelector<HTMLElement>('input[type=search]')?.focus(),
  });
  return (
    <QueryClientProvider client={queryClient}>
      <CallerContext value={caller}>
        <header className="top-0 z-30 border-b bg-surface md:sticky">
          <a href="#main" className="sr-only focus:not-sr-only">
            Skip to content
          </a>
          <div className="mx-auto flex min-h-13 max-w-340 flex-wrap items-center gap-2 px-4 py-2 md:px-6">
            <Link
              href="/"
              className="mr-auto flex shrink-0 lg:mr-2 xl:mr-4 items-center gap-2 text-[15px] font-semibold tracking-tight"
            >
              <img src="/icon.svg" alt="" width={22} height={22} />
              Patchcourt
            </Link>
            <nav
              aria-label="Main"
              className="flex gap-1 overflow-x-auto max-lg:order-last max-lg:w-full max-sm:justify-between max-sm:gap-0 lg:mr-auto"
            >
              {SECTIONS.map(({ label, href, owns }) => (
                <Link
                  key={href}
                  href={href}
                  aria-current={owns.test(pathname) ? 'page' : undefined}
                  className="rounded-md px-1 py-1.5 sm:px-2 xl:px-2.5 font-medium text-muted hover:text-ink aria-[current]:bg-inset aria-[current]:text-ink"
                >
                  {label}
                </Link>
              ))}
            </nav>
            <StatusButton connection={connection} />
            <Palette />
            <ThemeSwitch initial={theme} />
            <AccountMenu />
            {caller.access === 'full' && (
              <ButtonLink href="/launch" variant="primary" className="ml-1">
                <Plus /> <span className="max-sm:sr-only">New run</span>
              </ButtonLink>
            )}
          </div>
        </header>
        <main id="main" className="mx-auto max-w-340 px-4 pt-6 pb-8 md:px-6">
          <StatusBanner connection={connection} />
          <div className="space-y-4">{children}</div>
        </main>
      </CallerContext>
    </QueryClientProvider>
  );
}
