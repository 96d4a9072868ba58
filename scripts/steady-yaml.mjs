const OPENS_WITH_SPREAD = /const state = \{(?=\s*\.\.\.DEFAULT_(?:PARSER|CONSTRUCTOR)_OPTIONS,)/g;

/**
 * js-yaml makes its state from a literal that opens with a spread. Node 20 gives each such object a hidden class
 * of its own, so from the fifth document on the parser runs at half speed. Opening with a key that the literal
 * sets anyway changes nothing else.
 */
export function steadyYaml() {
  return {
    name: 'steady-yaml',
    transform: {
      filter: { id: /\/js-yaml\/dist\/js-yaml\.mjs$/ },
      handler(code) {
        if (code.match(OPENS_WITH_SPREAD)?.length !== 2) {
          throw new Error(
            'js-yaml has changed: run the check benchmark without this plugin, and drop or mend it',
          );
        }
        return code.replaceAll(OPENS_WITH_SPREAD, '$& position: 0,');
      },
    },
  };
}
