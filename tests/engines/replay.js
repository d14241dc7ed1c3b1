// Runs lists of cases in the engine that imports this file, and says which of them fail.
import { checkedRun } from '../support/checked-run.js';
import { expectOutputsClose, layoutDifference } from '../support/compare.js';
import { dirtyRuntime } from '../support/runtimes.js';
import { decodeCases } from './case-list.js';

const HEAP_BYTES = 128 << 20;

function checkRuns(session, { runs, stream: streamOptions, tolerance, isRandom }) {
  const stream = streamOptions && session.stream(streamOptions);
  for (const { feeds, expected } of runs) {
    const outputs = stream ? stream.step(feeds) : checkedRun(session, feeds);
    if (!isRandom) {
      expectOutputsClose(outputs, expected, tolerance);
      continue;
    }
    for (const [name, wanted] of Object.entries(expected)) {
      const found = layoutDifference(outputs[name], wanted);
      if (found) throw new Error(`Output "${name}" ${found}`);
    }
  }
  stream?.dispose();
}

async function replayCase(runtime, testCase) {
  const baseline = runtime.memory().usedBytes;
  let session;
  let wasRefused = false;
  try {
    session = await runtime.load(testCase.model, testCase.load);
    checkRuns(session, testCase);
  } catch (error) {
    wasRefused = error.code === 'UNSUPPORTED';
    if (!(wasRefused && testCase.isRefused)) throw error;
  }
  if (testCase.isRefused && !wasRefused) throw new Error('It was not refused');
  session?.dispose();
  const leaked = runtime.memory().usedBytes - baseline;
  if (leaked) throw new Error(`It leaked ${leaked} bytes`);
}

/** `lists` are the names of files. Gives how many cases passed, and a line for each that failed. */
export default async function replay({ lists, kernels, threads }, read) {
  const newRuntime = () => dirtyRuntime(kernels, HEAP_BYTES, threads);
  let runtime = await newRuntime();
  const outcome = { passed: 0, failures: [] };
  for (const list of lists) {
    for (const testCase of decodeCases(await read(list))) {
      try {
        await replayCase(runtime, testCase);
        outcome.passed++;
      } catch (error) {
        outcome.failures.push(`${testCase.name}: ${error.message}`);
        // A trap or a leak would fail the later cases too.
        runtime.dispose();
        runtime = await newRuntime();
      }
    }
  }
  runtime.dispose();
  return outcome;
}
