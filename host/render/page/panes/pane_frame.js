// The frame around a pane's content: a line that says what it shows, with its tools.

import { el } from "page/ui/dom.js";

/** @typedef {import("page/ui/dom.js").Child} Child */

/**
 * @param {Child[]} tools
 * @param {Child[]} content
 */
export function paneFrame(tools, ...content) {
    const caption = el("p", "caption");
    const toolbar = el("div", "toolbar", caption, ...tools);
    const element = el("div", "pane", toolbar, ...content);
    // Down or Enter goes from the search field to what it found.
    toolbar.querySelector("input")?.addEventListener("keydown", (event) => {
        if (event.key !== "ArrowDown" && event.key !== "Enter") return;
        event.preventDefault();
        /** @type {HTMLElement | null} */ (element.querySelector("[tabindex='0']"))?.focus();
    });
    return { element, caption };
}
