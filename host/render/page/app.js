// The state of the report page: its filters, the chosen function and the pane in view. Parts talk only through it.

import { once } from "page/data/arrays.js";
import { Callers } from "page/data/callers.js";
import { noFilter, Selection } from "page/data/selection.js";
import { Gauge, MetricModel } from "page/metrics/gauge.js";

/** @typedef {import("page/data/report.js").Report} Report */
/** @typedef {import("page/data/selection.js").Filter} Filter */

/**
 * @typedef {object} Pane
 * @property {string} id
 * @property {string} title
 * @property {boolean} [hasStacks] the chosen function's stacks are shown beside it
 * @property {(report: Report) => boolean} isAvailable
 * @property {(app: App) => PaneView} create called when it is first shown
 */

/**
 * @typedef {object} PaneView
 * @property {HTMLElement} element
 * @property {() => void} update called in view, whenever it is shown and whenever the filters change
 */

/** @typedef {"filter" | "choice" | "pane"} Change */

export class App {
    /** @type {Record<Change, (() => void)[]>} */
    #listeners = { filter: [], choice: [], pane: [] };

    /**
     * @param {Report} report
     * @param {Pane[]} panes
     */
    constructor(report, panes) {
        this.report = report;
        this.panes = panes.filter((pane) => pane.isAvailable(report));
        this.pane = this.panes[0];
        this.metrics = new MetricModel(report);
        this.filter = noFilter(report);
        this.derived = this.#derive();
        /** A function's index, or -1. */
        this.chosenFunction = -1;
        /** The one call of it that was chosen, or 0. */
        this.chosenNode = 0;
    }

    /** @param {Int32Array} [samplesAtAnyTime] */
    #derive(samplesAtAnyTime) {
        const selection = once(() => new Selection(this.report, this.filter, samplesAtAnyTime));
        return {
            selection,
            callers: once(() => new Callers(selection())),
            gauge: once(() => new Gauge(this.metrics, selection())),
        };
    }

    get selection() {
        return this.derived.selection();
    }

    get callers() {
        return this.derived.callers();
    }

    get gauge() {
        return this.derived.gauge();
    }

    /**
     * @param {Change} change
     * @param {() => void} listener
     */
    on(change, listener) {
        this.#listeners[change].push(listener);
    }

    /** @param {Change} change */
    #announce(change) {
        for (const listener of this.#listeners[change]) listener();
    }

    /** @param {Partial<Filter>} changes */
    setFilter(changes) {
        const isOnlyRange = Object.keys(changes).every((key) => key === "range");
        const samplesAtAnyTime = isOnlyRange ? this.selection.samplesAtAnyTime : undefined;
        this.filter = { ...this.filter, ...changes };
        this.derived = this.#derive(samplesAtAnyTime);
        this.#announce("filter");
    }

    clearFilters() {
        this.setFilter({ ...noFilter(this.report), event: this.filter.event });
    }

    /**
     * Filters to a thread, or undoes that.
     * @param {number} thread
     * @param {boolean} [keepsOthers]
     */
    toggleThread(thread, keepsOthers) {
        const others = this.filter.threads.filter((other) => other !== thread);
        const wasPicked = others.length < this.filter.threads.length;
        if (keepsOthers) this.setFilter({ threads: wasPicked ? others : [...others, thread] });
        else this.setFilter({ threads: wasPicked && !others.length ? [] : [thread] });
    }

    /** @param {number} fn */
    chooseFunction(fn, node = 0) {
        if (fn === this.chosenFunction && node === this.chosenNode) return;
        this.chosenFunction = fn;
        this.chosenNode = node;
        this.#announce("choice");
    }

    /** @param {string} id */
    hasPane(id) {
        return this.panes.some((pane) => pane.id === id);
    }

    /**
     * Does nothing if the page has no such pane.
     * @param {string} id
     */
    showPane(id) {
        const pane = this.panes.find((candidate) => candidate.id === id);
        if (!pane) return;
        this.pane = pane;
        this.#announce("pane");
    }
}
