/** Transcripts whose words are real: the code and the manuals of the installed npm packages. */
import { readdirSync, readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import type { EventBody } from '@/server/domain/events';
import { sha256 } from '@/server/domain/hash';
import { packagePath } from '@/server/system/paths';
import { seededRandom } from '../compare/simulate';

export const EVENTS_PER_ATTEMPT = 100;
const FILES_OF_EACH_KIND = 3000;

export interface Made {
  body: EventBody;
  attachment?: Buffer;
}

interface File {
  name: string;
  text: string;
}

export class Corpus {
  private random = seededRandom(17);
  private readonly code: File[];
  private readonly prose: File[];

  constructor() {
    const root = packagePath('node_modules');
    const names = readdirSync(root, { recursive: true, encoding: 'utf8' }).sort();
    const sample = (ending: RegExp) => {
      const all = names.filter((name) => ending.test(name));
      return all
        .filter(
          (name) => this.random() < FILES_OF_EACH_KIND / all.length && isReadable(path.join(root, name)),
        )
        .map((name) => ({ name, text: readFileSync(path.join(root, name), 'utf8').replaceAll('\0', '') }));
    };
    this.code = sample(/\.[jt]s$/);
    this.prose = sample(/\.md$/);
  }

  /** So that what is made next does not depend on what this process made before. */
  reseed(seed: number): void {
    this.random = seededRandom(seed);
  }

  pick<T>(items: readonly T[]): T {
    return items[Math.floor(this.random() * items.length)] as T;
  }

  /** Lengths are spread exponentially: many short texts, and a few long ones. */
  private slice({ text }: File, meanLength: number): string {
    const length = Math.ceil(-meanLength * Math.log(1 - this.random()));
    const start = Math.floor(this.random() * Math.max(text.length - length, 0));
    return text.slice(start, start + length).toWellFormed();
  }

  words = (meanLength: number): string => this.slice(this.pick(this.prose), meanLength);

  private testLog(file: File): string {
    const names = this.slice(file, 600).match(/\w{4,}/g) ?? [];
    const status = () => (this.random() < 0.05 ? 'FAILED' : 'PASSED');
    const lines = names.slice(0, 20).map((name) => `tests/${file.name}::test_${name} ${status()}`);
    return `commit ${sha256(String(this.random())).slice(0, 40)}\n${lines.join('\n')}`;
  }

  /** A reply, its command's result, and the change that it made if it is to make one. */
  step(file = this.pick(this.code), changes = false): Made[] {
    const callId = `call_${sha256(String(this.random())).slice(0, 12)}`;
    const written = this.slice(file, 400);
    const [command, text] = changes
      ? [`cat >>${file.name} <<'END'\n${written}\nEND`, '']
      : this.random() < 0.2
        ? [`npm test -- ${file.name}`, this.testLog(file)]
        : [`sed -n ${Math.ceil(this.random() * 500)},+40p ${file.name}`, this.slice(file, 1200)];
    const toolCalls = [{ id: callId, name: 'bash', arguments: JSON.stringify({ command }) }];
    const reply: EventBody = {
      type: 'reply',
      message: { role: 'assistant', text: this.words(120), reasoning: this.words(150), toolCalls },
      finish: 'tool_calls',
      model: 'model',
      usage: null,
      tokens: 4000,
      cost: 0.01,
      durationMs: 900,
      request: { head: 0, tail: 0, middle: '' },
    };
    const patch = `diff --git a/${file.name} b/${file.name}\n${written.replace(/^/gm, '+')}\n`;
    return [
      { body: reply },
      { body: { type: 'tool_result', callId, name: 'bash', text, outcome: 'ok', durationMs: 30 } },
      ...(changes
        ? [{ body: { type: 'diff' as const, callId, paths: [file.name] }, attachment: Buffer.from(patch) }]
        : []),
    ];
  }

  /** Two prompts, then 47 steps on a dozen files. Four of the steps change one. */
  attempt(): Made[] {
    const files = Array.from({ length: 12 }, () => this.pick(this.code));
    return [
      { body: { type: 'message', author: 'system', text: this.prose[0]?.text.slice(0, 2000) ?? '' } },
      { body: { type: 'message', author: 'user', text: this.words(1500) } },
      ...Array.from({ length: 47 }, (_, step) => this.step(this.pick(files), step % 10 === 9)).flat(),
    ];
  }
}

function isReadable(file: string): boolean {
  const stat = statSync(file);
  return stat.isFile() && stat.size > 2000 && stat.size < 200_000;
}
