// The histogram of CPU usage: for how long 0, 1, 2... CPUs were busy.

import { USAGE_STATES } from "page/data/intervals.js";
import { measureUsage } from "page/data/usage.js";
import { card } from "page/summary/card.js";
import { el, noteList } from "page/ui/dom.js";
import { formatPercent, formatSeconds } from "page/ui/format.js";
import { withTooltip } from "page/ui/tooltip.js";
import { USAGE_NAMES, usageSwatch } from "page/ui/usage_bar.js";

const MAX_BARS = 32;
const MAX_BARS_WITH_FIGURES = 9;

/**
 * Levels share a bar where there are many, but never across two states.
 * @param {import("page/data/usage.js").Usage} usage
 */
function gatherBars(usage) {
    const { levels, targetCpus } = usage;
    const last = Math.max(targetCpus, levels.length - 1);
    const step = Math.ceil(last / MAX_BARS);
    /** @type {{first: number, last: number, state: number, seconds: number}[]} */
    const bars = [];
    for (let level = 0; level <= last; level++) {
        const state = usage.stateOf(level);
        const bar = bars.at(-1);
        const seconds = levels[level] ?? 0;
        if (bar?.state === state && level - bar.first < step)
            Object.assign(bar, { last: level, seconds: bar.seconds + seconds });
        else bars.push({ first: level, last: level, state, seconds });
    }
    return bars;
}

/** @param {import("page/data/usage.js").Usage} usage */
function histogram(usage) {
    const bars = gatherBars(usage);
    const tallest = Math.max(...bars.map(({ seconds }) => seconds));
    const labelStep = Math.ceil(bars.length / 12);
    const columns = bars.map(({ first, last, state, seconds }, index) => {
        const bar = el("i", `usage-${USAGE_STATES[state]}`);
        bar.style.height = `${tallest && (72 * seconds) / tallest}px`;
        const words = `${first}${last > first ? ` to ${last}` : ""} busy: ${formatSeconds(seconds)}, ${USAGE_STATES[state]}`;
        const figure = bars.length <= MAX_BARS_WITH_FIGURES && el("span", "", formatSeconds(seconds));
        const label = el("span", "level", index % labelStep ? "" : String(first));
        return withTooltip(el("li", { "aria-label": words }, figure, bar, label), () => [words]);
    });
    return el("ol", { class: "histogram", "aria-label": "Elapsed time by busy CPUs" }, ...columns);
}

/** @param {import("page/app.js").App} app */
export function usageCard({ report, selection }) {
    if (!report.summary.timer_samples) return null;
    const usage = measureUsage(selection);
    const { elapsedSeconds } = usage;
    if (!elapsedSeconds) return null;
    const states = USAGE_NAMES.map((name, state) =>
        el(
            "li",
            { "data-state": USAGE_STATES[state] },
            el("span", "dim", usageSwatch(state), name),
            el("b", "", formatSeconds(usage.states[state])),
            el("span", "dim", formatPercent(100 * (usage.states[state] / elapsedSeconds))),
        ),
    );
    const notes = [
        "Elapsed time by the number of busy CPUs. A CPU that is stalled, as on memory, counts as busy.",
        usage.spinSeconds && `${formatSeconds(usage.spinSeconds)} of spinning counts as idle.`,
        usage.isFromSamples && "This is estimated from samples.",
    ];
    const average = `${(usage.cpuSeconds / elapsedSeconds).toFixed(2)} of ${usage.targetCpus} busy on average`;
    return card(
        "usage",
        "CPU usage",
        average,
        histogram(usage),
        el("ul", "usage-states", ...states),
        noteList([notes.filter(Boolean).join(" ")]),
    );
}
