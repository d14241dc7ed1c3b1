#!/usr/bin/env node
import { VERSION } from '../binary/host.js';
import { PlateauError } from '../errors.js';
import { type Command, HELP, parseCommandLine, UsageError } from './arguments.js';
import { bench } from './bench.js';
import { chat } from './chat.js';
import { inspect } from './inspect.js';
import { printable, type Report, showJson } from './report.js';
import { run } from './run.js';
import { soak } from './soak.js';

const COMMANDS: Record<Command['name'], (command: Command) => Promise<Report>> = {
  inspect,
  run,
  bench,
  soak,
  chat,
};

function reportFailure(error: unknown, json: boolean): number {
  // Node's errors about files have a syscall. Anything else is a fault of ours, and keeps its stack.
  if (!(
    error instanceof UsageError ||
    error instanceof PlateauError ||
    (error instanceof Error && 'syscall' in error)
  ))
    throw error;
  const isUsage = error instanceof UsageError;
  if (json) console.log(showJson({ error: { ...error, message: error.message } }));
  const code = error instanceof PlateauError ? `${error.code}: ` : '';
  console.error(`plateau: ${code}${printable(error.message)}${isUsage ? '\nSee plateau --help.' : ''}`);
  return isUsage ? 2 : 1;
}

async function main(args: string[]): Promise<number> {
  try {
    const command = parseCommandLine(args);
    if (typeof command === 'string') {
      console.log(command === 'help' ? HELP : VERSION);
      return 0;
    }
    const { json, lines, exitCode = 0 } = await COMMANDS[command.name](command);
    if (command.json) console.log(showJson(json()));
    else if (lines.length > 0) console.log(lines.map(printable).join('\n'));
    return exitCode;
  } catch (error) {
    return reportFailure(error, args.includes('--json'));
  }
}

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

process.exitCode = await main(process.argv.slice(2));
