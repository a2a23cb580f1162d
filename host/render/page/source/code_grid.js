// One side of the source pane: lines or instructions, with their weights, and marks on those linked to the other side.

import { el, meter } from "page/ui/dom.js";
import { formatPercent } from "page/ui/format.js";
import { Grid } from "page/ui/grid.js";

/** @typedef {import("page/source/listing.js").CodeRow} CodeRow */
/** @typedef {import("page/data/selection.js").Selection} Selection */
/** @typedef {import("page/ui/grid.js").GridColumn<CodeRow>} CodeColumn */

const ROW_HEIGHT = 21;

/**
 * @param {Selection} selection
 * @param {"self" | "total"} key
 * @param {string} heading
 * @param {CodeRow[]} rows
 * @returns {CodeColumn}
 */
function weightColumn(selection, key, heading, rows) {
    const greatest = rows.reduce((most, row) => Math.max(most, row.total), 0);
    /** @param {CodeRow} row */
    const cell = (row) => {
        if (!row[key]) return null;
        const bar = meter((100 * row[key]) / greatest, selection.amount(row[key]));
        bar.title = `${formatPercent(selection.percent(row[key]))} of the selected ${selection.noun}`;
        return bar;
    };
    return { key, heading, width: selection.event.is_time ? 80 : 116, cell };
}

/**
 * The self counts of the other events that fell on these rows.
 * @param {Selection} selection
 * @param {CodeRow[]} rows
 * @returns {CodeColumn[]}
 */
function eventColumns({ report, filter }, rows) {
    const shown = [...report.events.keys()].filter(
        (event) => event !== filter.event && rows.some((row) => row.events[event]),
    );
    return shown.map((event) => {
        const { name } = report.events[event];
        return {
            key: `event${event}`,
            heading: name,
            width: 96,
            hint: () => [`${name}, without callees`],
            cell: (row) => row.events[event] > 0 && report.formatWeight(event, row.events[event]),
        };
    });
}

export class CodeGrid {
    #grid;
    #title;
    #decorate;
    /** @type {CodeRow[]} */
    #rows = [];
    /** @type {Set<CodeRow>} */
    #marked = new Set();

    /**
     * @param {string} title
     * @param {(row: CodeRow) => import("page/ui/dom.js").Child[]} decorate gives what shows a row's text
     * @param {{onChoose: (row: CodeRow) => void, onActivate: (row: CodeRow) => void}} actions
     */
    constructor(title, decorate, actions) {
        this.#title = title;
        this.#decorate = decorate;
        /** @type {Grid<CodeRow>} */
        this.#grid = new Grid({ label: title, keyOf: (row) => row, rowHeight: ROW_HEIGHT, ...actions });
        this.element = this.#grid.element;
        this.element.classList.add("code-grid", `code-${title.toLowerCase()}`);
    }

    get chosenRow() {
        return this.#grid.chosenRow;
    }

    /** @param {CodeRow} row */
    #codeCell(row) {
        if (row.heading) return el("span", { class: "code-heading name", title: row.heading }, row.heading);
        const label = el("span", row.hasCode ? "code-label" : "code-label no-code", row.label);
        const attributes = { class: this.#marked.has(row) ? "code-cell linked" : "code-cell", title: row.text?.trim() };
        return el("span", attributes, label, ...this.#decorate(row));
    }

    /**
     * @param {Selection} selection
     * @param {CodeRow[]} rows
     */
    show(selection, rows) {
        this.#rows = rows;
        const widest = rows.reduce((most, row) => Math.max(most, row.label.length), 2);
        this.element.style.setProperty("--label-width", `${widest}ch`);
        this.#grid.setColumns([
            { key: "code", heading: this.#title, isText: true, width: 280, cell: (row) => this.#codeCell(row) },
            weightColumn(selection, "self", "Self", rows),
            weightColumn(selection, "total", "Total", rows),
            ...eventColumns(selection, rows),
        ]);
        this.#grid.setRows(rows);
    }

    /**
     * Scrolls a row to the middle, unless it is well in view.
     * @param {CodeRow} row
     */
    #centre({ index }) {
        const { scrollTop, clientHeight } = this.element;
        const offset = index * ROW_HEIGHT - scrollTop;
        if (offset < ROW_HEIGHT || offset > clientHeight - 4 * ROW_HEIGHT)
            this.element.scrollTop = index * ROW_HEIGHT - clientHeight / 2;
    }

    /** @param {CodeRow} row */
    choose(row) {
        this.#centre(row);
        this.#grid.reveal([row]);
    }

    /**
     * Brings the heaviest of them into view.
     * @param {CodeRow[]} rows
     */
    mark(rows) {
        if (!rows.length && !this.#marked.size) return;
        this.#marked = new Set(rows);
        if (rows.length) this.#centre(rows.reduce((heaviest, row) => (row.total > heaviest.total ? row : heaviest)));
        this.#grid.setRows(this.#rows);
    }
}
