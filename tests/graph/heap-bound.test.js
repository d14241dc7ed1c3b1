// The promise as a property: whatever the graph, its estimate is enough for every input up to maxShapes.
import { createRuntime, estimateMemory } from 'plateau-onnx';
import { leaveFree } from '../support/least-heap.js';
import { FAMILY_NAMES, randomProgram } from './random-programs.js';

const GRAPHS = Number(process.env.PLATEAU_GRAPHS ?? 60);
const RUNS = 16;

/** Some inputs do not suit a generated graph, or fill its stream. Only a lack of room is a fault. */
function attempt(run) {
  try {
    run();
    return undefined;
  } catch (error) {
    if (!['INVALID_INPUT', 'LIMIT', 'OUT_OF_MEMORY'].includes(error.code)) throw error;
    return error;
  }
}

async function* programs(family) {
  for (let seed = 1; seed <= GRAPHS; seed++) {
    const program = randomProgram(family, seed);
    const estimate = await estimateMemory(program.bytes, program.options).catch((error) => {
      if (error.code !== 'INVALID_INPUT') throw error;
    });
    if (!estimate || estimate.heapBytes > 64 << 20) continue;
    const runtime = await createRuntime({ heapBytes: estimate.heapBytes });
    const session = await runtime.load(program.bytes, program.options);
    const stream = program.options.stream && session.stream(program.options.stream);
    const run = (feeds) => attempt(() => (stream ? stream.step(feeds) : session.run(feeds)));
    yield { ...program, seed, estimate, runtime, stream, run };
    runtime.dispose();
  }
}

describe.each(FAMILY_NAMES)('generated graphs: %s', (family) => {
  test('run every input up to maxShapes in the estimate, with no byte to spare', async () => {
    const faults = [];
    let successes = 0;
    for await (const { seed, estimate, runtime, stream, feeds, run } of programs(family)) {
      if (estimate.bound === 'lower') faults.push(`seed ${seed} is not bounded: ${estimate.unbounded}`);
      const ballast = leaveFree(runtime, estimate.runBytes);
      for (let count = 0; count < RUNS && estimate.bound !== 'lower'; count++) {
        const inputs = feeds();
        const error = run(inputs);
        if (error?.code === 'OUT_OF_MEMORY') faults.push(`seed ${seed} has no room for ${inputs.x.dims}`);
        if (error?.code === 'LIMIT') stream?.reset();
        if (!error) successes++;
      }
      ballast.dispose();
    }
    expect(faults).toEqual([]);
    expect(successes).toBeGreaterThan((GRAPHS * RUNS) / 2);
  });

  test('that find no room name a heap in which they do', async () => {
    const faults = [];
    let retries = 0;
    for await (const { seed, estimate, runtime, feeds, run } of programs(family)) {
      for (const share of [0.1, 0.3, 0.5, 0.8]) {
        const inputs = feeds();
        const free = Math.floor(estimate.runBytes * share);
        let ballast = leaveFree(runtime, free);
        const error = run(inputs);
        ballast.dispose();
        if (error?.code !== 'OUT_OF_MEMORY' || !error.exact) continue;
        ballast = leaveFree(runtime, free + error.neededBytes - estimate.heapBytes);
        if (run(inputs)?.code === 'OUT_OF_MEMORY')
          faults.push(`seed ${seed} failed twice on ${inputs.x.dims}`);
        ballast.dispose();
        retries++;
      }
    }
    expect(faults).toEqual([]);
    expect(retries).toBeGreaterThan(GRAPHS / 2);
  });
});
