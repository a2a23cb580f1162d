// Tints a line of code. It sees one line at a time, and knows only what C, C++, Rust and Go have in common.

import { el } from "page/ui/dom.js";

const KEYWORDS =
    "break|case|const|continue|default|do|else|fn|for|func|goto|if|impl|inline|let|loop|match|mut|pub|return|sizeof|" +
    "static|struct|switch|template|typename|unsafe|volatile|while";
const SOURCE = new RegExp(
    String.raw`(?<comment>//.*|/\*.*?(?:\*/|$)|^ *\*(?:[ /].*)?$)|(?<literal>"(?:\\.|[^"\\])*"|'\\?.')|` +
        String.raw`(?<keyword>^ *# *\w+|\b(?:${KEYWORDS})\b)`,
    "g",
);
const ASSEMBLY = /(?<keyword>^\S+)|(?<literal><.*>)/g;

/**
 * @param {string} text
 * @param {RegExp} pattern each of its groups is named after a tint
 */
function tint(text, pattern) {
    const element = el("span", "code-text");
    let done = 0;
    for (const match of text.matchAll(pattern)) {
        const kind = Object.entries(match.groups ?? {}).find(([, part]) => part !== undefined)?.[0];
        element.append(text.slice(done, match.index), el("span", `code-${kind}`, match[0]));
        done = match.index + match[0].length;
    }
    element.append(text.slice(done));
    return element;
}

/** @param {string} text */
export const tintSource = (text) => tint(text, SOURCE);

/** @param {string} text */
export const tintAssembly = (text) => tint(text, ASSEMBLY);
