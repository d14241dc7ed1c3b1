// The Node side of `callIn`.
import { readFile } from 'node:fs/promises';

const { module, argument, files } = JSON.parse(process.argv[2]);
const outcome = await import(`../../${module}`)
  .then((loaded) => loaded.default(argument, (name) => readFile(files[name])))
  .then(
    (value) => ({ value }),
    (error) => ({ error: error?.stack ?? String(error) }),
  );
process.send(outcome);
