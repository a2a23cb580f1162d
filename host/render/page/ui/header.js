// The top of every page: what it is about, the theme switch and the list of keys.

import { button, el, onKeys } from "page/ui/dom.js";
import { startTheme, toggleTheme } from "page/ui/theme.js";

/** @typedef {Record<string, [keys: string, action: string][]>} KeyHelp by the part of the page that they work in */

/** @param {KeyHelp} help */
function keysDialog(help) {
    const groups = Object.entries(help).map(([title, keys]) => {
        const rows = keys.flatMap(([names, action]) => [
            el("dt", "", ...names.split(" ").map((name) => el("kbd", "", name))),
            el("dd", "", action),
        ]);
        return el("section", "", el("h3", "", title), el("dl", "facts", ...rows));
    });
    const dialog = el("dialog", { class: "keys", "aria-label": "Keys" });
    const close = button("plain", () => dialog.close(), "Close");
    dialog.append(el("header", "", el("h2", "", "Keys"), close), el("div", "", ...groups));
    dialog.addEventListener("keydown", (event) => event.stopPropagation());
    return dialog;
}

/**
 * Also starts the theme, and the keys `d` and `?`.
 * @param {string} subject
 * @param {string[]} details
 * @param {KeyHelp} help
 */
export function pageHeader(subject, details, help) {
    startTheme();
    const dialog = keysDialog(help);
    const showKeys = () => dialog.showModal();
    onKeys(document.body, { d: toggleTheme, "?": showKeys });
    return el(
        "header",
        "masthead",
        el("span", "brand", el("span", "logo", el("i"), el("i"), el("i")), "hostprof"),
        el("h1", { title: subject }, subject),
        el("ul", "details", ...details.filter(Boolean).map((detail) => el("li", "", detail))),
        button({ class: "plain", id: "theme", title: "Light or dark (d)" }, toggleTheme, "◐ Theme"),
        button({ class: "plain", title: "Keys (?)" }, showKeys, "? Keys"),
        dialog,
    );
}

/**
 * Builds the page, or says why that failed.
 * @param {() => Promise<void>} build
 */
export async function startPage(build) {
    try {
        await build();
        document.documentElement.dataset.state = "ready";
    } catch (error) {
        document.body.replaceChildren(el("p", "loading", `This page cannot be shown: ${error}. Write it again.`));
        document.documentElement.dataset.state = "failed";
        throw error;
    }
}
