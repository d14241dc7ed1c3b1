// Writes both sides of the boundary between C++ and TypeScript from bindings/protocol.mjs.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { CALLS, ENUMS, IMPORTS, LAYOUTS, RECORDS } from '../../bindings/protocol.mjs';
import { root, ScriptError } from './system.mjs';

const NOTICE = '// Written by the build from bindings/protocol.mjs: edit that file instead.';

/** @type {Record<string, Record<string, string>>} */
const records = RECORDS;
const calls = Object.entries(CALLS);

/** @param {string} word */
const capital = (word) => word[0].toUpperCase() + word.slice(1);

/**
 * @template T
 * @param {Record<string, T>} object
 * @param {(name: string, value: T, index: number) => string} write
 */
const each = (object, write, separator = '') =>
  Object.entries(object)
    .map(([name, value], index) => write(name, value, index))
    .join(separator);

/**
 * Spells a type out from its parts.
 * @param {string} type
 * @param {{ list: (item: string) => string, optional: (item: string) => string, named: (name: string) => string }} rules
 * @returns {string}
 */
function spell(type, rules) {
  if (type.endsWith('[]')) return rules.list(spell(type.slice(0, -2), rules));
  if (type.endsWith('?')) return rules.optional(spell(type.slice(0, -1), rules));
  if (!(type in TS_TYPES || type in ENUMS || type in RECORDS))
    throw new ScriptError(`bindings/protocol.mjs has no type ${type}`);
  return rules.named(type);
}

/** @type {Record<string, string>} */
const TS_TYPES = {
  number: 'number',
  flag: 'boolean',
  text: 'string',
  shape: 'number[]',
  tensor: 'Placed',
  request: 'Request',
};

/**
 * The records that `types` are made of, in the order of their definitions.
 * @param {(string | undefined)[]} types
 */
function recordsIn(types) {
  const found = new Set(types.map((type) => type?.replace(/\W/g, '')));
  for (const name of found)
    for (const type of Object.values(records[name ?? ''] ?? {})) found.add(type.replace(/\W/g, ''));
  return Object.fromEntries(Object.entries(records).filter(([name]) => found.has(name)));
}

const taken = recordsIn(calls.map(([, call]) => call.takes));
const given = recordsIn(['Failure', ...calls.map(([, call]) => call.gives ?? call.givesEach)]);

/** @param {string} signature As in IMPORTS. */
function parseImport(signature) {
  const [result, parameters] = signature.slice(0, -1).split('(');
  return { result, parameters, names: parameters.match(/\w+(?=,|$)/g) ?? [] };
}

/** @param {string} type The class in bindings/wire.h, or the generated one, that carries it. */
const wireOf = (type) =>
  spell(type, {
    list: (item) => `wire::List<${item}>`,
    optional: (item) => `wire::Optional<${item}>`,
    named: (name) => `wire::${capital(name)}`,
  });

/** @param {string} name @param {Record<string, string>} members */
const cppEnum = (name, members) => `
struct ${name} {
  // The member's position, which \`from\` turns into the member.
  using Taken = double;
  static Taken take() { return host::takeNumber(); }
  template <typename Enum>
  static void put(Enum value) {
    switch (value) {${each(members, (member, _, index) => `\n      case Enum::${member}: return host::putNumber(${index});`)}
    }
  }
  template <typename Enum>
  static Enum from(double number) {
    static constexpr Enum kMembers[] = {${each(members, (member) => `Enum::${member}`, ', ')}};
    return kMembers[static_cast<int>(number)];
  }
};
`;

/** @param {string} name @param {Record<string, string>} fields */
function cppRecord(name, fields) {
  const put = `
  static void put(const auto& value) {${each(fields, (field, type) => `\n    ${wireOf(type)}::put(value.${field});`)}
  }`;
  const take = `
  struct Taken {${each(fields, (field, type) => `\n    ${wireOf(type)}::Taken ${field};`)}
  };
  static Taken take() {
    return {${each(fields, (_, type) => `\n        ${wireOf(type)}::take(),`)}
    };
  }`;
  return `\nstruct ${name} {${name in given ? put : ''}${name in taken ? take : ''}\n};\n`;
}

