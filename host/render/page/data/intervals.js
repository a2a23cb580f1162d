// Thread states, waits or tasks over time. host/analysis/page_intervals.h describes their lanes and how they merge.

import { Groups, once, upperBound } from "page/data/arrays.js";

/** @typedef {import("page/data/selection.js").Range} Range */
/** @typedef {{thread: number, kind: number, depth: number, first: number, end: number}} Lane its rows are first to end */

/**
 * @typedef {object} Tally
 * @property {number} seconds
 * @property {number} count of those that lie there, wholly or in part
 * @property {number} begun of those that begin there
 * @property {number} longest in seconds
 * @property {number[]} usage the seconds by CPU usage meanwhile
 */

export const USAGE_STATES = ["idle", "poor", "ok", "ideal"];

/** @returns {Tally} */
export function emptyTally() {
    return { seconds: 0, count: 0, begun: 0, longest: 0, usage: USAGE_STATES.map(() => 0) };
}

/** @param {Tally[]} tallies */
export function sumTallies(tallies) {
    const sum = emptyTally();
    for (const tally of tallies) {
        sum.seconds += tally.seconds;
        sum.count += tally.count;
        sum.begun += tally.begun;
        sum.longest = Math.max(sum.longest, tally.longest);
        tally.usage.forEach((seconds, state) => (sum.usage[state] += seconds));
    }
    return sum;
}

export class Intervals {
    #reachUs;
    #count;
    #longestNs;
    #usagePercents;
    #byThread;

    /**
     * @param {import("page/data/report.js").Report} report
     * @param {string} name
     */
    constructor({ tables, threads }, name) {
        const table = tables.get(name);
        const laneTable = tables.get(`${name}_lanes`);
        let next = 0;
        /** @type {Lane[]} */
        this.lanes = laneTable
            .rows()
            .map(({ thread, kind, depth, row_count }) => ({
                thread,
                kind,
                depth,
                first: next,
                end: (next += row_count),
            }));
        this.#byThread = new Groups(laneTable.indexes("thread"), threads.length);
        this.notes = table.notes;
        this.isMerged = table.notes.length > 0;

        const [startNs, lengthNs] = [table.numbers("start_ns"), table.numbers("length_ns")];
        this.startUs = startNs.map((timeNs) => timeNs / 1000);
        this.endUs = startNs.map((timeNs, row) => (timeNs + lengthNs[row]) / 1000);
        /** How much of its length a row fills: 1, unless it was merged. */
        this.density = table
            .numbers("total_ns")
            .map((totalNs, row) => (lengthNs[row] && totalNs >= 0 ? totalNs / lengthNs[row] : 1));
        this.#count = table.numbers("count");
        this.#longestNs = table.numbers("longest_ns");
        this.#usagePercents = once(() => USAGE_STATES.map((state) => table.indexes(`${state}_percent`)));
        // The latest end so far, which is in order even where a lane's intervals overlap.
        this.#reachUs = this.endUs.slice();
        for (const { first, end } of this.lanes)
            for (let row = first + 1; row < end; row++)
                this.#reachUs[row] = Math.max(this.#reachUs[row - 1], this.endUs[row]);
    }

    /** @param {number} thread */
    lanesOf(thread) {
        return Array.from(this.#byThread.of(thread), (lane) => this.lanes[lane]);
    }

    /**
     * Visits the rows of a lane that touch a range.
     * @param {Lane} lane
     * @param {Range} range
     * @param {(row: number) => void} visit
     */
    forEach({ first, end }, { fromUs, toUs }, visit) {
        let row = Math.max(upperBound(this.#reachUs, fromUs, first, end) - 1, first);
        for (; row < end && this.startUs[row] < toUs; row++)
            if (this.endUs[row] > fromUs || this.startUs[row] >= fromUs) visit(row);
    }

    /**
     * @param {Lane} lane
     * @param {import("page/data/time_set.js").TimeSet} times
     */
    measure(lane, times) {
        const tally = emptyTally();
        const usagePercents = this.#usagePercents();
        this.forEach(lane, times, (row) => {
            const [startUs, endUs] = [this.startUs[row], this.endUs[row]];
            const overlapUs = times.overlapUs(startUs, endUs);
            const beginsThere = times.has(startUs);
            if (!(overlapUs > 0) && !beginsThere) return;
            const seconds = (overlapUs * this.density[row]) / 1e6;
            const isMerged = this.#longestNs[row] >= 0 && endUs > startUs;
            const count = isMerged ? (this.#count[row] * overlapUs) / (endUs - startUs) : this.#count[row];
            tally.seconds += seconds;
            tally.count += count;
            if (beginsThere || isMerged) tally.begun += count;
            tally.longest = Math.max(tally.longest, isMerged ? Math.min(this.#longestNs[row] / 1e9, seconds) : seconds);
            for (let state = 0; state < usagePercents.length; state++)
                tally.usage[state] += (seconds * usagePercents[state][row]) / 100;
        });
        return tally;
    }
}
