import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { inspectModel, loadSession } from '../start.js';
import type { Tensor } from '../tensor.js';
import { type Command, UsageError } from './arguments.js';
import { readInputs } from './inputs.js';
import { jsonValues, tensorsToJson } from './json.js';
import { writeNpy } from './npy.js';
import { writeNpz } from './npz.js';
import { type Report, showJson, showType, table } from './report.js';
import { readShapes } from './shapes.js';

const SHOWN_ELEMENTS = 10;

function preview(tensor: Tensor): string {
  const isFloat = tensor.type.startsWith('float');
  const shown = jsonValues(tensor, SHOWN_ELEMENTS).map((value) => {
    if (tensor.type === 'string') return JSON.stringify(value);
    return isFloat && typeof value === 'number' ? Number(value.toPrecision(5)) : value;
  });
  return shown.join(', ') + (tensor.size > SHOWN_ELEMENTS ? ', …' : '');
}

/** Safe, distinct file names: an output may be called "../a", and a file system may take "A" for "a". */
function fileNames(names: string[]): string[] {
  const taken = new Set<string>();
  return names.map((name) => {
    const stem = name.replace(/^\.|[^\p{L}\p{N}_.-]/gu, '_').slice(0, 60);
    let unique = stem;
    for (let copy = 2; taken.has(unique.toLowerCase()); copy++) unique = `${stem}-${copy}`;
    taken.add(unique.toLowerCase());
    return `${unique}.npy`;
  });
}

/** Returns the file of each output. */
function write(outputs: Record<string, Tensor>, target: string): string[] {
  const names = Object.keys(outputs);
  const isFile = /\.(json|np[yz])$/i.test(target);
  mkdirSync(isFile ? path.dirname(target) : target, { recursive: true });
  const files = fileNames(names).map((file) => (isFile ? target : path.join(target, file)));
  if (/\.json$/i.test(target)) writeFileSync(target, `${showJson(tensorsToJson(outputs))}\n`);
  else if (/\.npz$/i.test(target)) writeFileSync(target, writeNpz(outputs));
  else names.forEach((name, index) => writeFileSync(files[index], writeNpy(outputs[name])));
  return files;
}

export async function run(command: Command): Promise<Report> {
  const { model, output } = command;
  const info = await inspectModel(model);
  if (output && /\.npy$/i.test(output) && info.outputs.length !== 1)
    throw new UsageError(
      `A .npy file holds one output, but the model has ${info.outputs.length}. Give a folder.`,
    );
  const feeds = readInputs(command, info);
  const maxShapes = { ...readShapes(command, info), ...feeds };
  const session = await loadSession(model, { ...command.runtime, maxShapes });
  const outputs = session.run(feeds);
  session.dispose();

  const files = output ? write(outputs, output) : undefined;
  const entries = Object.entries(outputs);
  const rows = entries.map(([name, tensor], index) => [
    name,
    showType(tensor),
    files?.[index] ?? preview(tensor),
  ]);
  const written =
    files && entries.map(([name, { type, dims }], index) => [name, { type, dims, file: files[index] }]);
  return {
    json: () => (written ? Object.fromEntries(written) : tensorsToJson(outputs)),
    lines: ['Outputs', ...table(rows)],
  };
}
