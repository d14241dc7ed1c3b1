// Finds a decoder's ids, mask, positions, cache and logits, by the names that exporters give them.
import { showNames } from '../checks.js';
import { PlateauError } from '../errors.js';
import type { InputShapes, Session, ValueInfo } from '../types.js';
import { isStepInput, stepShapes } from './step-inputs.js';

/** One input that an output feeds at the next step. */
export interface DecoderState {
  input: string;
  output: string;
  /** With no tokens. */
  dims: number[];
  /** The axis that counts tokens, or -1 for state of a fixed size, such as a convolution's. */
  tokenAxis: number;
}

export interface Decoder {
  /** The inputs that are not state. */
  stepInputs: ValueInfo[];
  state: DecoderState[];
  logits: { type: 'float32' | 'float16'; dims: number[] };
}

export const LOGITS = 'logits';

const PAST = /^past(_key_values)?(?=[._])/;
const COUNTS_TOKENS = /seq|past|length|position|token/i;
const COMMON_HEAD_SIZES = [64, 128, 256, 80, 96];
const LARGEST_HEAD_SIZE = 512;
/** The step that checks the findings. It adds one token, which every decoder accepts. */
const TRIAL = { cached: 5, added: 1 };

function cannotGenerate(reason: string, cause?: unknown): PlateauError {
  const message = `The model is not a decoder that loadGenerator can run: ${reason}. A session's stream() takes any model.`;
  return new PlateauError('UNSUPPORTED', message, { operators: [], cause });
}

export const stateShapes = (state: DecoderState[], tokens: number): InputShapes =>
  Object.fromEntries(
    state.map(({ input, dims, tokenAxis }) => [
      input,
      dims.map((dim, axis) => (axis === tokenAxis ? tokens : dim)),
    ]),
  );

function findTokenAxis(dims: NonNullable<ValueInfo['dims']>): number {
  const named = dims.findIndex((dim, axis) => axis > 0 && typeof dim === 'string' && COUNTS_TOKENS.test(dim));
  if (named >= 0) return named;
  return dims.length > 2 && typeof dims.at(-2) !== 'number' ? dims.length - 2 : -1;
}

/** An open dimension that is neither the batch nor the tokens is left as NaN. */
function findState({ name, dims }: ValueInfo, outputs: readonly ValueInfo[]): DecoderState {
  const names = [name.replace(PAST, 'present'), name.replace('past', 'present')];
  const output = outputs.find((candidate) => names.includes(candidate.name));
  if (!output) throw cannotGenerate(`its input '${name}' has no output '${names[0]}' to feed it`);
  if (!dims) throw cannotGenerate(`its input '${name}' declares no shape`);
  const tokenAxis = findTokenAxis(dims);
  const sizeOf = (dim: unknown, axis: number): number => {
    if (typeof dim === 'number') return dim;
    if (axis === 0) return 1;
    return axis === tokenAxis ? 0 : NaN;
  };
  return { input: name, output: output.name, dims: dims.map(sizeOf), tokenAxis };
}

/** Sizes one step without computing it, and gives the dims of the logits. Throws if the step does not add up. */
function tryStep(session: Session, stepInputs: ValueInfo[], state: DecoderState[]): number[] {
  const { cached, added } = TRIAL;
  const shapes = session.outputShapes({
    ...stepShapes(stepInputs, cached, added),
    ...stateShapes(state, cached),
  });
  const grown = stateShapes(state, cached + added);
  for (const { input, output } of state) {
    const expected = grown[input] as number[];
    if (shapes[output]?.some((dim, axis) => dim !== null && dim !== expected[axis]))
      throw cannotGenerate(`its output '${output}' does not hold '${input}' and the new tokens`);
  }
  const dims = shapes[LOGITS];
  if (!dims || dims.length < 2 || !dims.at(-1) || dims.slice(0, -1).some((dim) => dim !== 1))
    throw cannotGenerate(`its output '${LOGITS}' is not one list of scores for each position`);
  return dims as number[];
}

/**
 * onnxruntime-genai leaves the size of a head open in the file. The operators accept only the right one, so
 * each size is tried until the step adds up.
 */
function fitState(
  session: Session,
  stepInputs: ValueInfo[],
  open: DecoderState[],
): [DecoderState[], number[]] {
  const isOpen = open.some(({ dims }) => dims.includes(NaN));
  const everySize = Array.from({ length: LARGEST_HEAD_SIZE }, (_, index) => index + 1);
  let firstError: PlateauError | undefined;
  for (const size of isOpen ? new Set([...COMMON_HEAD_SIZES, ...everySize]) : [NaN]) {
    const state = open.map((each) => ({
      ...each,
      dims: each.dims.map((dim) => (Number.isNaN(dim) ? size : dim)),
    }));
    try {
      return [state, tryStep(session, stepInputs, state)];
    } catch (error) {
      if (!(error instanceof PlateauError) || error.code === 'OUT_OF_MEMORY') throw error;
      firstError ??= error;
    }
  }
  if (firstError?.code === 'UNSUPPORTED') throw firstError;
  const tried = isOpen ? 'no one size fits the open dimensions of its cache' : 'a step with its cache fails';
  throw cannotGenerate(`${tried} (${firstError?.message})`, firstError);
}

/** `session` need not have its weights. */
export function findDecoder(session: Session): Decoder {
  const { inputs, outputs } = session;
  const stepInputs = inputs.filter(({ name }) => !PAST.test(name));
  if (!stepInputs.some(({ name }) => name === 'input_ids'))
    throw cannotGenerate(`it has no input 'input_ids', only ${showNames(inputs.map(({ name }) => name))}`);
  const unknown = stepInputs.filter((input) => !isStepInput(input));
  if (unknown.length > 0) {
    const described = unknown.map(({ name, type, dims }) => `${name}: ${type} [${dims ?? '?'}]`);
    throw cannotGenerate(`there is nothing to feed to ${showNames(described)}`);
  }
  const type = outputs.find(({ name }) => name === LOGITS)?.type;
  if (type !== 'float32' && type !== 'float16')
    throw cannotGenerate(`it has no output '${LOGITS}' of type float32 or float16`);
  const open = inputs.filter(({ name }) => PAST.test(name)).map((input) => findState(input, outputs));
  if (!open.some(({ tokenAxis }) => tokenAxis >= 0))
    throw cannotGenerate(
      "it has no cache that grows, such as 'past_key_values.0.key'. Export it with its past",
    );
  const [state, dims] = fitState(session, stepInputs, open);
  return { stepInputs, state, logits: { type, dims } };
}
