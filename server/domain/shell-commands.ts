import path from 'node:path';

const HERE_DOCUMENT = /(?<!<)<<-?[ \t]*(['"]?)(\w+)\1([^\n]*)\n(?:[\s\S]*?\n)??[ \t]*\2(?=\n|$)/g;
const TOKEN = /#[^\n]*|[;&|()`\n]|(?:[^\s;&|()`'"\\]+|\\[\s\S]|'[^']*'|"[^"\\]*(?:\\[\s\S][^"\\]*)*")+/g;
const PRELUDE =
  /^(\w+=.*|-.*|\d+[smh]?|[{!]|sudo|env|time|timeout|nice|xargs|exec|command|if|then|else|while|do)$/s;

/** The words of each command in a script. Quoted text, comments and here-documents are not commands. */
export function commandsIn(script: string): string[][] {
  const commands: string[][] = [[]];
  for (const token of script.replace(HERE_DOCUMENT, '$3').replaceAll('\\\n', ' ').match(TOKEN) ?? []) {
    if (/^[;&|()`\n]$/.test(token)) commands.push([]);
    else if (!token.startsWith('#')) commands.at(-1)?.push(token.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
  }
  return commands.flatMap((words) => {
    const start = words.findIndex((word) => !PRELUDE.test(word));
    if (start === -1) return [];
    const [program = '', ...rest] = words.slice(start);
    const name = path.posix.basename(program);
    const inner = /^(ba|da|z)?sh$/.test(name) ? rest.findIndex((word) => /^-[a-z]*c$/.test(word)) : -1;
    return inner === -1 ? [[program, ...rest]] : commandsIn(rest[inner + 1] ?? '');
  });
}
