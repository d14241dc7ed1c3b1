// Puts the named models (default: all) in the cache, and prints their paths.
import { modelNames, modelPath } from './catalog.js';

const names = process.argv.slice(2);
for (const name of names.length ? names : modelNames) console.log(await modelPath(name));
