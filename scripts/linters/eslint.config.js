import js from '@eslint/js';
import globals from 'globals';
import typescript from 'typescript-eslint';

export default typescript.config(
  { ignores: ['build/', '**/dist/', '**/.next/'] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    languageOptions: { globals: { ...globals.browser, ...globals.node } },
    rules: {
      eqeqeq: ['error', 'always', { null: 'ignore' }],
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', varsIgnorePattern: '^_' }],
    },
  },
  {
    files: ['web/**/*.ts'],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: process.cwd() } },
    rules: {
      '@typescript-eslint/await-thenable': 'error',
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
    },
  },
  {
    // Bundlers follow these, and service workers forbid dynamic imports.
    files: ['web/**/*.ts'],
    ignores: ['web/cli/**'],
    rules: {
      '@typescript-eslint/no-restricted-imports': [
        'error',
        { patterns: [{ group: ['node:*'], allowTypeImports: true, message: 'Use nodeBuiltin().' }] },
      ],
      'no-restricted-syntax': ['error', { selector: 'ImportExpression', message: 'Import statically.' }],
    },
  },
  { files: ['tests/**'], languageOptions: { globals: { ...globals.jest, ...globals.audioWorklet } } },
  {
    files: ['**/*.cjs', 'tests/packaging/apps/**'],
    rules: { '@typescript-eslint/no-require-imports': 'off' },
  },
);
