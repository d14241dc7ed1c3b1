export { default } from './scripts/linters/eslint.config.js';
