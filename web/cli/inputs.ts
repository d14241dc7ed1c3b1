// What --input says: files and literals, as tensors of the inputs' types.
import { existsSync, readFileSync } from 'node:fs';
import { checkObject, invalid, showNames } from '../checks.js';
import { dimensionLengths } from '../session/max-shapes.js';
import type { Tensor } from '../tensor.js';
import type { Feeds } from '../types.js';
import type { Command, PictureOptions } from './arguments.js';
import { convert } from './convert.js';
import { parseJson, tensorFromJson } from './json.js';
import { isNpy, readNpy } from './npy.js';
import { isZip, readNpz } from './npz.js';
import { isPicture, readPicture } from './picture.js';
import { type Port, type Ports, readShapes, sized } from './shapes.js';

const LITERAL = /^([[{"']|(-?([\d.e+-]+|Infinity)|NaN|true|false)$)/i;

const labelOf = ({ name }: Port): string => `Input '${name}'`;

function inputNamed(inputs: readonly Port[], name: string): Port {
  const input = inputs.find((each) => each.name === name);
  if (input) return input;
  throw invalid(
    `The model has no input '${name}'. Its inputs are: ${showNames(inputs.map((each) => each.name))}.`,
  );
}

function readFile(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    // Node's own message leaves the path out.
    if ((error as NodeJS.ErrnoException).code !== 'EISDIR') throw error;
    throw invalid(`${path} is a folder. Give each file in it with --input name=file.`);
  }
}

/** One input's value. */
function readValue(file: Buffer, what: string, input: Port, picture: PictureOptions): Tensor {
  if (isNpy(file)) return readNpy(file, what);
  if (isPicture(file)) return readPicture(file, what, input, picture);
  if (!isZip(file)) return tensorFromJson(parseJson(file, what), input.type, labelOf(input));
  const arrays = readNpz(file, what);
  const array = arrays.size === 1 ? [...arrays.values()][0] : arrays.get(input.name);
  if (array) return array;
  throw invalid(`${what} has no array '${input.name}'. Its arrays are: ${showNames([...arrays.keys()])}.`);
}

/** A file that is given without a name: several inputs by name, or a model's only input. */
function readUnnamed(path: string, inputs: readonly Port[], picture: PictureOptions): [Port, Tensor][] {
  const file = readFile(path);
  if (isNpy(file) || isPicture(file) || (isZip(file) && inputs.length === 1)) {
    if (inputs.length === 1) return [[inputs[0], readValue(file, path, inputs[0], picture)]];
    throw invalid(`Say which input ${path} is, with --input name=${path}.`);
  }
  if (isZip(file)) return [...readNpz(file, path)].map(([name, array]) => [inputNamed(inputs, name), array]);
  const json = parseJson(file, path);
  checkObject(json, `${path}, given without a name,`);
  return Object.entries(json as object).map(([name, value]) => {
    const input = inputNamed(inputs, name);
    return [input, tensorFromJson(value, input.type, labelOf(input))];
  });
}

function readOption(option: string, inputs: readonly Port[], picture: PictureOptions): [Port, Tensor][] {
  // A name may hold '=' too.
  const known = inputs.find((input) => option.startsWith(`${input.name}=`))?.name;
  const name = known ?? (existsSync(option) ? undefined : /^(.+?)=/s.exec(option)?.[1]);
  if (name === undefined) return readUnnamed(option, inputs, picture);
  const input = inputNamed(inputs, name);
  const value = option.slice(name.length + 1);
  const isFile = existsSync(value);
  if (!isFile && !LITERAL.test(value))
    throw invalid(
      `${labelOf(input)}: there is no such file as '${value}'. To give values, write JSON: [1,2,3], or ["some text"].`,
    );
  return [[input, readValue(isFile ? readFile(value) : Buffer.from(value), value, input, picture)]];
}

export function readInputs(command: Command, ports: Ports): Feeds {
  const shapes = readShapes(command, ports);
  const lengths = dimensionLengths(ports.inputs, shapes);
  // A picture is scaled to the dims that --shape gives.
  const inputs = ports.inputs.map((input) => sized(input, shapes, lengths));
  const entries = command.inputs
    .flatMap((option) => readOption(option, inputs, command.picture))
    .map(([input, tensor]) => [input.name, convert(tensor, input.type, labelOf(input))]);
  return Object.fromEntries(entries);
}
