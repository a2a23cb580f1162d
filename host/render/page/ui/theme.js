// Light or dark: the system's choice, until the user makes one. Canvases listen for "themechange" on the window.

const STORAGE_KEY = "hostprof-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
/** @type {Map<string, string>} */
const colors = new Map();

/** @param {string} theme */
function apply(theme) {
    document.documentElement.dataset.theme = theme;
    colors.clear();
    dispatchEvent(new Event("themechange"));
}

/**
 * Browsers may refuse storage to a file or an attachment.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
    try {
        return use(localStorage);
    } catch {
        return null;
    }
}

export function startTheme() {
    const follow = () =>
        apply(withStorage((storage) => storage.getItem(STORAGE_KEY)) ?? (systemIsDark.matches ? "dark" : "light"));
    systemIsDark.addEventListener("change", follow);
    follow();
}

export function toggleTheme() {
    const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    withStorage((storage) => storage.setItem(STORAGE_KEY, theme));
    apply(theme);
}

/**
 * The value of a variable of styles/theme.css.
 * @param {string} name without its dashes
 */
export function themeValue(name) {
    const value = colors.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
    colors.set(name, value);
    return value;
}
