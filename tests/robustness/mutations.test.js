// Sizes have 32 bits only in wasm, so the native fuzzer cannot find what this does.
import { dirtyRuntime, expectOutputsClose, f32, kernelSets, model, node, random } from '../support/index.js';
import { mutator } from './mutate.js';
import { conformanceSeeds } from './seeds.js';
import { survive } from './survive.js';

const MUTANTS = 12_000;

test('mutated models give a result or a PlateauError, and a good model still runs', async () => {
  const mutant = mutator(conformanceSeeds());
  const runtime = await dirtyRuntime((await kernelSets()).at(-1), 4 << 20);
  const x = f32([1, -2, 3]);
  const witness = await runtime.load(
    model({
      nodes: [node('Mul', ['x', 'w'], 'y')],
      inputs: { x },
      initializers: { w: f32([2, 3, 4]) },
      outputs: 'y',
    }),
  );
  const counts = {};
  for (let seed = 0; seed < MUTANTS; seed++) {
    const outcome = await survive(runtime, mutant(random(seed))).catch((cause) => {
      throw new Error(`Mutant ${seed}: ${cause.message}`, { cause });
    });
    counts[outcome] = (counts[outcome] ?? 0) + 1;
  }
  expectOutputsClose(witness.run({ x }), { y: f32([2, -6, 12]) });
  runtime.dispose();
  // The mutants must get past the reader for this to mean anything.
  expect(counts.ran).toBeGreaterThan(MUTANTS / 4);
  expect(counts.INVALID_INPUT).toBeGreaterThan(MUTANTS / 20);
}, 180_000);
