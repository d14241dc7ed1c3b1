// `npm run bench`. docs/performance.md gives the method.
import { existsSync } from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { engineNames } from '../tests/support/engines.js';
import { measureBudgets } from './budgets.js';
import { measureHeaps } from './heaps.js';
import { measureCaches } from './language/caches.js';
import { measureLanguageSpeed } from './language/speed.js';
import { save } from './page.js';
import { ROWS } from './rows.js';
import { measureSpeed } from './speed.js';
import { tune } from './tune.js';

const USAGE = `Usage: npm run bench -- [row...] [options]
  rows              ${ROWS.map(({ id }) => id).join(', ')} (default: all; a prefix will do)
  --engine <name>   ${engineNames.join(', ')} (default: node)
  --kernels <set>   auto, simd or relaxed (default: auto)
  --threads <n>     for every runtime (default: 1)
  --seconds <n>     how long each row is timed (default: 3, or 1 with --tune)
  --against <dist>  also time the build of Plateau in that folder, to compare before and after
  --heaps           measure each row's heap instead of its speed
  --budgets         time large inputs in small heaps instead, in this process
  --operators       time each operator alone instead; add --help for its options
  --language        measure SmolLM2 instead of the rows: its speed or, with --heaps, its caches
  --save            write the figures of all rows to the docs
  --tune            print best times and Plateau's profile instead, in this process
  --alone           with --tune: without onnxruntime-web
  --top <n>         with --tune: how many of the slowest steps to list (default: 12)`;

function parseCommandLine() {
  const flag = { type: 'boolean' };
  const text = (fallback) => ({ type: 'string', default: fallback });
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      ...{ engine: text('node'), kernels: text('auto'), threads: text('1'), seconds: text() },
      ...{
        against: text(),
        top: text('12'),
        heaps: flag,
        budgets: flag,
        language: flag,
        save: flag,
        tune: flag,
        alone: flag,
        help: flag,
      },
    },
  });
  const matching = (prefix) => ROWS.filter(({ id }) => id.startsWith(prefix));
  const numbers = {
    threads: +values.threads,
    seconds: +(values.seconds ?? (values.tune ? 1 : 3)),
    top: +values.top,
  };
  const isValid =
    positionals.every((prefix) => matching(prefix).length) &&
    engineNames.includes(values.engine) &&
    Object.values(numbers).every((number) => number >= 0) &&
    (!values.against || existsSync(path.join(values.against, 'index.js'))) &&
    !(values.save && (positionals.length || values.tune));
  if (values.help || !isValid) {
    console.log(USAGE);
    process.exit(values.help ? 0 : 2);
  }
  return { ...values, ...numbers, rows: positionals.length ? positionals.flatMap(matching) : ROWS };
}

async function measure(options) {
  if (options.language && options.heaps) return { caches: await measureCaches() };
  if (options.language) return { language: await measureLanguageSpeed() };
  if (options.budgets) return { budgets: await measureBudgets(options) };
  if (options.heaps) return { heaps: await measureHeaps(options) };
  return { column: await measureSpeed(options) };
}

const options = parseCommandLine();
if (options.tune) for (const row of options.rows) await tune(row, options);
else {
  const figures = await measure(options);
  if (options.save && !process.exitCode) save(figures);
}
// The runtimes' thread pools would keep the process alive.
process.exit();
