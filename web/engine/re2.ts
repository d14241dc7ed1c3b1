// Models hold regular expressions in RE2's syntax. JavaScript's is nearly the same.

const SPACE = '\\t\\n\\f\\r ';
const POSIX_CLASSES: Record<string, string> = {
  alnum: '0-9A-Za-z',
  alpha: 'A-Za-z',
  ascii: '\\x00-\\x7f',
  blank: '\\t ',
  cntrl: '\\x00-\\x1f\\x7f',
  digit: '0-9',
  graph: '!-~',
  lower: 'a-z',
  print: ' -~',
  punct: '!-\\/:-@\\[-`\\{-~',
  space: `${SPACE}\\v`,
  upper: 'A-Z',
  word: '\\w',
  xdigit: '0-9A-Fa-f',
};

const ESCAPE = /\\Q[^]*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\[pP].|\\[^]/u.source;
const CLASS_PART = new RegExp(`${ESCAPE}|\\[:\\w+:\\]|[[\\]]`, 'gu');
const PART = new RegExp(
  `${ESCAPE}|\\[\\^?\\]?(?:\\[:\\w+:\\]|\\\\[^]|[^\\]\\\\])*\\]|\\(\\?P<|\\{\\d+,?\\d*\\}|[.{}\\]]`,
  'gu',
);

const literal = (text: string): string =>
  text.replace(/[^]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);

function translateEscape(escape: string, isInClass: boolean): string {
  const letter = escape[1];
  const rest = escape.slice(2).replace(/^\{(.*)\}$/, '$1');
  if (letter === 'Q') return literal(escape.slice(2).replace(/\\E$/, ''));
  if (letter === 'x' && rest) return `\\u{${rest}}`;
  // A category's name has one or two letters. A longer one is a script's.
  if (/p/i.test(letter)) return `\\${letter}{${rest.length > 2 && rest !== 'Any' ? 'Script=' : ''}${rest}}`;
  // RE2's spaces are only ASCII's.
  if (letter === 's') return isInClass ? SPACE : `[${SPACE}]`;
  if (letter === 'S') return isInClass ? '\\x00-\\x08\\v\\x0e-\\x1f!-\\u{10ffff}' : `[^${SPACE}]`;
  if (letter === 'A') return '(?<![^])';
  if (letter === 'z') return '(?![^])';
  return /[a-z\d]/i.test(letter) ? escape : literal(escape.slice(1));
}

function translateClass(text: string): string {
  const members = text.slice(1, -1).replace(CLASS_PART, (part) => {
    if (part[0] === '\\') return translateEscape(part, true);
    // An unknown name becomes an escape that RegExp refuses.
    return part.length > 1 ? (POSIX_CLASSES[part.slice(2, -2)] ?? '\\p') : literal(part);
  });
  return `[${members}]`;
}

/** The source and flags of an equal RegExp. For syntax that JavaScript lacks, making that throws a SyntaxError. */
export function fromRe2(pattern: string): { source: string; flags: string } {
  const [prefix = '', flags = ''] = /^\(\?([ims]+)\)/.exec(pattern) ?? [];
  const source = pattern.slice(prefix.length).replace(PART, (part) => {
    if (part[0] === '\\') return translateEscape(part, false);
    if (part[0] === '[') return translateClass(part);
    if (part === '.') return flags.includes('s') ? part : '[^\\n]';
    if (part === '(?P<') return '(?<';
    return part.length > 1 ? part : literal(part);
  });
  return { source, flags: `${flags}u` };
}
