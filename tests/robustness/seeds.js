// The cases that mutations start from.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { caseNames, readCase } from '../conformance/cases.js';
import { listedRefusals } from '../conformance/runner.js';
import { feedsOf } from './case-file.js';

const LARGEST_SEED = 16 << 10;

const sizeOf = ({ bytes, feeds }) =>
  Object.values(feeds).reduce((sum, { data }) => sum + (data.byteLength ?? 0), bytes.length);
const isSmall = (seed) => !Object.values(seed.feeds).includes(null) && sizeOf(seed) <= LARGEST_SEED;

/** The ONNX backend cases that Plateau runs. */
export function conformanceSeeds() {
  const refused = listedRefusals();
  return caseNames
    .filter((name) => !refused.has(name))
    .map(readCase)
    .map(({ bytes, dataSets }) => ({ bytes, feeds: dataSets[0].feeds }))
    .filter(isSmall);
}

/** The case files that `keepAsSeed` wrote to a folder. */
export function recordedSeeds(folder) {
  return (existsSync(folder) ? readdirSync(folder).sort() : [])
    .map((name) => readFileSync(path.join(folder, name)))
    .filter((bytes) => bytes.length <= LARGEST_SEED)
    .map((bytes) => ({ bytes, feeds: feedsOf(bytes) }))
    .filter(isSmall);
}
