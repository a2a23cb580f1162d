// The call tree from its roots, with the critical path marked.

import { metricColumns } from "page/metrics/cells.js";
import {
    criticalMark,
    functionColumn,
    functionLabel,
    matchFunctions,
    moduleColumn,
    weightColumns,
} from "page/panes/function_cells.js";
import { paneFrame } from "page/panes/pane_frame.js";
import { button, searchField } from "page/ui/dom.js";
import { Grid } from "page/ui/grid.js";

/** @typedef {import("page/app.js").App} App */

/** The tree opens along the critical path as far as that has this share. */
const OPEN_PERCENT = 5;

/**
 * By node: 1 if it matches, or is above or below one that does.
 * @param {App} app
 * @param {string} query
 */
function findNodes({ report, selection }, query) {
    const { tree } = report;
    const matches = matchFunctions(report, query);
    const total = selection.nodeTotal();
    const kept = new Uint8Array(tree.count);
    let heaviest = 0;
    for (let node = 1; node < tree.count; node++) {
        if (!matches[tree.function[node]] || !total[node] || kept[node]) continue;
        kept.fill(1, node, tree.end[node]);
        for (let above = tree.parent[node]; above && !kept[above]; above = tree.parent[above]) kept[above] = 1;
        if (!heaviest || total[node] > total[heaviest]) heaviest = node;
    }
    return { kept, heaviest };
}

/** @param {App} app */
function columnsFor(app) {
    const { report, selection } = app;
    const critical = new Set(selection.criticalPath());
    /** @param {number} node */
    const functionOf = (node) => report.tree.function[node];
    /** @param {number} node */
    const cell = (node) => {
        const label = functionLabel(report, functionOf(node));
        if (critical.has(node)) label.append(criticalMark());
        return label;
    };
    return [
        { ...functionColumn(report, functionOf), cell, width: 380 },
        ...weightColumns(selection, "Total", (/** @type {number} */ node) => selection.nodeTotal()[node]),
        ...weightColumns(selection, "Self", (/** @type {number} */ node) => selection.nodeSelf[node]),
        ...metricColumns(app.metrics, (/** @type {number} */ node) => app.gauge.readSubtree(node)),
        moduleColumn(report, functionOf),
    ];
}

/**
 * To the chosen call, or the chosen function's heaviest, or else along the critical path.
 * @param {App} app
 */
function pathToShow({ report, selection, callers, chosenNode, chosenFunction }) {
    const total = selection.nodeTotal();
    const node =
        chosenNode && total[chosenNode] ? chosenNode : chosenFunction >= 0 && callers.stacksOf(chosenFunction)[0];
    if (node) return report.tree.path(node);
    return selection.criticalPath().filter((step) => selection.percent(total[step]) >= OPEN_PERCENT);
}

/** @param {App} app */
function create(app) {
    const { tree } = app.report;
    let query = "";
    /** @type {ReturnType<typeof findNodes> | null} */
    let found = null;
    /** @param {number} node */
    const childrenOf = (node) =>
        tree.children(node, app.selection.nodeTotal()).filter((child) => !found || found.kept[child]);
    /** @type {Grid<number>} */
    const grid = new Grid({
        label: "Call tree",
        keyOf: (node) => node,
        hasChildren: (node) => app.selection.nodeTotal()[node] > app.selection.nodeSelf[node],
        childrenOf,
        onChoose: (node) => app.chooseFunction(tree.function[node], node),
        onActivate: app.hasPane("source") ? () => app.showPane("source") : undefined,
    });
    const showRows = () => {
        found = query ? findNodes(app, query) : null;
        grid.setRows(childrenOf(0));
    };
    const search = searchField("Find a function", (typed) => {
        query = typed;
        showRows();
        if (found?.heaviest) grid.reveal(tree.path(found.heaviest));
    });
    const follow = button("", () => grid.reveal(app.selection.criticalPath()), criticalMark(), " Critical path");
    const { element, caption } = paneFrame([follow, search], grid.element);

    function update() {
        const { selection } = app;
        caption.textContent =
            `The call tree by total ${selection.noun}.` +
            (app.metrics.columns.length ? " Metrics include callees." : "");
        grid.setColumns(columnsFor(app), "total");
        showRows();
        const { chosenRow } = grid;
        const isInStep =
            chosenRow &&
            (app.chosenNode ? chosenRow === app.chosenNode : tree.function[chosenRow] === app.chosenFunction);
        if (!isInStep && !found) grid.reveal(pathToShow(app));
    }
    return { element, update };
}

/** @type {import("page/app.js").Pane} */
export const topDownPane = {
    id: "top-down",
    title: "Top-down",
    hasStacks: true,
    isAvailable: (report) => report.samples.count > 0,
    create,
};
