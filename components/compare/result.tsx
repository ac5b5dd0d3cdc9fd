import clsx from 'clsx';
import { Gavel, Info, OctagonAlert } from 'lucide-react';
import { MarkIcon, TONES } from '@/components/ui/badge';
import { Notice } from '@/components/ui/states';
import { ViewLink } from '@/components/ui/url-controls';
import { failuresInWords } from '@/server/domain/comparison/wording';
import { plural } from '@/server/domain/words';
import { DifferencePlot } from './difference-plot';
import { type Compared, conclusionMark, formatP } from './sides';

const Messages = ({ of }: { of: Compared['warnings'] }) => (
  <ul className={clsx(of.length > 1 && 'list-disc pl-4')}>
    {of.map(({ message }) => (
      <li key={message}>{message}</li>
    ))}
  </ul>
);

function Ungraded({ of: { unpaired, without_failures: without } }: { of: Compared }) {
  const alone = unpaired.a + unpaired.b;
  return (
    <>
      {alone > 0 && (
        <>
          {' '}
          It leaves out{' '}
          <ViewLink to={{ tab: 'left-out', q: null }} className="link text-ink">
            {plural(alone, 'unpaired task')}
          </ViewLink>
          .
        </>
      )}
      {without && <span className="block text-ink">{failuresInWords(without)}</span>}
    </>
  );
}

/** The answer, and whatever should make a reader doubt it. */
export function Result({ of }: { of: Compared }) {
  const mark = conclusionMark(of);
  const unfair = of.warnings.filter((warning) => warning.unfair);
  const notes = of.warnings.filter((warning) => !warning.unfair);
  return (
    <>
      <section aria-label="Result" className={clsx('card', unfair.length > 0 && 'border-fail')}>
        <div className="flex items-center gap-3.5 px-4 pt-4">
          <span
            className={clsx('grid size-10 shrink-0 place-items-center rounded-lg', TONES[mark.tone].fill)}
          >
            <MarkIcon mark={mark} className="size-5" />
          </span>
          <h2 className="max-w-4xl text-base font-medium wrap-anywhere">{of.sentence}</h2>
        </div>
        {of.adjusted && (
          <div className="px-4 pt-3">
            <Notice tone="accent" icon={Gavel} title="The other figures on this page are as tested">
              {of.adjusted.sentence}
            </Notice>
          </div>
        )}
        {unfair.length > 0 && (
          <div role="alert" className="px-4 pt-3">
            <Notice tone="fail" icon={OctagonAlert} title="This is not a fair comparison">
              <Messages of={unfair} />
            </Notice>
          </div>
        )}
        <div className="px-4 pt-2 pb-3">
          <DifferencePlot of={of} />
        </div>
        <p className="border-t px-4 py-2.5 text-muted">
          The {of.test} test gives {formatP(of.p_value)}
          {of.on_these_repositories === 'inconclusive' &&
            !of.depends_on_failures &&
            of.p_value < 0.05 &&
            ', which is not enough alone: too few tasks differ, or the interval includes zero'}
          . {of.clusters && `The interval allows for ${plural(of.clusters, 'group')} of related tasks. `}
          The result rests on the tasks that both runs have a verdict for.
          <Ungraded of={of} />
        </p>
      </section>
      {notes.length > 0 && (
        <Notice tone="warn" icon={Info} title="Limits of this result">
          <Messages of={notes} />
        </Notice>
      )}
    </>
  );
}