/** @param {string} name @param {(typeof CALLS)[string]} call */
function cppCall(name, { args = {}, takes, gives, givesEach }) {
  /** @param {string} type */
  const isAddress = (type) => /^[A-Z]|\*$/.test(type);
  /** @param {string} type */
  const crossesAs = (type) => (isAddress(type) ? 'uintptr_t' : type === 'int' ? 'int' : 'double');
  const values = Object.entries(args).map(([arg, type]) => {
    if (!isAddress(type)) return crossesAs(type) === type ? arg : `static_cast<${type}>(${arg})`;
    return type.endsWith('*') ? `reinterpret_cast<${type}>(${arg})` : `*reinterpret_cast<${type}*>(${arg})`;
  });
  if (takes) values.push(`${wireOf(takes)}::take()`);
  if (givesEach) values.push(`wire::Give<${wireOf(givesEach)}>{}`);
  const invocation = `kFunction(${values.join(', ')})`;
  return `
struct ${capital(name)} {
  static constexpr const char* kName = "${name}";
  template <auto kFunction>
  static auto call(${each(args, (arg, type) => `${crossesAs(type)} ${arg}`, ', ')}) {
    return ${gives ? `${wireOf(gives)}::put(${invocation})` : invocation};
  }
};
`;
}

function cppProtocol() {
  const types = calls.flatMap(([, { args = {} }]) => Object.values(args));
  const classes = new Set(types.flatMap((type) => type.match(/^[A-Z]\w+/) ?? []));
  return `${NOTICE}
// clang-format off
#pragma once

#include "../wire.h"

namespace plateau {
${[...classes].map((name) => `class ${name};\n`).join('')}}

namespace plateau::wire {
${each(ENUMS, cppEnum)}${each(records, cppRecord)}
}

namespace plateau::protocol {

${each(taken, (name) => `using ${name} = wire::${name}::Taken;\n`)}
}

namespace plateau::calls {
${each(CALLS, cppCall)}
}
`;
}

function cppImports() {
  const functions = each(IMPORTS, (name, signature) => {
    const { result, parameters, names } = parseImport(signature);
    const body = `return Module["host"].${name}(${names.join(', ')});`;
    return `EM_JS(${result}, host${capital(name)}, (${parameters}), { ${body} })\n`;
  });
  /** @param {string} field @param {number | string} length */
  const member = (field, length) =>
    `  double ${field}${length === 1 ? '' : `[${String(length).replace('rank', 'limits::kRank')}]`};\n`;
  return `${NOTICE}
// It defines functions, so only host.cpp includes it.
// clang-format off
#pragma once

#include <emscripten/em_js.h>

#include "core/limits.h"

${functions}
namespace plateau::host {
${each(LAYOUTS, (name, fields) => `\nstruct ${name} {\n${each(fields, member)}};\n`)}
}
`;
}

/** @param {string} type */
const tsType = (type) =>
  spell(type, {
    list: (item) => `${item}[]`,
    optional: (item) => `(${item} | undefined)`,
    named: (name) => TS_TYPES[name] ?? name,
  });

