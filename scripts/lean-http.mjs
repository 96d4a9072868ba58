import http from 'node:http';

const ID = '\0lean-http';
/** The getters that load undici. */
const HEAVY = ['WebSocket', 'CloseEvent', 'MessageEvent'];

/**
 * Importing `node:http` reads every export, which on Node 24 loads undici and costs 9 MiB. This plugin has the
 * bundle take the module as `require` would.
 */
export function leanHttp() {
  const names = Object.keys(http).filter((name) => !HEAVY.includes(name));
  return {
    name: 'lean-http',
    resolveId: {
      order: 'pre',
      handler: (source, _importer, { kind }) =>
        /^(node:)?http$/.test(source) && kind === 'import-statement'
          ? { id: ID, moduleSideEffects: false }
          : null,
    },
    load: (id) =>
      id === ID
        ? `const http = process.getBuiltinModule('http');
           export default http;
           export const { ${names.join(', ')} } = http;`
        : null,
  };
}
