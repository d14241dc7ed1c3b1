// What a figure was measured on.
import { readFileSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { outputOf } from '../scripts/lib/system.mjs';
import { findBrowser } from '../tests/support/engines.js';

export function describeEngine(engine) {
  const version = engine === 'node' ? process.version : outputOf(findBrowser(engine), ['--version']);
  return `${engine[0].toUpperCase()}${engine.slice(1)} ${version.match(/\d+\.\d+/)[0]}`;
}

export const describeMachine = (engine) =>
  `${describeEngine(engine)} on ${cpus()[0].model.trim()} (${process.arch}, ${availableParallelism()} cores)`;

/** Of a package that the tests install. */
export const versionOf = (name) =>
  JSON.parse(readFileSync(new URL(`../tests/node_modules/${name}/package.json`, import.meta.url))).version;