/** @param {string} type @param {'read' | 'write'} verb The function in web/engine/wire.ts, or a generated one. */
const tsCoder = (type, verb) =>
  spell(type, {
    list: (item) => `${verb}List(${item})`,
    optional: (item) => `${verb}Optional(${item})`,
    named: (name) => (name in TS_TYPES ? 'wire.' : '') + verb + capital(name),
  }).replace(/\b(read|write)(List|Optional)\(/g, 'wire.$&');

function tsProtocol() {
  /** @param {string[]} names */
  const numbers = (names) => names.map((name) => `${name}: number`).join(', ');
  const enums = each(ENUMS, (name, members) => {
    const texts = Object.values(members).map((text) => `'${text}'`);
    return `
export type ${name} = ${texts.join(' | ')};
export const ${name}Numbers = { ${texts.map((text, index) => `${text}: ${index}`).join(', ')} } as const;
export const read${name}: wire.Read<${name}> = (from) => ([${texts.join(', ')}] as const)[wire.readNumber(from)];
export const write${name}: wire.Write<${name}> = (to, value) => wire.writeNumber(to, ${name}Numbers[value]);
`;
  });
  const layouts = each(
    LAYOUTS,
    (name, fields) =>
      `\nexport const ${name} = { ${each(fields, (field, _, index) => `${field}: ${index}`, ', ')} } as const;\n`,
  );
  const interfaces = each(records, (name, fields) => {
    const read = `export const read${name}: wire.Read<${name}> = (from) => ({
${each(fields, (field, type) => `  ${field}: ${tsCoder(type, 'read')}(from),\n`)}});\n`;
    const write = `const write${name}: wire.Write<${name}> = (to, value) => {
${each(fields, (field, type) => `  ${tsCoder(type, 'write')}(to, value.${field});\n`)}};\n`;
    return `
export interface ${name} {
${each(fields, (field, type) => `  ${field}: ${tsType(type)};\n`)}}
${name in given ? read : ''}${name in taken ? write : ''}`;
  });
  const imports = each(IMPORTS, (name, signature) => {
    const { result, names } = parseImport(signature);
    return `  ${name}(${numbers(names)}): ${{ void: 'void', bool: 'boolean' }[result] ?? 'number'};\n`;
  });
  const signatures = each(CALLS, (name, { args = {}, takes, gives, givesEach }) => {
    const parameters = [numbers(Object.keys(args)), takes && `taken: ${tsType(takes)}`].filter(Boolean);
    return `  ${name}(${parameters.join(', ')}): ${tsType(gives ?? (givesEach ? `${givesEach}[]` : 'number'))};\n`;
  });
  const methods = each(CALLS, (name, { args = {}, takes, gives, givesEach }) => {
    const names = Object.keys(args);
    let body = `line.check(line.bindings.${name}(${names.join(', ')}))`;
    if (takes) body = `line.send(${tsCoder(takes, 'write')}, taken, () => ${body})`;
    if (gives) body = `(${body}, line.read(${tsCoder(gives, 'read')}))`;
    if (givesEach) body = `(${body}, line.readEach(${tsCoder(givesEach, 'read')}))`;
    return `  ${name}: (${[...names, ...(takes ? ['taken'] : [])].join(', ')}) => ${body},\n`;
  });
  return `${NOTICE}
import * as wire from '../wire.js';
import type { Placed, Request } from '../wire.js';
${enums}${layouts}${interfaces}
/** Each of its fields is one value. */
export const FAILURE_VALUES = ${Object.keys(RECORDS.Failure).length};

export interface Imports {
${imports}}

/** As Embind offers them: each returns its result, or -1 after giving a Failure. */
export interface Bindings {
${each(CALLS, (name, { args = {} }) => `  ${name}(${numbers(Object.keys(args))}): number;\n`)}}

export interface Calls {
${signatures}}

export const callsOver = (line: wire.Line<Bindings>): Calls => ({
${methods}});
`;
}

/** Leaves a file alone if it is up to date, so that nothing is compiled again for it. */
export function writeProtocol() {
  const files = {
    'bindings/generated/protocol.h': cppProtocol(),
    'bindings/generated/imports.h': cppImports(),
    'web/engine/generated/protocol.ts': tsProtocol(),
  };
  for (const [name, text] of Object.entries(files)) {
    const file = path.join(root, name);
    mkdirSync(path.dirname(file), { recursive: true });
    if (!existsSync(file) || readFileSync(file, 'utf8') !== text) writeFileSync(file, text);
  }
}
