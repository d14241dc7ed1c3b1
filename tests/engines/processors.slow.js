// The kernels on arm64 and on JavaScriptCore, in each tier that compiles them differently.
import { spawn } from 'node:child_process';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { wasmFolder } from '../../scripts/lib/cmake.mjs';
import { bunOnArm64, bunOnX64, nodeOnArm64, nodeOnX64 } from './commands.js';
import { ENGINE_TIMEOUT, expectReplayPasses } from './expect-replay.js';

/** JavaScriptCore's options for compiling each function with OMG, its best compiler, at the first call. */
const OMG_AT_ONCE = {
  useWasmIPInt: false,
  useConcurrentJIT: false,
  thresholdForOMGOptimizeAfterWarmUp: 0,
  thresholdForOMGOptimizeSoon: 0,
};

const EVERYTHING = ['conformance', 'models', 'operators'];
// Emulation takes fifteen times as long.
const EMULATED = ['conformance', 'models', 'small-operators'];
const EMULATED_KERNELS = ['models', 'small-operators'];

// The two binaries differ only in their kernels, and V8 takes the relaxed ones. The longest runs come first.
const ENGINES = [
  [
    'JavaScriptCore on arm64, in all tiers',
    await bunOnArm64(),
    { simd: EMULATED, relaxed: EMULATED_KERNELS },
  ],
  ['V8 on arm64, in Liftoff', await nodeOnArm64('--liftoff-only'), { relaxed: EMULATED }],
  ['V8 on arm64, in TurboFan', await nodeOnArm64('--no-liftoff'), { relaxed: EMULATED }],
  ['JavaScriptCore on x64, in OMG', await bunOnX64(OMG_AT_ONCE), { relaxed: EVERYTHING, simd: EVERYTHING }],
  ['JavaScriptCore on x64, in all tiers', await bunOnX64(), { relaxed: EVERYTHING, simd: EVERYTHING }],
  ['V8 on x64, in TurboFan', nodeOnX64('--no-liftoff'), { relaxed: EVERYTHING }],
];

async function expectCppTestsPass([program, ...args], kernels) {
  const tests = path.join(wasmFolder, 'tests', `${kernels}.cjs`);
  const options = { stdio: ['ignore', 'pipe', 'inherit'], timeout: ENGINE_TIMEOUT - 10_000 };
  const child = spawn(program, [...args, tests, '--no-colors'], options);
  let report = '';
  // The status comes last. Waiting for more would risk Node's hang at exit while it is still optimising code.
  for await (const line of createInterface({ input: child.stdout })) {
    report += `${line}\n`;
    if (line.includes('Status:')) break;
  }
  child.kill('SIGKILL');
  expect(report).toMatch(/test cases: +[1-9].*Status: SUCCESS/s);
}

for (const [engine, command, listsByKernels] of ENGINES) {
  for (const [kernels, lists] of Object.entries(listsByKernels)) {
    const name = `${engine}, on the ${kernels} kernels`;
    test.concurrent(`${name}: cases`, () => expectReplayPasses(command, { lists, kernels }), ENGINE_TIMEOUT);
    test.concurrent(`${name}: C++ tests`, () => expectCppTestsPass(command, kernels), ENGINE_TIMEOUT);
  }
}
