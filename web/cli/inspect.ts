import { dimensionLengths, dimensionNames } from '../session/max-shapes.js';
import { estimateMemory, inspectModel } from '../start.js';
import type { MemoryEstimate, ModelInfo } from '../types.js';
import type { Command } from './arguments.js';
import { headSizes } from './head-size.js';
import { readInputs } from './inputs.js';
import { grouped, type Report, showBytes, showType, table } from './report.js';
import { decoderLengths, type Port, readShapes } from './shapes.js';

const LONGEST_METADATA = 80;
const BOUND_WORDS = { exact: '', upper: 'at most ', lower: 'at least ' };

const section = (title: string, rows: string[][]): string[] =>
  rows.length > 0 ? [title, ...table(grouped(rows))] : [];

const list = (title: string, items: readonly string[]): string[] =>
  section(
    title,
    items.map((item) => [item]),
  );

const portRows = (ports: readonly Port[]): string[][] => ports.map((port) => [port.name, showType(port)]);

function memoryLines(estimate: MemoryEstimate): string[] {
  const { heapBytes, minHeapBytes, weightBytes, runBytes, bound, unbounded } = estimate;
  const size = (bytes: number): string => BOUND_WORDS[bound] + showBytes(bytes);
  const parts = [
    ['weights', showBytes(weightBytes)],
    ['a run', showBytes(runBytes)],
  ];
  return [
    ...list('Of open size (give --shape an input, a dimension, or the largest dims of an output)', unbounded),
    'Memory',
    ...table(parts, 1),
    'Heap needed',
    ...table([
      ['for full speed', size(heapBytes), `(heapBytes: ${heapBytes})`],
      ['the least', size(minHeapBytes), `(minHeapBytes: ${minHeapBytes})`],
    ]),
  ];
}

function problemLines({ missingOperators, problems }: ModelInfo): string[] {
  const reasons = problems.map(({ message, nodes }) => {
    if (nodes.length === 0) return message;
    return `${message} At '${nodes[0]}'${nodes.length > 1 ? ` and ${nodes.length - 1} more` : ''}.`;
  });
  // Not grouped, as the numbers in a message matter.
  const reasonLines = reasons.map((reason) => `  ${reason}`);
  return [...list('Unsupported operators', missingOperators), 'Why it does not load', ...reasonLines];
}

export async function inspect(command: Command): Promise<Report> {
  const info = await inspectModel(command.model);
  const shapes = { ...readShapes(command, info), ...readInputs(command, info) };
  const given = dimensionLengths(info.inputs, shapes);
  const implied = new Map([
    ...decoderLengths(info.inputs, given),
    ...(await headSizes(command.model, info.inputs, given)),
  ]);
  const lengths = new Map([...given, ...implied]);
  const maxShapes = { ...shapes, ...Object.fromEntries(implied) };
  const isSupported = info.problems.length === 0;
  const memory = isSupported ? await estimateMemory(command.model, { ...command.runtime, maxShapes }) : null;

  const metadata = Object.entries(info.metadata).map(([key, value]) => [
    key,
    value.length > LONGEST_METADATA ? `${value.slice(0, LONGEST_METADATA - 1)}…` : value,
  ]);
  const dimensions = dimensionNames(info.inputs).map((name) => [
    name,
    String(lengths.get(name) ?? 'open'),
    implied.has(name) ? 'assumed' : '',
  ]);
  const lines = [
    ...section('Inputs', portRows(info.inputs)),
    ...section('Outputs', portRows(info.outputs)),
    ...section('Metadata', metadata),
    ...list('External data', info.externalData),
    ...section('Dimensions (set one with --shape name=length)', dimensions),
    ...(memory ? memoryLines(memory) : problemLines(info)),
  ];
  return { json: () => ({ ...info, memory }), lines, exitCode: isSupported ? 0 : 1 };
}
