// Tracks over one axis of time. Dragging across them selects a range, and picking one filters to it.

import { clamp } from "page/data/arrays.js";
import { drawAxis } from "page/timeline/axis.js";
import { cpuTrack } from "page/timeline/cpu_track.js";
import { listTracks } from "page/timeline/list.js";
import { View } from "page/timeline/track.js";
import { redrawOnChange, startDrawing } from "page/ui/canvas.js";
import { button, el, fill, onKeys } from "page/ui/dom.js";
import { formatDuration } from "page/ui/format.js";
import { hideTooltip, showTooltip } from "page/ui/tooltip.js";
import { VirtualList } from "page/ui/virtual_list.js";

/** @typedef {import("page/data/selection.js").Range} Range */
/** @typedef {import("page/timeline/track.js").Track} Track */

/** @type {[string, string][]} */
export const TIMELINE_KEYS = [
    ["↑ ↓", "Choose a track"],
    ["Enter", "Filter to it; with Shift, add it"],
    ["← →", "Move the range; with Shift, resize it"],
    ["+ -", "Zoom in or out; also Ctrl and the wheel"],
    ["z", "Zoom to the range"],
    ["e", "More or fewer tracks"],
];

const AXIS_HEIGHT = 22;
const OVERVIEW_HEIGHT = 44;
const TRACK_HEIGHT = 22;
const TRACKS_IN_VIEW = 4; // at the least
const DRAG_PIXELS = 4;
const LEAST_VIEW_US = 20;
const KEY_STEPS = 20;
/** In such a window, the tracks would leave the panes only a few rows. */
const CRAMPED = "(width < 600px), (height < 600px)";

function legend() {
    const items = ["running", "preempted", "blocked"].map((state) => el("li", "", el("i", `swatch ${state}`), state));
    return el("ul", "legend", ...items);
}

