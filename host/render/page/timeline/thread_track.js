// A thread over time. Running is a solid block, preempted is striped, and blocked is a thin line.

import { busyCpus } from "page/timeline/cpu_track.js";
import { fillSteps } from "page/timeline/track.js";
import { stripes } from "page/ui/canvas.js";
import { formatPercent, formatSeconds } from "page/ui/format.js";
import { themeValue } from "page/ui/theme.js";
import { tooltipFacts } from "page/ui/tooltip.js";

/** @typedef {import("page/data/report.js").Report} Report */
/** @typedef {import("page/timeline/track.js").View} View */

const MARGIN = 4;
const STATE_NAMES = ["Running", "Preempted", "Blocked", "Off the CPU"];

/**
 * Under each pixel, the shares of running, and of running or preempted.
 * @param {Report} report
 * @param {number} thread
 * @param {View} view
 */
function sharesOf(report, thread, view) {
    if (!report.threads[thread].has_states) {
        const sampled = busyCpus(report, report.samplesByThread().of(thread), view, null);
        return [sampled.map((share) => Math.min(share, 1)), new Float64Array()];
    }
    const running = new Float64Array(Math.ceil(view.width));
    const runnable = running.slice();
    for (let x = 0; x < running.length; x++) {
        const { seconds } = report.threadStates().measure(thread, view.rangeAt(x));
        running[x] = (seconds[0] * 1e6) / view.usPerPixel;
        runnable[x] = running[x] + (seconds[1] * 1e6) / view.usPerPixel;
    }
    return [running, runnable];
}

/**
 * @param {import("page/app.js").App} app
 * @param {number} index
 * @returns {import("page/timeline/track.js").Track}
 */
export function threadTrack(app, index) {
    const { report } = app;
    const thread = report.threads[index];
    return {
        label: thread.name || thread.process,
        detail: String(thread.tid),
        draw(context, view, height) {
            const [running, runnable] = sharesOf(report, index, view);
            const start = Math.max(view.xOf(thread.start_ns / 1000), 0);
            const end = Math.min(view.xOf(thread.end_ns / 1000), view.width);
            context.fillStyle = themeValue("blocked");
            if (end >= start) context.fillRect(start, height - MARGIN - 2, Math.max(end - start, 1), 2);
            context.fillStyle = stripes(context, themeValue("preempted"));
            fillSteps(context, runnable, 1, height - MARGIN, height - 2 * MARGIN);
            context.fillStyle = themeValue("running");
            // The briefest run still shows.
            const visible = running.map((share) => share && Math.max(share, 0.2));
            fillSteps(context, visible, 1, height - MARGIN, height - 2 * MARGIN);
        },
        describe(at) {
            const { seconds } = report.threadStates().measure(index, at);
            const all = seconds.reduce((sum, part) => sum + part);
            /** @type {[string, string][]} */
            const states = seconds.flatMap((part, state) =>
                part ? [[STATE_NAMES[state], formatPercent(Math.round((1e4 * part) / all) / 100)]] : [],
            );
            return tooltipFacts(`${thread.name} ${thread.tid}`, [
                ["Process", `${thread.process} ${thread.pid}`],
                ["At", formatSeconds(at.fromUs / 1e6)],
                ...states,
            ]);
        },
        pick: (_, keepsOthers) => app.toggleThread(index, keepsOthers),
        isPicked: () => app.filter.threads.includes(index),
        isExcluded: () => !app.selection.threads[index],
    };
}
