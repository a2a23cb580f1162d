// The rows of the timeline below the overview, in their order.

import { bandwidthSeries } from "page/data/series.js";
import { seriesTrack } from "page/timeline/series_track.js";
import { threadTrack } from "page/timeline/thread_track.js";

/**
 * The busiest threads come first.
 * @param {import("page/app.js").App} app
 * @returns {import("page/timeline/track.js").Track[]}
 */
export function listTracks(app) {
    const { report } = app;
    /** @param {number} thread */
    const sampleCount = (thread) => report.samplesByThread().of(thread).length;
    const threads = [...report.threads.keys()]
        .filter((thread) => report.threads[thread].is_selected)
        .sort((a, b) => sampleCount(b) - sampleCount(a));
    return [...bandwidthSeries(report.tables).map(seriesTrack), ...threads.map((thread) => threadTrack(app, thread))];
}
