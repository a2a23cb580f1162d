// How many CPUs the selected threads kept busy, by their samples, and how much of that was in the chosen function.

import { TIMER_EVENT } from "page/data/report.js";
import { cover, fillSteps, View } from "page/timeline/track.js";
import { formatNumber, formatSeconds } from "page/ui/format.js";
import { themeValue } from "page/ui/theme.js";
import { tooltipFacts } from "page/ui/tooltip.js";

/** @typedef {import("page/data/report.js").Report} Report */

/** A narrower bin would mostly show the jitter of the timer. */
const LEAST_SAMPLES_PER_BIN = 5;

/**
 * The busy CPUs in each bin. A sample stands for the period that it ends.
 * @param {Report} report
 * @param {Int32Array} samples
 * @param {View} view a pixel of it is a bin
 * @param {Uint8Array | null} nodes only samples at these
 */
export function busyCpus(report, samples, view, nodes) {
    const { timeUs, period, event, node } = report.samples;
    const bins = new Float64Array(Math.ceil(view.width));
    for (let i = 0; i < samples.length; i++) {
        const sample = samples[i];
        if (event[sample] !== TIMER_EVENT || (nodes && !nodes[node[sample]])) continue;
        const end = (timeUs[sample] - view.fromUs) / view.usPerPixel;
        cover(bins, end - period[sample] / 1000 / view.usPerPixel, end);
    }
    return bins;
}

/**
 * @param {import("page/app.js").App} app
 * @returns {import("page/timeline/track.js").Track}
 */
export function cpuTrack(app) {
    const { report } = app;
    const periodUs = 1e6 / (report.summary.frequency_hz ?? 1000);
    let binned = new View(report.extent, 1);
    /** @type {Float64Array[]} all samples, then those of the chosen function */
    let layers = [];
    return {
        label: "Busy CPUs",
        draw(context, view, height) {
            const step = Math.min(Math.max(2, (LEAST_SAMPLES_PER_BIN * periodUs) / view.usPerPixel), view.width / 20);
            const samples = app.selection.samplesAtAnyTime;
            binned = new View(view, view.width / step);
            layers = [busyCpus(report, samples, binned, null)];
            if (app.chosenFunction >= 0)
                layers.push(busyCpus(report, samples, binned, report.tree.markCallsOf(app.chosenFunction)));
            const most = Math.min(
                Math.max(1, Math.ceil(Math.max(...layers[0]) - 0.25)),
                report.summary.cpus ?? Infinity,
            );
            this.detail = `0 to ${most}`;
            layers.forEach((layer, index) => {
                context.fillStyle = themeValue(index ? "accent" : "accent-soft");
                const capped = layer.map((cpus) => Math.min(cpus, most));
                fillSteps(context, capped, step, height, (height - 6) / most);
            });
        },
        describe({ fromUs }) {
            const names = ["Busy CPUs", `In ${report.functions.brief[app.chosenFunction]}`];
            const bin = Math.floor(binned.xOf(fromUs));
            return tooltipFacts(
                `At ${formatSeconds(fromUs / 1e6)}`,
                layers.map((layer, index) => [names[index], formatNumber(layer[bin] ?? 0)]),
            );
        },
    };
}
