// The second phase of a load: the steps that read the weights and pack them.
import type { ModelFiles } from '../files/model-files.js';
import { WeightFeed } from '../files/weight-feed.js';
import type { Context } from '../lifetime/context.js';
import { type Job, type Task, waitFor } from '../lifetime/queue.js';
import type { LoadOptions } from '../types.js';
import { withFiles } from './loader.js';

const ALL_STEPS = 2 ** 31 - 1;

export function* loadWeights(
  task: Task,
  context: Context,
  session: number,
  files: ModelFiles,
  { onProgress }: LoadOptions,
): Job<void> {
  const { engine } = context;
  const { calls } = engine;
  /** Works until the slice ends, or until `endStep` is next. */
  const advance = (endStep: number): boolean =>
    withFiles(engine, files, () => calls.continueLoad(session, task.deadline, endStep) === 1);
  function* runUntil(step: number): Job<void> {
    while (calls.describeLoadProgress(session).done < step) {
      advance(step);
      yield {};
    }
  }

  calls.beginLoad(session);
  if (files.hasRemote) {
    const feed = new WeightFeed(files, calls.describeReads(session));
    const endLoad = context.beginWaitingLoad();
    try {
      let output: Uint8Array | undefined;
      for (const { step, copiedTo } of feed.batches) {
        yield* runUntil(step);
        // A large copy does not wait for its bytes. They go to its output in parts, before the next step.
        if (copiedTo === 0) {
          files.takeOverRead = (into) => void (output = into);
          advance(step + 1);
          files.takeOverRead = undefined;
        }
        const pieces = yield* waitFor(() => feed.stageNext(), false);
        if (copiedTo !== undefined) output?.set(pieces[0].bytes, copiedTo);
      }
      yield { report: () => files.reportComplete() };
      yield* finish();
    } finally {
      feed.close();
      endLoad();
    }
  } else {
    yield* finish();
  }

  function* finish(): Job<void> {
    for (let isDone = false; !isDone;) {
      isDone = advance(ALL_STEPS);
      const { done, total } = calls.describeLoadProgress(session);
      yield { report: () => onProgress?.({ phase: 'prepare', done: isDone ? total : done, total }) };
    }
  }
}
