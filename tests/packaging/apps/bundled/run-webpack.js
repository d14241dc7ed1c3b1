import webpack from 'webpack';

const [entry, path] = process.argv.slice(2);
webpack({ mode: 'production', entry, output: { path }, performance: false }, (error, stats) => {
  if (error || stats.hasErrors() || stats.hasWarnings()) throw error ?? new Error(stats.toString());
});
