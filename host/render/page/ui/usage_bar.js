// An amount of time, split by how well the CPUs were used meanwhile. Each state has a pattern as well as a colour.

import { USAGE_STATES } from "page/data/intervals.js";
import { el } from "page/ui/dom.js";
import { formatSeconds } from "page/ui/format.js";
import { tooltipFacts, withTooltip } from "page/ui/tooltip.js";

export const USAGE_NAMES = ["Idle", "Poor", "OK", "Ideal"];

/** @param {number} state */
export function usageSwatch(state) {
    return el("i", `swatch usage-${USAGE_STATES[state]}`);
}

export function usageLegend() {
    return el("ul", "legend", ...USAGE_NAMES.map((name, state) => el("li", "", usageSwatch(state), name)));
}

/**
 * @param {ArrayLike<number>} seconds by state
 * @param {number} fullSeconds what the whole width stands for
 */
export function usageBar(seconds, fullSeconds) {
    const parts = USAGE_STATES.map((state, index) => {
        const part = el("i", `usage-${state}`);
        part.style.width = `${fullSeconds && (100 * seconds[index]) / fullSeconds}%`;
        return part;
    });
    /** @type {[string, string][]} */
    const facts = USAGE_NAMES.map((name, state) => [name, formatSeconds(seconds[state])]);
    const bar = el("span", { class: "usage-bar", role: "img", "aria-label": facts.flat().join(" ") }, ...parts);
    return withTooltip(bar, () => tooltipFacts("CPU usage meanwhile", facts));
}
