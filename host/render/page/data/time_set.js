// Some stretches of time, such as the selected range or all the instances of a task.

import { upperBound } from "page/data/arrays.js";

/** @typedef {import("page/data/selection.js").Range} Range */

export class TimeSet {
    /** @type {number[]} */
    #starts = [];
    /** @type {number[]} */
    #ends = [];
    /** The length of all stretches before each. */
    #before = [0];

    /** @param {Range[]} ranges in any order; they may overlap */
    constructor(ranges) {
        for (const { fromUs, toUs } of ranges.toSorted((a, b) => a.fromUs - b.fromUs)) {
            const last = this.#ends.length - 1;
            if (fromUs <= this.#ends[last]) {
                this.#ends[last] = Math.max(this.#ends[last], toUs);
            } else {
                this.#starts.push(fromUs);
                this.#ends.push(toUs);
            }
        }
        this.#starts.forEach((start, index) => this.#before.push(this.#before[index] + this.#ends[index] - start));
        this.fromUs = this.#starts[0] ?? 0;
        this.toUs = this.#ends.at(-1) ?? 0;
    }

    /** @param {number} timeUs */
    #lengthUntil(timeUs) {
        const next = upperBound(this.#ends, timeUs);
        return this.#before[next] + Math.max(timeUs - (this.#starts[next] ?? Infinity), 0);
    }

    /**
     * @param {number} fromUs
     * @param {number} toUs
     */
    overlapUs(fromUs, toUs) {
        return this.#lengthUntil(toUs) - this.#lengthUntil(fromUs);
    }

    /**
     * The parts of a range that are not in the set.
     * @param {Range} range
     */
    gapsIn({ fromUs, toUs }) {
        const gaps = [];
        let atUs = fromUs;
        for (let next = upperBound(this.#ends, fromUs); this.#starts[next] < toUs; atUs = this.#ends[next++])
            if (this.#starts[next] > atUs) gaps.push({ fromUs: atUs, toUs: this.#starts[next] });
        return atUs < toUs ? [...gaps, { fromUs: atUs, toUs }] : gaps;
    }

    /** @param {number} timeUs */
    has(timeUs) {
        return this.#starts[upperBound(this.#ends, timeUs)] <= timeUs;
    }
}
