// What each thread was doing over time. host/analysis/page_threads.c describes the spans.

import { Groups, upperBound } from "page/data/arrays.js";

export const STATES = /** @type {const} */ (["running", "preempted", "blocked", "off_cpu"]);

export class ThreadStates {
    #starts;
    #startUs;
    #endUs;
    #stateNs;
    #switches;

    /** @param {import("page/data/report.js").Report} report */
    constructor({ tables, threads }) {
        const table = tables.get("thread_spans");
        this.notes = table.notes;
        this.#starts = new Groups(table.indexes("thread"), threads.length).starts;
        this.#stateNs = STATES.map((state) => table.numbers(`${state}_ns`));
        this.#switches = table.indexes("switches");
        this.#startUs = new Float64Array(table.rowCount);
        this.#endUs = new Float64Array(table.rowCount);
        threads.forEach(({ start_ns: startNs }, thread) => {
            for (let span = this.#starts[thread], timeNs = startNs; span < this.#starts[thread + 1]; span++) {
                this.#startUs[span] = timeNs / 1000;
                for (const state of this.#stateNs) timeNs += state[span];
                this.#endUs[span] = timeNs / 1000;
            }
        });
    }

    /**
     * Seconds in each of STATES, and the switches off the CPU.
     * @param {number} thread
     * @param {import("page/data/selection.js").Range} range
     */
    measure(thread, { fromUs, toUs }) {
        const seconds = STATES.map(() => 0);
        let switches = 0;
        const end = this.#starts[thread + 1];
        let span = upperBound(this.#endUs, fromUs, this.#starts[thread], end);
        for (; span < end && this.#startUs[span] < toUs; span++) {
            const overlapUs = Math.min(this.#endUs[span], toUs) - Math.max(this.#startUs[span], fromUs);
            const share = overlapUs > 0 ? overlapUs / (this.#endUs[span] - this.#startUs[span]) : 0;
            for (let state = 0; state < seconds.length; state++)
                seconds[state] += (this.#stateNs[state][span] * share) / 1e9;
            if (this.#startUs[span] >= fromUs) switches += this.#switches[span];
        }
        return { seconds, switches };
    }
}
