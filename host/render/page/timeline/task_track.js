// A thread's tasks at one level of nesting, as named boxes; and the pauses of the collection.

import { upperBound } from "page/data/arrays.js";
import { TimeSet } from "page/data/time_set.js";
import { coverLanes, fillSteps } from "page/timeline/track.js";
import { drawLabel, stripes } from "page/ui/canvas.js";
import { formatDuration, formatSeconds } from "page/ui/format.js";
import { themeValue } from "page/ui/theme.js";
import { tooltipFacts } from "page/ui/tooltip.js";

/** @typedef {import("page/app.js").App} App */
/** @typedef {import("page/data/intervals.js").Lane} Lane */
/** @typedef {import("page/data/selection.js").Range} Range */
/** @typedef {import("page/timeline/track.js").Track} Track */

const COLORS = ["code-library0", "code-program", "code-kernel", "code-library1", "code-library2", "code-library3"];
const MARGIN = 2;

/**
 * The theme's name for it.
 * @param {number} task
 */
export function taskColor(task) {
    return COLORS[task % COLORS.length];
}

/**
 * @param {App} app
 * @param {Lane} lane
 * @param {CanvasRenderingContext2D} context
 * @param {import("page/timeline/track.js").View} view
 * @param {number} height
 */
function drawLane(app, lane, context, view, height) {
    const tasks = app.report.tasks();
    const { startUs, endUs, density } = tasks.intervals;
    const isFaded = app.filter.task >= 0 && app.filter.task !== lane.kind;
    let drawnTo = -1;
    tasks.intervals.forEach(lane, view, (row) => {
        const left = Math.max(view.xOf(startUs[row]), 0);
        const width = Math.min(view.xOf(endUs[row]), view.width) - left;
        if (left + width < drawnTo) return;
        drawnTo = left + Math.max(width, 1);
        context.globalAlpha = (isFaded ? 0.25 : 1) * Math.max(Math.min(density[row], 1), 0.4);
        context.fillStyle = themeValue(taskColor(lane.kind));
        context.fillRect(left, MARGIN, Math.max(width > 3 ? width - 1 : width, 1), height - 2 * MARGIN);
        context.fillStyle = themeValue("flame-text");
        drawLabel(context, tasks.nameOf(lane.kind), left + 4, height / 2 + 0.5, width - 7);
    });
}

/**
 * @param {App} app
 * @param {string} label
 * @param {Lane[]} lanes of one thread
 * @returns {Track}
 */
function taskTrack(app, label, lanes) {
    const tasks = app.report.tasks();
    const { intervals } = tasks;
    /** @param {Range} range */
    const lanesIn = (range) => {
        const times = new TimeSet([range]);
        const found = lanes.map((lane) => ({ lane, ...intervals.measure(lane, times) })).filter(({ count }) => count);
        return found.sort((a, b) => b.seconds - a.seconds).map(({ lane }) => lane);
    };
    /** @type {(lane: Lane, at: Range) => number} */
    const rowAt = (lane, at) => {
        let row = lane.first;
        intervals.forEach(lane, at, (found) => (row = found));
        return row;
    };
    /** @param {Range | null} at without it, the frame after the start of the range */
    const pickFrame = (at) => {
        const afterUs = app.filter.range ? app.filter.range.fromUs + 1 : -1;
        const row = at ? rowAt(lanes[0], at) : upperBound(intervals.startUs, afterUs, lanes[0].first, lanes[0].end - 1);
        app.setFilter({
            range: { fromUs: Math.floor(intervals.startUs[row]), toUs: Math.floor(intervals.endUs[row]) + 1 },
        });
    };
    /** @param {Range | null} at without it, the next of the track's tasks, longest first, and after those none */
    const pickTask = (at) => {
        const found = [...new Set(lanesIn(at ?? app.selection.range).map(({ kind }) => kind))];
        const next = found[at ? 0 : found.indexOf(app.filter.task) + 1] ?? -1;
        app.setFilter({ task: next === app.filter.task ? -1 : next });
    };
    return {
        label,
        isNested: true,
        draw: (context, view, height) => lanes.forEach((lane) => drawLane(app, lane, context, view, height)),
        describe(at) {
            const [lane] = lanesIn(at);
            if (!lane) return [];
            const row = rowAt(lane, at);
            return tooltipFacts(tasks.nameOf(lane.kind), [
                ["Domain", tasks.labels[lane.kind].domain],
                ["Start", formatSeconds(intervals.startUs[row] / 1e6)],
                [
                    intervals.density[row] === 1 ? "Length" : "Several in",
                    formatDuration((intervals.endUs[row] - intervals.startUs[row]) / 1e6),
                ],
            ]);
        },
        pick: tasks.labels[lanes[0].kind].kind === "frame" ? pickFrame : pickTask,
        isExcluded: () => !app.selection.threads[lanes[0].thread],
    };
}

/**
 * @param {App} app
 * @param {number} thread
 */
export function taskTracks(app, thread) {
    if (!app.report.tables.has("tasks")) return [];
    const { intervals, labels } = app.report.tasks();
    /** @type {Map<string, Lane[]>} */
    const byName = new Map();
    /** @param {Lane} lane */
    const nameOf = ({ kind, depth }) => {
        if (labels[kind].kind === "nested") return depth ? `tasks, level ${depth + 1}` : "tasks";
        return labels[kind].kind === "frame" ? `${labels[kind].domain} frames` : "overlapped tasks";
    };
    /** @param {Lane} lane */
    const rank = ({ kind, depth }) =>
        labels[kind].kind === "frame" ? -2 : labels[kind].kind === "overlapped" ? -1 : depth;
    for (const lane of intervals.lanesOf(thread).sort((a, b) => rank(a) - rank(b)))
        if (!byName.get(nameOf(lane))?.push(lane)) byName.set(nameOf(lane), [lane]);
    return [...byName].map(([name, lanes]) => taskTrack(app, name, lanes));
}

/**
 * @param {App} app
 * @returns {Track[]}
 */
export function pauseTracks({ report }) {
    if (!report.tables.has("pauses")) return [];
    const pauses = report.pauses();
    /** @type {Track["draw"]} */
    const draw = (context, view, height) => {
        context.fillStyle = stripes(context, themeValue("blocked"));
        fillSteps(context, coverLanes(pauses, pauses.lanes, view), 1, height - MARGIN, height - 2 * MARGIN);
    };
    return [
        { label: "Paused", draw, describe: () => ["Where this is striped, the program had paused the collection."] },
    ];
}