export class Timeline {
    #app;
    #allTracks;
    #tracks;
    #overview;
    #list;
    /** @type {Range} */
    #shown;
    #cursor = -1;
    /** @type {Int32Array | null} */
    #drawnSamples = null;
    #axis = el("canvas");
    #axisCell = el("div", "plot", this.#axis);
    #overviewRow = el("div", "overview");
    #marker = el("div", "range-marker", el("span"));
    #overlay = el("div", "overlay", this.#marker);
    #zoomIn = button({ class: "plain", id: "zoom-in" }, () => this.#show(this.#app.selection.range), "Zoom to range");
    #zoomOut = button("plain", () => this.#show(this.#app.report.extent), "Show all");
    #title = button(
        { class: "link", "aria-expanded": true },
        () => this.#setFolded(!this.#list.element.hidden),
        el("span", "twisty"),
        "Timeline",
    );
    #expand = button({ class: "plain", "aria-pressed": false }, () => this.#toggleRoom(), "More tracks");

    /** @param {import("page/app.js").App} app */
    constructor(app) {
        this.#app = app;
        this.#shown = app.report.extent;
        this.#allTracks = listTracks(app);
        this.#tracks = this.#allTracks.filter((track) => !track.isMinor);
        this.#overview = app.report.summary.timer_samples ? cpuTrack(app) : null;
        this.#list = new VirtualList(TRACK_HEIGHT, (first, end) =>
            this.#tracks
                .slice(first, end)
                .map((track, offset) => this.#renderTrack(track, first + offset, TRACK_HEIGHT)),
        );
        this.#list.element.setAttribute("role", "listbox");
        this.#list.element.setAttribute("aria-label", "Tracks");
        this.#list.element.setAttribute("aria-multiselectable", "true");
        const head = el("div", "tracks-head", el("div", "track", el("div"), this.#axisCell), this.#overviewRow);
        const body = el("div", "tracks", head, this.#list.element, this.#overlay);
        const hasThreads = this.#tracks.some((track) => track.pick);
        const hint = el("p", "caption", "Drag to select a time range.", hasThreads && " Click a name to filter to it.");
        const bar = el(
            "div",
            "toolbar",
            el("h2", "", this.#title),
            hint,
            hasThreads && legend(),
            this.#zoomIn,
            this.#zoomOut,
            this.#expand,
        );
        this.element = el("section", { class: "timeline", "aria-label": "Timeline" }, bar, body);
        this.#list.setCount(this.#tracks.length);
        this.#setFolded(Boolean(this.#overview) && matchMedia(CRAMPED).matches);
        this.#expand.hidden =
            this.#allTracks.length <= TRACKS_IN_VIEW && this.#allTracks.length === this.#tracks.length;

        redrawOnChange(this.#axisCell, () => this.#draw());
        // The tracks show all the time in view, so a new range only moves its marker.
        app.on("filter", () =>
            app.selection.samplesAtAnyTime === this.#drawnSamples ? this.#showRange() : this.#draw(),
        );
        app.on("choice", () => this.#drawOverview());
        this.#listenToPointer(body);
        this.#listenToKeys();
    }

    focus() {
        this.#setFolded(false);
        this.#list.element.focus();
        this.#moveCursor(Number(this.#cursor < 0));
    }

    get #view() {
        return new View(this.#shown, Math.max(this.#axisCell.clientWidth, 1));
    }

    /**
     * @param {Track} track
     * @param {number} index
     * @param {number} height
     */
    #renderTrack(track, index, height) {
        const canvas = el("canvas");
        const view = this.#view;
        track.draw(startDrawing(canvas, view.width, height), view, height);
        const classes = [
            "track",
            track.pick && "pickable",
            track.isNested && "nested",
            track.isExcluded?.() && "excluded",
            index === this.#cursor && "cursor",
        ];
        const attributes = {
            class: classes.filter(Boolean).join(" "),
            id: `track${index}`,
            role: track === this.#overview ? null : "option",
            "aria-selected": track.isPicked?.(),
        };
        const label = el(
            "div",
            { class: "label", title: track.label },
            el("span", "name", track.label),
            el("span", "dim", track.detail),
        );
        return el("div", attributes, label, el("div", "plot", canvas));
    }

    #drawOverview() {
        fill(this.#overviewRow, this.#overview && this.#renderTrack(this.#overview, -2, OVERVIEW_HEIGHT));
    }

    #draw() {
        const view = this.#view;
        const { extent } = this.#app.report;
        drawAxis(startDrawing(this.#axis, view.width, AXIS_HEIGHT), view, AXIS_HEIGHT);
        this.#drawOverview();
        this.#list.render();
        this.#overlay.style.width = `${view.width}px`;
        this.#drawnSamples = this.#app.selection.samplesAtAnyTime;
        this.#showRange();
        this.#zoomOut.hidden = view.toUs - view.fromUs >= extent.toUs - extent.fromUs;
    }

    #showRange() {
        this.#mark(this.#app.filter.range);
        this.#zoomIn.hidden = !this.#app.filter.range;
    }

    /** @param {Range | null} range */
    #mark(range) {
        this.#marker.hidden = !range;
        if (!range) return;
        const view = this.#view;
        const [left, right] = [range.fromUs, range.toUs].map((timeUs) => clamp(view.xOf(timeUs), -2, view.width + 2));
        Object.assign(this.#marker.style, { left: `${left}px`, width: `${right - left}px` });
        fill(this.#marker.children[0], formatDuration((range.toUs - range.fromUs) / 1e6));
    }

    /**
     * Moves a range, and if need be shortens it, to lie in the run.
     * @param {Range} range
     * @param {number} leastUs
     */
    #fit({ fromUs, toUs }, leastUs) {
        const { extent } = this.#app.report;
        const lengthUs = Math.min(Math.max(Math.round(toUs - fromUs), leastUs), extent.toUs - extent.fromUs);
        const startUs = clamp(Math.round(fromUs), extent.fromUs, extent.toUs - lengthUs);
        return { fromUs: startUs, toUs: startUs + lengthUs };
    }

    /** @param {Range} range */
    #show(range) {
        this.#shown = this.#fit(range, LEAST_VIEW_US);
        this.#draw();
    }

    /**
     * @param {number} factor of the length in view
     * @param {number} aroundUs
     */
    #zoom(factor, aroundUs) {
        const { fromUs, toUs } = this.#shown;
        this.#show({ fromUs: aroundUs - (aroundUs - fromUs) * factor, toUs: aroundUs + (toUs - aroundUs) * factor });
    }

    #toggleRoom() {
        const isRoomy = this.element.classList.toggle("roomy");
        this.#expand.setAttribute("aria-pressed", String(isRoomy));
        this.#tracks = this.#allTracks.filter((track) => isRoomy || !track.isMinor);
        this.#list.setCount(this.#tracks.length);
        this.#setFolded(false);
    }

    /** @param {boolean} isFolded to the overview alone */
    #setFolded(isFolded) {
        this.#list.element.hidden = isFolded;
        this.#title.setAttribute("aria-expanded", String(!isFolded));
    }

    /** @param {MouseEvent} event */
    #xOf({ clientX }) {
        return clientX - this.#axisCell.getBoundingClientRect().left;
    }

    /**
     * The ends are rounded to the digits that a pixel tells apart.
     * @param {number[]} places two of them
     */
    #rangeBetween(...places) {
        const view = this.#view;
        const unitUs = 10 ** Math.max(Math.floor(Math.log10(view.usPerPixel)), 0);
        const [fromUs, toUs] = places
            .map((x) => clamp(Math.round(view.timeAt(x) / unitUs) * unitUs, view.fromUs, view.toUs))
            .sort((a, b) => a - b);
        return this.#fit({ fromUs, toUs }, 1);
    }

    /** @param {MouseEvent} event */
    #trackAt({ clientY }) {
        const { top, bottom } = this.#overviewRow.getBoundingClientRect();
        if (clientY >= bottom) return this.#tracks[this.#list.indexAt(clientY)];
        return clientY >= top ? this.#overview : null;
    }

    /**
     * @param {MouseEvent} event
     * @param {number} x
     */
    #click(event, x) {
        const track = this.#trackAt(event);
        if (track?.pick)
            track.pick(x < 0 ? null : this.#view.rangeAt(x - 1, 3), event.ctrlKey || event.metaKey || event.shiftKey);
        else if (x >= 0 && this.#app.filter.range) this.#app.setFilter({ range: null });
    }

    /** @param {HTMLElement} body */
    #listenToPointer(body) {
        let startX = NaN;
        /** @param {number} x */
        const isDrag = (x) => Math.abs(x - startX) >= DRAG_PIXELS;
        body.addEventListener("pointerdown", (event) => {
            if (event.button || this.#xOf(event) > this.#view.width) return;
            startX = this.#xOf(event);
            body.setPointerCapture(event.pointerId);
        });
        body.addEventListener("pointermove", (event) => {
            const x = this.#xOf(event);
            const track = Number.isNaN(startX) && x >= 0 && x < this.#view.width && this.#trackAt(event);
            if (track) showTooltip(event.clientX, event.clientY, track.describe(this.#view.rangeAt(x)));
            else hideTooltip();
            if (isDrag(x)) this.#mark(this.#rangeBetween(startX, x));
        });
        body.addEventListener("pointerup", (event) => {
            const x = this.#xOf(event);
            if (isDrag(x) && Math.max(x, startX) > 0) this.#app.setFilter({ range: this.#rangeBetween(startX, x) });
            else if (!Number.isNaN(startX)) this.#click(event, x);
        });
        body.addEventListener("lostpointercapture", () => {
            startX = NaN;
            this.#mark(this.#app.filter.range);
        });
        body.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    }

    /** @param {WheelEvent} event */
    #wheel(event) {
        const view = this.#view;
        if (event.ctrlKey || event.metaKey) this.#zoom(1.25 ** Math.sign(event.deltaY), view.timeAt(this.#xOf(event)));
        else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.#show(view.rangeAt(event.deltaX, view.width));
        else return;
        event.preventDefault();
    }

    /** @param {number} step */
    #moveCursor(step) {
        this.#cursor = clamp(this.#cursor + step, 0, this.#tracks.length - 1);
        this.#list.reveal(this.#cursor);
        this.#list.element.setAttribute("aria-activedescendant", `track${this.#cursor}`);
    }

    /**
     * Moves the ends of the range by steps. With no range, it selects the first step in view.
     * @param {number} fromSteps
     * @param {number} toSteps
     */
    #nudge(fromSteps, toSteps) {
        const shown = this.#shown;
        const stepUs = Math.ceil((shown.toUs - shown.fromUs) / KEY_STEPS);
        const old = this.#app.filter.range;
        const moved = old
            ? { fromUs: old.fromUs + fromSteps * stepUs, toUs: old.toUs + toSteps * stepUs }
            : { fromUs: shown.fromUs, toUs: shown.fromUs + stepUs };
        if (moved.toUs <= moved.fromUs) return;
        const range = this.#fit(moved, 1);
        const shiftUs = Math.min(range.fromUs - shown.fromUs, 0) || Math.max(range.toUs - shown.toUs, 0);
        if (shiftUs) this.#show({ fromUs: shown.fromUs + shiftUs, toUs: shown.toUs + shiftUs });
        this.#app.setFilter({ range });
    }

    #listenToKeys() {
        const middleUs = () => {
            const { fromUs, toUs } = this.#app.filter.range ?? this.#shown;
            return (fromUs + toUs) / 2;
        };
        onKeys(this.element, {
            ArrowDown: () => this.#moveCursor(1),
            ArrowUp: () => this.#moveCursor(-1),
            PageDown: () => this.#moveCursor(this.#list.pageRows),
            PageUp: () => this.#moveCursor(-this.#list.pageRows),
            Enter: () => this.#tracks[this.#cursor]?.pick?.(null, false),
            "Shift+Enter": () => this.#tracks[this.#cursor]?.pick?.(null, true),
            ArrowRight: () => this.#nudge(1, 1),
            ArrowLeft: () => this.#nudge(-1, -1),
            "Shift+ArrowRight": () => this.#nudge(0, 1),
            "Shift+ArrowLeft": () => this.#nudge(0, -1),
            "+": () => this.#zoom(0.5, middleUs()),
            "=": () => this.#zoom(0.5, middleUs()),
            "-": () => this.#zoom(2, middleUs()),
            z: () => this.#show(this.#app.selection.range),
            e: () => this.#toggleRoom(),
        });
    }
}
