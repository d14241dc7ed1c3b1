// What a model declares, and why it would not load.
import type { Problem } from '../engine/generated/protocol.js';
import { type ErrorCode, PlateauError } from '../errors.js';
import type { ModelFiles } from '../files/model-files.js';
import type { Context } from '../lifetime/context.js';
import type { Job } from '../lifetime/queue.js';
import type { LoadOptions, ModelInfo, ModelProblem } from '../types.js';
import { Compiled } from './compiled.js';
import { compile, withGraph } from './loader.js';
import { readDeclared } from './signature.js';

function toModelProblem({ code, message, op, nodes }: Problem): ModelProblem {
  const sentence = op ? `${op}: ${message}` : message.replace(/^./, (first) => first.toUpperCase());
  return { code, message: `${sentence}.`, nodes };
}

/** What only a trial shows: a form that no pass can lower, or shapes that an operator refuses. */
function* tryLoading(
  context: Context,
  files: ModelFiles,
  options: LoadOptions,
  inputs: ModelInfo['inputs'],
): Job<ModelProblem[]> {
  const blamesTheModel: ErrorCode[] = ['UNSUPPORTED', 'INVALID_MODEL', 'LIMIT'];
  // With an open dimension, the shapes that the trial assumes may be at fault instead.
  if (inputs.every(({ dims }) => dims?.every(Number.isInteger))) blamesTheModel.push('INVALID_INPUT');
  try {
    const model = new Compiled(context, yield* compile(context, files, options));
    context.engine.calls.checkWorkload(model.address, model.workload({}));
    return [];
  } catch (error) {
    if (!(error instanceof PlateauError) || !blamesTheModel.includes(error.code)) throw error;
    return [{ code: error.code, message: error.message, nodes: error.node ? [error.node] : [] }];
  }
}

/** `context` must be one that is thrown away afterwards, as the trial leaves a session in it. */
export function* inspect(context: Context, files: ModelFiles, options: LoadOptions): Job<ModelInfo> {
  const { engine } = context;
  const found = yield* withGraph(engine, files, () => engine.calls.inspectFile());
  const declared = readDeclared(found);
  const { missingOperators, externalLocations: externalData } = found;
  const canTry = found.problems.length === 0 && externalData.length === 0;
  const problems = canTry
    ? yield* tryLoading(context, files, options, declared.inputs)
    : found.problems.map(toModelProblem);
  return { ...declared, missingOperators, problems, externalData };
}
