// The cells and columns that all tables of functions share.

import { el, meter, swatch } from "page/ui/dom.js";
import { formatPercent } from "page/ui/format.js";

/** @typedef {import("page/data/report.js").Report} Report */
/** @typedef {import("page/data/selection.js").Selection} Selection */
/**
 * @template Row
 * @typedef {import("page/ui/grid.js").GridColumn<Row>} GridColumn
 */

const SHADES = 4;

/**
 * The theme's name for the colour of a function's module: the kernel, a library, or a shade of the program.
 * @param {Report} report
 * @param {number} fn
 */
export function moduleColor(report, fn) {
    const index = report.functions.module[fn];
    const module = report.modules[index];
    if (module?.is_kernel) return "code-kernel";
    if (!module || module.name === "[unknown]") return "code-unknown";
    return /\.so\b|^\[vdso/.test(module.name) ? `code-library${index % SHADES}` : `code-program${fn % SHADES || ""}`;
}

/**
 * @param {Report} report
 * @param {number} fn
 * @param {boolean} [namesModule]
 */
export function functionLabel(report, fn, namesModule) {
    const name = report.functions.name[fn];
    const module = namesModule && el("span", "module", report.moduleName(fn));
    return el(
        "span",
        { class: "function", title: name },
        swatch(moduleColor(report, fn)),
        el("span", "name", report.functions.brief[fn]),
        module,
    );
}

export function criticalMark() {
    return el("span", { class: "critical", title: "On the critical path", role: "img" }, "◆");
}

/**
 * @template Row
 * @param {Report} report
 * @param {(row: Row) => number} functionOf
 * @returns {GridColumn<Row>}
 */
export function functionColumn(report, functionOf) {
    return {
        key: "function",
        heading: "Function",
        isText: true,
        cell: (row) => functionLabel(report, functionOf(row)),
        sortBy: (row) => report.functions.name[functionOf(row)],
    };
}

/**
 * @template Row
 * @param {Report} report
 * @param {(row: Row) => number} functionOf
 * @returns {GridColumn<Row>}
 */
export function moduleColumn(report, functionOf) {
    return {
        key: "module",
        heading: "Module",
        width: 150,
        isText: true,
        cell: (row) => el("span", "dim name", report.moduleName(functionOf(row))),
        sortBy: (row) => report.moduleName(functionOf(row)),
    };
}

/**
 * An amount, and its share as a number and a bar.
 * @template Row
 * @param {Selection} selection
 * @param {string} heading
 * @param {(row: Row) => number} weightOf
 * @returns {GridColumn<Row>[]}
 */
export function weightColumns(selection, heading, weightOf) {
    const key = heading.toLowerCase();
    /** @param {Row} row */
    const share = (row) => {
        const percent = selection.percent(weightOf(row));
        return meter(percent, el("span", percent ? "" : "dim", formatPercent(percent)));
    };
    return [
        {
            key,
            heading,
            width: selection.event.is_time ? 88 : 128,
            cell: (row) => el("span", weightOf(row) ? "" : "dim", selection.amount(weightOf(row))),
            sortBy: weightOf,
        },
        { key: `${key}_percent`, heading: `${heading} %`, width: 96, cell: share, sortBy: weightOf },
    ];
}

/**
 * By function: 1 if its name or its module's holds the query.
 * @param {Report} report
 * @param {string} query in lower case
 */
export function matchFunctions(report, query) {
    const modules = report.modules.map(({ name }) => name.toLowerCase().includes(query));
    const { name: names, module } = report.functions;
    return Uint8Array.from(names, (name, fn) => Number(modules[module[fn]] || name.toLowerCase().includes(query)));
}
