import { estimateMemory, inspectModel } from '../start.js';
import type { MemoryEstimate, ModelInfo } from '../types.js';
import type { Command } from './arguments.js';
import { knownShapes, readInputs } from './inputs.js';
import { type Report, showBytes, showType, table } from './report.js';

const section = (title: string, rows: string[][]): string[] =>
  rows.length > 0 ? [title, ...table(rows)] : [];

const portRows = (ports: ModelInfo['inputs']): string[][] => ports.map((port) => [port.name, showType(port)]);

function memoryLines({ heapBytes, weightBytes, runBytes, exact, unbounded }: MemoryEstimate): string[] {
  const parts = [
    ['weights', showBytes(weightBytes)],
    ['a run', showBytes(runBytes)],
  ];
  const lines = [
    `Heap needed: ${exact ? '' : 'at least '}${showBytes(heapBytes)} (heapBytes: ${heapBytes})`,
    ...table(parts, 1),
  ];
  if (exact) return lines;
  const open = unbounded.map((name) => [name]);
  return [...lines, ...section("Of open size (give an input's with --shape)", open)];
}

export async function inspect(command: Command): Promise<Report> {
  const info = await inspectModel(command.model);
  const maxShapes = knownShapes(command, readInputs(command, info.inputs));
  const isSupported = info.missingOperators.length === 0;
  const memory = isSupported ? await estimateMemory(command.model, { ...command.runtime, maxShapes }) : null;
  const metadata = Object.entries(info.metadata).map(([key, value]) => [
    key,
    value.length > 80 ? `${value.slice(0, 79)}…` : value,
  ]);
  const lines = [
    ...section('Inputs', portRows(info.inputs)),
    ...section('Outputs', portRows(info.outputs)),
    ...section('Metadata', metadata),
    ...section(
      'External data',
      info.externalData.map((location) => [location]),
    ),
    ...(memory
      ? memoryLines(memory)
      : section(
          'Unsupported operators',
          info.missingOperators.map((name) => [name]),
        )),
  ];
  return { json: () => ({ ...info, memory }), lines, exitCode: isSupported ? 0 : 1 };
}
