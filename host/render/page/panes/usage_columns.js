// The bottom-up tree's columns for programs with several threads: self time by CPU usage, and spin time.

import { TIMER_EVENT } from "page/data/report.js";
import { SPIN } from "page/data/usage.js";
import { el } from "page/ui/dom.js";
import { formatSeconds } from "page/ui/format.js";
import { usageBar, usageLegend } from "page/ui/usage_bar.js";

/** @typedef {import("page/data/callers.js").Branch} Branch */

/**
 * By usage, the seconds that a branch spent in itself. Spinning also counts as idle.
 * @param {import("page/data/selection.js").Selection} selection
 * @param {Branch} branch
 */
function splitSelf(selection, { starts }) {
    const { report, nodeSelf } = selection;
    const { rows, starts: firsts } = report.samplesByNode();
    const { event, period } = report.samples;
    const [usages, passes] = [report.sampleUsages(), selection.passes()];
    const seconds = new Float64Array(SPIN + 1);
    for (let i = 0; i < starts.length; i++)
        for (let at = firsts[starts[i]]; nodeSelf[starts[i]] && at < firsts[starts[i] + 1]; at++)
            if (passes[rows[at]] && event[rows[at]] === TIMER_EVENT)
                seconds[usages[rows[at]]] += period[rows[at]] / 1e9;
    seconds[0] += seconds[SPIN];
    return seconds;
}

/**
 * @param {import("page/data/selection.js").Selection} selection
 * @returns {import("page/ui/grid.js").GridColumn<Branch>[]}
 */
export function usageColumns(selection) {
    const { report } = selection;
    if (selection.filter.event !== TIMER_EVENT || report.summary.threads < 2) return [];
    const longest = selection.functionWeights().self.reduce((most, self) => Math.max(most, self), 0) / 1e9;
    /** @param {Branch} branch */
    const spinOf = (branch) => splitSelf(selection, branch)[SPIN];
    const usage = {
        key: "usage",
        heading: "Self by CPU usage",
        width: 150,
        isText: true,
        hint: () => [
            "How many of the CPUs were busy while it ran. Sorting puts the most idle and poor time first.",
            usageLegend(),
        ],
        cell: (/** @type {Branch} */ branch) => usageBar(splitSelf(selection, branch), longest),
        sortBy: (/** @type {Branch} */ branch) =>
            -splitSelf(selection, branch)
                .subarray(0, 2)
                .reduce((a, b) => a + b),
    };
    const spin = {
        key: "spin",
        heading: "Spin",
        width: 80,
        hint: () => ["Time in a wait loop that keeps the CPU busy."],
        cell: (/** @type {Branch} */ branch) => el("span", spinOf(branch) ? "" : "dim", formatSeconds(spinOf(branch))),
        sortBy: spinOf,
    };
    return report.tables.get("usage").numbers("spin_ns")[0] ? [usage, spin] : [usage];
}
