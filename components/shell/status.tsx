import { useQuery } from '@tanstack/react-query';
import { CircleCheck, Container, Cpu, TriangleAlert, WifiOff } from 'lucide-react';
import { Popover } from 'radix-ui';
import { api } from '@/components/api/client';
import type { Connection } from '@/components/api/use-live-updates';
import { Button } from '@/components/ui/button';
import { Facts } from '@/components/ui/page';
import { Notice } from '@/components/ui/states';
import { plural } from '@/server/domain/words';

const useStatus = () => useQuery(api.system.status.queryOptions(undefined, { refetchInterval: 5000 })).data;

export function StatusButton({ connection }: { connection: Connection }) {
  const status = useStatus();
  if (!status) return null;
  const { engine, workers, version } = status;
  const trouble =
    connection === 'lost' ? 'Disconnected' : !status.canGrade && (status.advice ? 'No engine' : 'No worker');
  return (
    <Popover.Root>
      <Popover.Trigger asChild>
        <Button variant="quiet">
          {trouble ? <TriangleAlert className="text-warn" /> : <CircleCheck className="text-pass" />}
          {trouble || <span className="max-xl:sr-only">Docker · {plural(workers.length, 'worker')}</span>}
        </Button>
      </Popover.Trigger>
      <Popover.Portal>
        <Popover.Content
          aria-label="Status"
          align="end"
          sideOffset={8}
          className="card z-50 w-88 p-4 shadow-xl outline-none"
        >
          <Facts
            facts={{
              Engine: engine ?? 'None found on this host',
              Workers:
                workers.length === 0
                  ? 'None'
                  : workers.map(({ id, host, concurrency, hasEngine }) => (
                      <p key={id}>
                        {host} · {hasEngine ? plural(concurrency, 'slot') : 'no engine'}
                      </p>
                    )),
              Updates: connection === 'live' ? 'Live' : 'Reconnecting',
              Version: version,
            }}
          />
        </Popover.Content>
      </Popover.Portal>
    </Popover.Root>
  );
}

function Trouble({ connection }: { connection: Connection }) {
  const status = useStatus();
  if (connection === 'lost') {
    return (
      <Notice tone="warn" icon={WifiOff} title="Disconnected from the server">
        This page may be out of date. It will catch up as soon as the server answers.
      </Notice>
    );
  }
  if (!status || status.canGrade) return null;
  return status.advice ? (
    <Notice tone="warn" icon={Container} title="Runs will wait until there is a Docker engine">
      {status.advice}
    </Notice>
  ) : (
    <Notice tone="warn" icon={Cpu} title="Runs will wait until a worker is ready">
      If none is starting, start one with <code className="text-xs">patchcourt worker</code>.
    </Notice>
  );
}

export const StatusBanner = ({ connection }: { connection: Connection }) => (
  <div aria-live="polite" className="not-empty:mb-5">
    <Trouble connection={connection} />
  </div>
);
