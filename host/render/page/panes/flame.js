// The call tree as a flame graph.

import { FlameGraph } from "page/flame/flame_graph.js";
import { criticalMark, matchFunctions, moduleColor } from "page/panes/function_cells.js";
import { paneFrame } from "page/panes/pane_frame.js";
import { el, searchField, swatch } from "page/ui/dom.js";
import { themeValue } from "page/ui/theme.js";
import { tooltipFacts } from "page/ui/tooltip.js";

/** @typedef {import("page/app.js").App} App */

/**
 * @param {App} app
 * @param {Uint8Array | null} matches by function
 * @returns {import("page/flame/flame_graph.js").Flames}
 */
function flamesOf({ report, selection }, matches) {
    const { tree } = report;
    const { name, brief } = report.functions;
    const total = selection.nodeTotal();
    const marked = new Set(selection.criticalPath());
    /** @param {number} node */
    const label = (node) => (node ? brief[tree.function[node]] : `All: ${selection.amount(total[0])}`);
    return {
        shape: tree,
        total,
        marked,
        label,
        color: (node) => themeValue(moduleColor(report, tree.function[node])),
        matches: matches && ((node) => matches[tree.function[node]] > 0),
        tooltip: (node) => [
            ...tooltipFacts(node ? name[tree.function[node]] : label(node), [
                ["Total", selection.describe(total[node])],
                ["Self", selection.describe(selection.nodeSelf[node])],
                ["Module", report.moduleName(tree.function[node]) || "none"],
            ]),
            marked.has(node) && el("p", "", criticalMark(), " On the critical path"),
        ],
    };
}

function legend() {
    const keys = Object.entries({ program: "code-program", libraries: "code-library0", kernel: "code-kernel" });
    const items = keys.map(([name, color]) => el("li", "", swatch(color), name));
    return el("ul", "legend", ...items, el("li", "", criticalMark(), "critical path"));
}

/** @param {App} app */
function create(app) {
    const { tree } = app.report;
    /** @type {Uint8Array | null} */
    let matches = null;
    let wasShown = false;
    const graph = new FlameGraph((node) => app.chooseFunction(node ? tree.function[node] : -1, node));
    const search = searchField("Highlight", (query) => {
        matches = query ? matchFunctions(app.report, query) : null;
        update();
    });
    const { element, caption } = paneFrame([legend(), graph.zoomOutButton, search], graph.element);

    function update() {
        graph.show(flamesOf(app, matches));
        graph.outline(app.chosenNode);
        if (!wasShown) graph.scrollPastTrunk();
        wasShown = true;
        if (!app.selection.total) caption.textContent = "Nothing matches the filters.";
        else if (matches) caption.textContent = `Matches: ${app.selection.describe(graph.matchedWeight())}`;
        else caption.textContent = `Width is total ${app.selection.noun}. Double-click to zoom.`;
    }
    return { element, update };
}

/** @type {import("page/app.js").Pane} */
export const flamePane = {
    id: "flame",
    title: "Flame graph",
    hasStacks: true,
    isAvailable: (report) => report.samples.count > 0,
    create,
};
