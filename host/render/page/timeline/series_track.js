// A quantity over time, such as a counter or the memory bandwidth.

import { upperBound } from "page/data/arrays.js";
import { formatSeconds, MISSING } from "page/ui/format.js";
import { themeValue } from "page/ui/theme.js";
import { tooltipFacts } from "page/ui/tooltip.js";

/** @typedef {import("page/data/series.js").Series} Series */

/**
 * Each value is a step as long as its span. One that was not measured leaves a gap.
 * @param {CanvasRenderingContext2D} context
 * @param {Series} series
 * @param {import("page/timeline/track.js").View} view
 * @param {number} height
 */
export function drawSeries(context, { values, startUs, endUs, ceiling }, view, height) {
    const line = new Path2D();
    const area = new Path2D();
    const bottom = height - 2;
    const scale = (bottom - 3) / (ceiling || 1);
    let isJoined = false;
    for (let i = upperBound(endUs, view.fromUs); i < values.length && startUs[i] < view.toUs; i++) {
        const y = bottom - values[i] * scale;
        const [left, right] = [view.xOf(startUs[i]), view.xOf(endUs[i])];
        line[isJoined ? "lineTo" : "moveTo"](left, y);
        line.lineTo(right, y);
        area.rect(left, y, right - left, bottom - y);
        isJoined = Number.isFinite(y);
    }
    context.fillStyle = themeValue("series-soft");
    context.fill(area);
    context.strokeStyle = themeValue("series");
    context.lineWidth = 1.25;
    context.lineJoin = "round";
    context.stroke(line);
}

/**
 * @param {Series} series
 * @returns {import("page/timeline/track.js").Track}
 */
export function seriesTrack(series) {
    return {
        label:
            series.group === "System"
                ? `System ${series.title.replace(/^.(?=[a-z])/, (first) => first.toLowerCase())}`
                : series.title,
        detail: series.format(series.ceiling),
        draw: (context, view, height) => drawSeries(context, series, view, height),
        describe({ fromUs }) {
            const value = series.values[upperBound(series.endUs, fromUs)];
            return tooltipFacts(series.title, [
                ["At", formatSeconds(fromUs / 1e6)],
                ["Value", Number.isFinite(value) ? series.format(value) : MISSING],
            ]);
        },
    };
}
