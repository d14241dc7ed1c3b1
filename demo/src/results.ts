// The tables that describe a visitor's model and its run.
import type { ModelInfo, Session, Tensor } from 'plateau-onnx';
import { type Value, valueAt, valuesOf } from '../../web/cli/convert.js';
import { formatCount, table } from './dom.js';

const SHOWN_VALUES = 6;

const formatDims = (dims: readonly unknown[] | null): string =>
  dims ? `[${dims.map((dim) => dim ?? '?').join(', ')}]` : 'any';

export function declaredTables(name: string, info: ModelInfo): HTMLElement[] {
  const ports = (role: string, values: ModelInfo['inputs']): string[][] =>
    values.map((value) => [role, value.name, value.type, formatDims(value.dims)]);
  const metadata = Object.entries(info.metadata);
  const problems = info.problems.map(({ message, nodes }) => [
    message,
    nodes.length > 1 ? `${nodes[0]} and ${nodes.length - 1} more` : (nodes[0] ?? ''),
  ]);
  return [
    table(
      name,
      ['role', 'name', 'type', 'dims'],
      [...ports('input', info.inputs), ...ports('output', info.outputs)],
    ),
    ...(metadata.length ? [table('Metadata', ['key', 'value'], metadata)] : []),
    ...(problems.length ? [table('Why it does not load', ['reason', 'nodes'], problems)] : []),
  ];
}

function formatValue(value: Value): string {
  if (typeof value === 'string') return JSON.stringify(value);
  return String(typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(4)) : value);
}

/** For a classifier, its answer. */
function largestOf(tensor: Tensor): string {
  if (tensor.type === 'string' || tensor.size < 2) return '';
  let best = 0;
  for (let index = 1; index < tensor.size; index++) {
    if (valueAt(tensor, index) > valueAt(tensor, best) || Number.isNaN(valueAt(tensor, best))) best = index;
  }
  return `${formatValue(valueAt(tensor, best))} at ${formatCount(best)}`;
}

export function outputTable(outputs: Record<string, Tensor>): HTMLElement {
  const rows = Object.entries(outputs).map(([name, tensor]) => [
    `${name} ${formatDims(tensor.dims)}`,
    valuesOf(tensor, SHOWN_VALUES).map(formatValue).join(', ') + (tensor.size > SHOWN_VALUES ? ', …' : ''),
    largestOf(tensor),
  ]);
  return table('Outputs', ['name', 'values', 'largest'], rows);
}

export function profileTable(steps: ReturnType<Session['profile']>): HTMLElement {
  const operators = new Map<string, { count: number; time: number }>();
  for (const { op, milliseconds } of steps) {
    const { count, time } = operators.get(op) ?? { count: 0, time: 0 };
    operators.set(op, { count: count + 1, time: time + milliseconds });
  }
  const rows = [...operators]
    .sort(([, a], [, b]) => b.time - a.time)
    .map(([op, { count, time }]) => [op, String(count), time.toFixed(2)]);
  return table('Profile of a second run', ['operator', 'steps', 'milliseconds'], rows);
}
