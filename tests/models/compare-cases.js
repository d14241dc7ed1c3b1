// Runs a model's cases on every kernel set of the engine that imports this file, and says what differs.
import { difference } from '../support/compare.js';
import { importPlateau } from '../support/runtimes.js';
import { CASES } from './cases.js';

/** `expectedDims` has each case's outputs, whose float32 values are in the files `<case>.<position>`. */
export default async function compareCases({ name, expectedDims }, read) {
  const { loadSession } = await importPlateau();
  const cases = CASES[name]();
  const bytes = await read('model');
  const differences = {};
  for (const kernels of ['auto', 'simd']) {
    if (differences[kernels]) continue;
    const session = await loadSession(bytes, { kernels, maxShapes: cases });
    const found = (differences[session.runtime.kernels] = []);
    for (const [index, feeds] of cases.entries()) {
      const outputs = session.run(feeds);
      for (const [position, [output, dims]] of Object.entries(expectedDims[index]).entries()) {
        const data = new Float32Array(new Uint8Array(await read(`${index}.${position}`)).buffer);
        const problem = difference(outputs[output], { type: 'float32', dims, data }, { ofRange: 1e-3 });
        if (problem) found.push(`Case ${index}: "${output}" ${problem}`);
      }
    }
    session.dispose();
  }
  return differences;
}
