// A flame graph of any weighted tree, with its roots at the top: zoomable, searchable, for mouse and keyboard.

import { drawLabel, redrawOnChange, startDrawing } from "page/ui/canvas.js";
import { button, el, onKeys } from "page/ui/dom.js";
import { themeValue } from "page/ui/theme.js";
import { hideTooltip, showTooltip } from "page/ui/tooltip.js";

/**
 * @typedef {object} Flames
 * @property {import("page/data/tree_shape.js").TreeShape} shape
 * @property {Float64Array} total by node: its width
 * @property {(node: number) => string} label
 * @property {(node: number) => string} color a CSS colour that the theme's `flame-text` can be read on
 * @property {(node: number) => import("page/ui/dom.js").Child[]} tooltip
 * @property {Set<number>} [marked] drawn with a diamond and a line below
 * @property {((node: number) => boolean) | null} [matches] those that do are outlined, and the others fade
 */

/** @typedef {{node: number, x: number, width: number}} Box */

/** @type {[string, string][]} */
export const FLAME_KEYS = [
    ["↑ ↓", "Caller, or heaviest callee"],
    ["← →", "Its neighbours"],
    ["Enter", "Zoom in"],
    ["Backspace", "Zoom out"],
    ["n", "The next match"],
];

const ROW = 20;
const LEAST_WIDTH = 0.6;
const TRUNK_SHARE = 0.8;
const TRUNK_ROWS_KEPT = 3;
const LONGEST_SCOPED_LABEL = 300;

/**
 * A label is cut at its end, which would leave only "std::" of many.
 * @param {CanvasRenderingContext2D} context
 * @param {string} label
 * @param {number} room
 */
function withoutScopesIfLong(context, label, room) {
    if (room < 0 || label.length > LONGEST_SCOPED_LABEL || !label.includes("::")) return label;
    return context.measureText(label).width > room ? label.replace(/\w+(<[^<>]*>)?::/g, "") : label;
}

export class FlameGraph {
    /** @type {Flames | null} */
    #flames = null;
    /** @type {Box[][]} by depth, from left to right */
    #rows = [];
    #zoomed = 0;
    #chosen = 0;
    #onChoose;
    #canvas = el("canvas");
    #sheet = el("div", "", this.#canvas);
    #status = el("p", { class: "unseen", role: "status" });
    /** For a toolbar. It shows only while there is a zoom to leave. */
    zoomOutButton = button({ hidden: "" }, () => this.zoomTo(0), "Zoom out");

