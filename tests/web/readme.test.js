import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../..', import.meta.url));
const read = (file) => readFileSync(path.join(root, file), 'utf8');
const captures = (text, pattern) => Array.from(text.matchAll(pattern), ([, captured]) => captured);

const examples = captures(read('README.md'), /```js\n(.*?)```/gs);

test.each(examples.map((code, index) => [index + 1, code]))(
  'README example %i prints what it says',
  (_, code) => {
    const promised = captures(code, /\/\/ prints (.*)/g);
    const printed = execFileSync(process.execPath, ['--input-type=module', '--eval', code], {
      cwd: root,
      encoding: 'utf8',
      env: { ...process.env, FORCE_COLOR: '0' },
    });
    expect(printed.trim().split('\n')).toEqual(promised);
  },
);

test('every link between the docs leads to a file', () => {
  const pages = readdirSync(path.join(root, 'docs')).filter((name) => name.endsWith('.md'));
  const broken = ['README.md', ...pages.map((name) => `docs/${name}`)].flatMap((page) =>
    captures(read(page).replace(/```.*?```/gs, ''), /\]\((?!https?:|#)([^)#]+)/g)
      .filter((target) => !existsSync(path.join(root, path.dirname(page), target)))
      .map((target) => `${page}: ${target}`),
  );
  expect(broken).toEqual([]);
});
