import { kernelSets } from '../support/runtimes.js';
import { caseNames } from './cases.js';
import { listedRefusals, runCases } from './runner.js';

describe.each(await kernelSets())('the ONNX backend cases on the %s kernels', (kernels) => {
  let results;
  const having = (status) => results.filter((result) => result.status === status);

  beforeAll(async () => {
    results = await runCases(caseNames, kernels);
  }, 300_000);

  test('none gives a wrong answer, traps or leaks', () => {
    expect(results).toHaveLength(2431);
    expect(having('wrong').map(({ name, message }) => `${name}: ${message}`)).toEqual([]);
  });

  test('those refused are exactly those in refusals.json', () => {
    expect(having('refused').map(({ name }) => name)).toEqual([...listedRefusals()].sort());
  });

  test('at least 1,925 of the 1,948 with numeric tensors in the default domain pass', () => {
    expect(results.filter(({ core }) => core)).toHaveLength(1948);
    expect(having('pass').filter(({ core }) => core).length).toBeGreaterThanOrEqual(1925);
  });
});