    /** @param {(node: number) => void} [onChoose] */
    constructor(onChoose) {
        this.#onChoose = onChoose;
        const attributes = { class: "flames", tabindex: 0, role: "application", "aria-label": "Flame graph" };
        this.element = el("div", attributes, this.#sheet, this.#status);
        this.element.addEventListener("scroll", () => this.#draw());
        redrawOnChange(this.element, () => this.#layOut());
        this.#listenToPointer();
        onKeys(this.element, {
            ArrowUp: () => this.choose(this.#flames?.shape.parent[this.#chosen] ?? 0),
            ArrowDown: () =>
                this.choose(this.#flames?.shape.children(this.#chosen, this.#flames.total)[0] ?? this.#chosen),
            ArrowLeft: () => this.#stepSideways(-1),
            ArrowRight: () => this.#stepSideways(1),
            Enter: () => this.zoomTo(this.#chosen),
            Backspace: () => this.zoomTo(this.#flames?.shape.parent[this.#zoomed] ?? 0),
            Escape: () => this.#zoomed > 0 && this.zoomTo(0),
            n: () => this.#chooseNextMatch(),
        });
    }

    /** @param {Flames} flames the zoom stays, so they must have the shape of those before */
    show(flames) {
        this.#flames = flames;
        while (this.#zoomed && !flames.total[this.#zoomed]) this.#zoomed = flames.shape.parent[this.#zoomed];
        this.#layOut();
    }

    /** @param {number} node 0 for all */
    zoomTo(node) {
        this.#zoomed = node;
        this.element.dataset.zoom = this.#flames?.label(node);
        this.#layOut();
        this.#reveal(node);
    }

    /** @param {number} node */
    choose(node) {
        if (!this.#flames) return;
        this.#chosen = node;
        if (this.#flames.total[node] && !this.#boxOf(node)) this.zoomTo(this.#flames.shape.parent[node]);
        this.#status.textContent = this.#flames.label(node);
        this.#reveal(node);
        this.#onChoose?.(node);
    }

    /** Where the calls that nearly all samples share would fill the view, scrolls to where they part. */
    scrollPastTrunk() {
        const depth = this.#rows.findIndex(([first]) => !first || first.width < TRUNK_SHARE * this.#sheet.clientWidth);
        if (depth * ROW > this.element.clientHeight * 0.6) this.element.scrollTop = (depth - TRUNK_ROWS_KEPT) * ROW;
    }

    /**
     * Outlines a node as chosen, and leaves the zoom and the scrolling as they are.
     * @param {number} node
     */
    outline(node) {
        this.#chosen = node;
        this.#draw();
    }

    /** The weight of the samples that have a match on their stack. */
    matchedWeight() {
        return this.#outermostMatches().reduce((sum, node) => sum + (this.#flames?.total[node] ?? 0), 0);
    }

    #outermostMatches() {
        if (!this.#flames?.matches) return [];
        const { shape, total, matches } = this.#flames;
        const found = [];
        for (let node = 1; node < shape.count; ) {
            const isMatch = total[node] > 0 && matches(node);
            if (isMatch) found.push(node);
            node = isMatch || !total[node] ? shape.end[node] : node + 1;
        }
        return found;
    }

    #chooseNextMatch() {
        const total = this.#flames?.total ?? [];
        const found = this.#outermostMatches().sort((a, b) => total[b] - total[a]);
        if (found.length) this.choose(found[(found.indexOf(this.#chosen) + 1) % found.length]);
    }

    /** @param {number} node */
    #boxOf(node) {
        return this.#rows[this.#flames?.shape.depth[node] ?? 0]?.find((box) => box.node === node);
    }

    /** @param {number} step */
    #stepSideways(step) {
        const row = this.#rows[this.#flames?.shape.depth[this.#chosen] ?? 0] ?? [];
        const box = row[row.findIndex(({ node }) => node === this.#chosen) + step];
        if (box) this.choose(box.node);
    }

    /** @param {number} node */
    #reveal(node) {
        const top = (this.#flames?.shape.depth[node] ?? 0) * ROW;
        const { scrollTop, clientHeight } = this.element;
        if (top < scrollTop || top + 2 * ROW > scrollTop + clientHeight)
            this.element.scrollTop = top - clientHeight / 3;
        this.#draw();
    }

    #layOut() {
        this.zoomOutButton.hidden = !this.#zoomed;
        const width = this.#sheet.clientWidth;
        if (!this.#flames || !width) return;
        const { shape, total } = this.#flames;
        const scale = width / total[this.#zoomed];
        this.#rows = total[0] ? [0, ...shape.path(this.#zoomed)].map((node) => [{ node, x: 0, width }]) : [];
        for (let row = this.#rows.at(-1) ?? []; row.length; ) {
            row = row.flatMap((box) => {
                let { x } = box;
                const boxes = [];
                for (const node of shape.children(box.node, total)) {
                    if (total[node] * scale < LEAST_WIDTH) break;
                    boxes.push({ node, x, width: total[node] * scale });
                    x += total[node] * scale;
                }
                return boxes;
            });
            this.#rows.push(row);
        }
        this.#sheet.style.height = `${this.#rows.length * ROW}px`;
        this.#draw();
    }

    #draw() {
        const { scrollTop, clientHeight } = this.element;
        const height = Math.min(clientHeight, this.#rows.length * ROW);
        const context = startDrawing(this.#canvas, this.#sheet.clientWidth, height);
        const end = Math.min(Math.ceil((scrollTop + height) / ROW), this.#rows.length);
        for (let depth = Math.floor(scrollTop / ROW); depth < end; depth++)
            for (const box of this.#rows[depth]) this.#drawBox(context, box, depth * ROW - Math.round(scrollTop));
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Box} box
     * @param {number} y
     */
    #drawBox(context, { node, x, width }, y) {
        const { shape, label, color, marked, matches } = /** @type {Flames} */ (this.#flames);
        const isMatch = node > 0 && matches?.(node);
        const isFaded = matches ? !isMatch : shape.depth[node] < shape.depth[this.#zoomed];
        const inner = width > 3 ? width - 1 : width * 0.8;
        context.globalAlpha = isFaded ? 0.3 : 1;
        context.fillStyle = color(node);
        context.beginPath();
        context.roundRect(x, y, inner, ROW - 1, width > 8 ? 2 : 0);
        context.fill();

        context.globalAlpha = isFaded ? 0.6 : 1;
        context.fillStyle = context.strokeStyle = themeValue("flame-text");
        const text = withoutScopesIfLong(context, marked?.has(node) ? `◆ ${label(node)}` : label(node), width - 9);
        drawLabel(context, text, x + 5, y + ROW / 2, width - 9);
        if (isMatch || node === this.#chosen) {
            context.lineWidth = node === this.#chosen && node ? 2 : 1;
            const inset = context.lineWidth / 2;
            if (node) context.strokeRect(x + inset, y + inset, Math.max(inner - 2 * inset, 0), ROW - 1 - 2 * inset);
        } else if (marked?.has(node)) {
            context.fillStyle = themeValue("critical");
            context.fillRect(x, y, Math.min(inner, 3), ROW - 1);
        }
    }

    /** @param {MouseEvent} event */
    #nodeAt({ offsetX, offsetY }) {
        const row = this.#rows[Math.floor((offsetY + this.element.scrollTop) / ROW)];
        return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.node ?? -1;
    }

    #listenToPointer() {
        this.#canvas.addEventListener("pointermove", (event) => {
            const node = this.#nodeAt(event);
            this.#canvas.style.cursor = node < 0 ? "" : "pointer";
            if (node < 0) hideTooltip();
            else showTooltip(event.clientX, event.clientY, this.#flames?.tooltip(node) ?? []);
        });
        this.#canvas.addEventListener("click", (event) => {
            const node = this.#nodeAt(event);
            if (event.detail === 2) this.zoomTo(Math.max(node, 0));
            else if (node >= 0) this.choose(node);
        });
    }
}
