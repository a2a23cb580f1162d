// CommonJS, so that NODE_PATH finds the packages in the cache of ./dev.
const { configs } = require("@eslint/js");

module.exports = [
    configs.recommended,
    {
        rules: {
            "no-undef": "off", // tsc knows the browser's names
            "no-var": "error",
            "no-shadow": "error",
            "no-eval": "error",
            "no-new-func": "error",
            "prefer-const": "error",
            eqeqeq: "error",
            "max-lines": ["error", 400],
            "max-lines-per-function": ["error", 60],
            // A name from a recording must never be parsed as markup.
            "no-restricted-properties": [
                "error",
                ...["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"].map((property) => ({ property })),
                { object: "document", property: "write" },
            ],
        },
    },
];
