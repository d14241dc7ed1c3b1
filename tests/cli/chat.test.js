import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import path from 'node:path';
import { root } from '../../scripts/lib/system.mjs';
import { REPLY_TO_A, writeChatFolder } from '../generate/chat-folder.js';
import { runRecipe } from '../generate/recipe.js';

const folders = [];
const folderWith = (changes) => folders[folders.push(writeChatFolder(changes)) - 1];
afterAll(() => folders.forEach((folder) => rmSync(folder, { recursive: true })));
const folder = folderWith();

const chat = (input, ...args) =>
  spawnSync(process.execPath, [path.join(root, 'dist/cli.js'), 'chat', ...args], { input, encoding: 'utf8' });

test('each line is a turn; a character of two tokens is whole, and an escape is shown as text', () => {
  expect(chat('a\n\nb\nba', folder)).toMatchObject({
    status: 0,
    stdout: `${REPLY_TO_A}\n\\u001b\n${REPLY_TO_A}\n`,
    stderr: '',
  });
});

test('it takes one file of the folder, and options', () => {
  const options = [
    '--max-new-tokens',
    '1',
    '--system',
    'b',
    '--cache',
    'float16',
    '--top-k',
    '1',
    '--seed',
    '0',
  ];
  expect(chat('a\n', path.join(folder, 'onnx/model_q4.onnx'), ...options)).toMatchObject({
    status: 0,
    stdout: 'Caf\n',
  });
});

test('input as Windows saves it is read, and input that is not UTF-8 is refused', () => {
  expect(chat('\ufeffa \r\n', folder).stdout).toBe(`${REPLY_TO_A}\n`);
  for (const bytes of [Buffer.from('caf\xe9 a\n', 'latin1'), Buffer.from('\ufeffa\n', 'utf16le')])
    expect(chat(bytes, folder)).toMatchObject({
      status: 1,
      stdout: '',
      stderr: expect.stringMatching(/^plateau: .*not UTF-8/),
    });
});

test('a full context drops the oldest turns, and a message that is too long is refused alone', () => {
  const { status, stdout, stderr } = chat(`b\nb\nb\n${'b'.repeat(30)}\na\n`, folder, '--max-tokens', '20');
  expect(stdout).toBe(`${'\\u001b\n'.repeat(3)}${REPLY_TO_A}\n`);
  expect(stderr).toMatch(/oldest turns were dropped.*makes 34 tokens, and --max-tokens is 20/s);
  expect(status).toBe(1);
});

test.each([
  [{ 'onnx/model_q4.onnx': undefined }, /has no \.onnx file/],
  [{ 'tokenizer.json': undefined }, /has no tokenizer\.json/],
  [{ 'tokenizer.json': '{' }, /tokenizer\.json cannot be used/],
  [{ 'tokenizer_config.json': '{}' }, /no chat template/],
  [{ 'chat_template.jinja': '{% if' }, /chat template cannot be used/],
])('a folder with %j gets a clear error', (changes, message) => {
  expect(chat('a\n', folderWith(changes))).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(message),
  });
});

test.each([
  ['--top-p', '2'],
  ['--cache', 'int4'],
  ['--runs', '3'],
])('%s %s is wrong usage', (...option) => {
  expect(chat('', folder, ...option).status).toBe(2);
});

test("the docs' recipe runs", () => {
  const changes = {
    'model.onnx': 'onnx/model_q4.onnx',
    'What is the capital of France?': 'a',
    'And the capital of Japan?': 'ba',
  };
  expect(runRecipe(folder, changes)).toBe(`${REPLY_TO_A}\n${REPLY_TO_A}\n`);
});
