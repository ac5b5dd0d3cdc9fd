import { plural } from '@/server/domain/words';
import type { ExperimentReport } from '../experiment-model';
import type { Report } from '../model';
import type { Work } from '../work/model';
import { method, provenance, taskList } from './appendix';
import {
  type Block,
  type Cell,
  type Document,
  grouped,
  heading,
  oneLine,
  paragraph,
  shorten,
} from './blocks';
import { experimentMethod, experimentOpening } from './experiment';
import { findings, flippedTasks, ownMetrics } from './findings';
import { firstPage } from './first-page';
import { judgement } from './judgement';
import { settings } from './settings';
import { type Subject, subjectOfExperiment, subjectOfPair, workBlock } from './subject';

const LONGEST_CELL = 160;

const ITEM = /^([ \t]*)([-*+•]|\d{1,3}[.)])[ \t]+(?=\S)/;

function noteBlock(text: string): Block {
  const [start = '', indent = '', marker] = ITEM.exec(text) ?? [];
  const words = text.slice(start.length).replace(/\s+/g, ' ').trim();
  if (!marker) return paragraph(words);
  return { kind: 'item', marker: /\d/.test(marker) ? marker : '•', nested: indent !== '', text: words };
}

/** A blank line ends a paragraph, and a bullet or a number starts an item of a list. */
function notes({ presentation }: Subject): Block[] {
  const pieces = presentation.notes
    .split(/\n\s*\n|\n(?=[ \t]*(?:[-*+•]|\d{1,3}[.)])[ \t]+\S)/)
    .filter((text) => text.trim() !== '');
  return pieces.length > 0 ? [heading('Author’s notes'), ...pieces.map(noteBlock)] : [];
}

function safeCell(cell: Cell): Cell {
  const safe = (text: string) => shorten(oneLine(text), LONGEST_CELL);
  return typeof cell === 'string' ? safe(cell) : { ...cell, text: safe(cell.text) };
}

/** Charts hold no text from users, and diffs and transcripts keep their lines. */
function safeBlock(block: Block): Block {
  if (block.kind === 'chart' || block.kind === 'work') return block;
  if (block.kind !== 'table') return { ...block, text: oneLine(block.text) };
  const columns = block.columns.map((column) => ({ ...column, heading: oneLine(column.heading) }));
  return { ...block, columns, rows: block.rows.map((row) => row.map(safeCell)) };
}

function assemble(subject: Subject, own: { opening: Block[]; method: Block[] }, work: Work): Document {
  const { presentation, dataset, tasks } = subject;
  const part = tasks.length < dataset.task_count ? `${grouped(tasks.length)} of ` : '';
  const scope = `${shorten(dataset.name, 80)}, ${part}${plural(dataset.task_count, 'task')}`;
  const blocks = [
    own.opening,
    notes(subject),
    judgement(subject),
    ownMetrics(subject),
    flippedTasks(subject),
    workBlock(subject, work),
    findings(subject),
    settings(subject),
    own.method,
    provenance(subject),
    taskList(subject),
  ];
  return {
    title: oneLine(presentation.title),
    author: oneLine(presentation.author),
    byline: oneLine([scope, presentation.author, presentation.date].filter(Boolean).join(' · ')),
    blocks: blocks.flat().map(safeBlock),
  };
}

export function documentOf(report: Report, work: Work = []): Document {
  const subject = subjectOfPair(report);
  return assemble(subject, { opening: firstPage(report, subject), method: method(report) }, work);
}

export function documentOfExperiment(report: ExperimentReport, work: Work = []): Document {
  const subject = subjectOfExperiment(report);
  return assemble(
    subject,
    { opening: experimentOpening(report, subject), method: experimentMethod(report) },
    work,
  );
}
