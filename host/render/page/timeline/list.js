// The rows of the timeline below the overview, in their order.

import { seriesTrack } from "page/timeline/series_track.js";
import { pauseTracks, taskTracks } from "page/timeline/task_track.js";
import { threadTrack } from "page/timeline/thread_track.js";

/** With more threads than this, the counters would be out of sight below them. */
const FEW_THREADS = 16;
const MAJOR_COUNTERS = ["program.cpu", "program.memory", "system.cpu", "system.temperature"];

/**
 * The busiest threads come first. Of the counters, those that never change are left to their pane.
 * @param {import("page/app.js").App} app
 * @returns {import("page/timeline/track.js").Track[]}
 */
export function listTracks(app) {
    const { report } = app;
    /** @param {number} thread */
    const sampleCount = (thread) => report.samplesByThread().of(thread).length;
    const threads = [...report.threads.keys()]
        .filter((thread) => report.threads[thread].is_selected)
        .sort((a, b) => sampleCount(b) - sampleCount(a))
        .flatMap((thread) => [threadTrack(app, thread), ...taskTracks(app, thread)]);
    const bandwidth = report.series().filter(({ name }) => name === "bandwidth.total");
    const counters = report
        .series()
        .filter(({ name, isHeadline }) => isHeadline && !name.startsWith("bandwidth."))
        .filter(({ name }) => !report.samples.count || name !== "program.cpu")
        .filter(({ values }) => new Set(values.filter(Number.isFinite)).size > 1);
    const major = counters.filter(({ name }) => MAJOR_COUNTERS.includes(name)).map(seriesTrack);
    const minor = counters
        .filter(({ name }) => !MAJOR_COUNTERS.includes(name))
        .map((series) => ({ ...seriesTrack(series), isMinor: true }));
    const rest = threads.length > FEW_THREADS ? [...minor, ...major, ...threads] : [...threads, ...major, ...minor];
    return [...pauseTracks(app), ...bandwidth.map(seriesTrack), ...rest];
}
