import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';

const root = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8'));

function importTarget(entry) {
  return typeof entry === 'string' ? entry : importTarget(entry.import ?? entry.default);
}

// Tests import the package by name, and get the files that its `exports` give a user.
const moduleNameMapper = Object.fromEntries(
  Object.entries(root.exports).map(([subpath, entry]) => [
    `^${root.name}${subpath.slice(1).replace('*', '(.*)')}$`,
    `<rootDir>/../${importTarget(entry).replace('*', '$1')}`,
  ]),
);

export default {
  globalSetup: '<rootDir>/support/global-setup.js',
  testEnvironment: '<rootDir>/support/environment.js',
  testMatch: ['<rootDir>/**/*.test.js'],
  testTimeout: 60_000,
  // Jest's default leaves a core idle, which on two cores doubles the time.
  maxWorkers: Math.max(2, availableParallelism() - 1),
  moduleNameMapper,
  transform: {},
};
