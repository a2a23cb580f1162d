// The scale of seconds above the tracks.

import { themeValue } from "page/ui/theme.js";

const LEAST_TICK_PIXELS = 72;

/**
 * @param {CanvasRenderingContext2D} context
 * @param {import("page/timeline/track.js").View} view
 * @param {number} height
 */
export function drawAxis(context, view, height) {
    const leastUs = Math.max(LEAST_TICK_PIXELS * view.usPerPixel, 1);
    const power = 10 ** Math.floor(Math.log10(leastUs));
    const stepUs = power * ([1, 2, 5].find((factor) => factor * power >= leastUs) ?? 10);
    const decimals = Math.max(0, 6 - Math.floor(Math.log10(stepUs)));
    for (let timeUs = Math.ceil(view.fromUs / stepUs) * stepUs; timeUs < view.toUs; timeUs += stepUs) {
        const x = Math.round(view.xOf(timeUs));
        const label = `${(timeUs / 1e6).toFixed(decimals)} s`;
        context.fillStyle = themeValue("line-strong");
        context.fillRect(x, 6, 1, height - 6);
        context.fillStyle = themeValue("dim");
        if (x + 5 + context.measureText(label).width < view.width) context.fillText(label, x + 5, height / 2 + 1);
    }
}
