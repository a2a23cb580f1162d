// The differential flame graph: the call paths of both recordings, coloured where they changed beyond the noise.

import { TreeShape } from "page/data/tree_shape.js";
import { arrow, describe, formatRatio, isReal, weightChanges } from "page/diff/changes.js";
import { FlameGraph } from "page/flame/flame_graph.js";
import { paneFrame } from "page/panes/pane_frame.js";
import { choice, el, swatch } from "page/ui/dom.js";
import { themeValue } from "page/ui/theme.js";
import { tooltipFacts } from "page/ui/tooltip.js";

/** @typedef {import("page/diff/changes.js").Change} Change */

/** @type {Record<string, (change: Change) => number>} */
const WIDTHS = {
    Both: ({ before, after }) => (before || 0) + (after || 0),
    Before: ({ before }) => before || 0,
    After: ({ after }) => after || 0,
};

/** The ratios of the larger side to the smaller from which a colour is stronger. */
const STRENGTHS = [1.2, 2];

/** Choosing a narrower path would zoom in on it. */
const LEAST_REVEALED_SHARE = 0.002;

/** @param {Change} change */
function colorOf(change) {
    if (!isReal(change)) return "code-unknown";
    const ratio = Math.max(change.before, change.after) / Math.min(change.before, change.after);
    return `${change.verdict}${STRENGTHS.filter((least) => ratio >= least).length}`;
}

/**
 * @param {string} name
 * @param {Change} change
 */
function labelOf(name, change) {
    return isReal(change) ? `${arrow(change)} ${name} ${formatRatio(change)}` : name;
}

function legend() {
    const keys = Object.entries({ "▲ more": "worse1", "▼ less": "better1", "within the noise": "code-unknown" });
    return el("ul", "legend", ...keys.map(([name, color]) => el("li", "", swatch(color), name)));
}

/**
 * @param {import("page/data/tables.js").Table} paths
 * @param {import("page/data/tables.js").Row} about
 */
export function diffFlames(paths, about) {
    const shape = new TreeShape(paths.indexes("depth"));
    const names = paths.texts("function");
    const modules = paths.texts("module");
    const changes = weightChanges(paths, about.unit);
    const briefs = paths.texts("brief");
    names[0] = briefs[0] = "All";
    let width = "Both";
    /** @type {Parameters<typeof show>} */
    let shown = ["self", null];

    const graph = new FlameGraph();
    const widthChoice = choice(Object.keys(WIDTHS), (index) => {
        width = Object.keys(WIDTHS)[index];
        show(...shown);
    });
    const widths = el("div", "range", el("span", "dim", "Width"), widthChoice);
    const { element, caption } = paneFrame([legend(), graph.zoomOutButton, widths], graph.element);

    /**
     * @param {import("page/diff/changes.js").Reach} reach what the colours show
     * @param {((name: string) => boolean) | null} matches
     */
    function show(reach, matches) {
        shown = [reach, matches];
        const changeOf = changes[reach];
        const total = Float64Array.from(names, (_, node) => WIDTHS[width](changes.total(node)));
        caption.textContent = total[0]
            ? `Colour is the change in ${reach} ${about.noun}. Double-click to zoom.`
            : "There are no samples.";
        graph.show({
            shape,
            total,
            label: (node) => labelOf(briefs[node], changeOf(node)),
            color: (node) => themeValue(colorOf(changeOf(node))),
            matches: matches && ((node) => matches(names[node])),
            tooltip: (node) =>
                tooltipFacts(names[node], [
                    ["Total", describe(changes.total(node))],
                    ["Self", describe(changes.self(node))],
                    ["Module", modules[node] ?? "none"],
                ]),
        });
    }

    /**
     * Scrolls to the path of a function that changed most, since in a deep tree that is far down.
     * @param {string} name
     */
    function reveal(name) {
        /** @param {number} node */
        const size = (node) => Math.abs(changes[shown[0]](node).after - changes[shown[0]](node).before);
        const least = WIDTHS[width](changes.total(0)) * LEAST_REVEALED_SHARE;
        const nodes = [...names.keys()].filter(
            (node) => names[node] === name && WIDTHS[width](changes.total(node)) > least,
        );
        if (nodes.length) graph.choose(nodes.reduce((most, node) => (size(node) > size(most) ? node : most)));
    }
    return { element, show, reveal };
}
