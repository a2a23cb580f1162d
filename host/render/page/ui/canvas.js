// Drawing on canvases in CSS pixels.

import { themeValue } from "page/ui/theme.js";

/**
 * Sizes and clears a canvas.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function startDrawing(canvas, width, height) {
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11.5px ${themeValue("font")}`;
    context.textBaseline = "middle";
    return context;
}

/**
 * Diagonal stripes, which tell one fill from another without colour.
 * @param {CanvasRenderingContext2D} context
 * @param {string} color
 */
export function stripes(context, color) {
    const tile = Object.assign(document.createElement("canvas"), { width: 4, height: 4 });
    const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
    pen.fillStyle = color;
    for (let i = 0; i < 4; i++) {
        pen.fillRect(i, 3 - i, 1, 1);
        pen.fillRect((i + 1) % 4, 3 - i, 1, 1);
    }
    return /** @type {CanvasPattern} */ (context.createPattern(tile, "repeat"));
}

/**
 * Writes as much of a label as fits, if any does.
 * @param {CanvasRenderingContext2D} context
 * @param {string} label
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
export function drawLabel(context, label, x, y, room) {
    if (room < 18) return;
    let text = label.slice(0, room / 3);
    for (let width; (width = context.measureText(text).width) > room; )
        text = `${text.slice(0, Math.max(Math.floor((text.length * room) / width) - 2, 0))}…`;
    if (text.length > 2 || text === label) context.fillText(text, x, y);
}

/**
 * Calls `draw` whenever the element's size or the theme changes.
 * @param {Element} element
 * @param {() => void} draw
 */
export function redrawOnChange(element, draw) {
    new ResizeObserver(draw).observe(element);
    addEventListener("themechange", draw);
}
