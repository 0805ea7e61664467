// Figures as people read them.

const NONE = "–";

/** @param {number | null | undefined} value @returns {string} */
export function count(value) {
  return value == null ? NONE : Math.round(value).toLocaleString("en");
}

/** @param {number | null | undefined} value @returns {string} */
export function compact(value) {
  if (value == null) return NONE;
  // A smoothed rate only ever nears zero.
  const digits =
    Math.abs(value) < 10 ? { maximumFractionDigits: 1 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString("en", { notation: "compact", ...digits });
}

/** @param {number | null | undefined} value @returns {string} */
export function bytes(value) {
  if (value == null) return NONE;
  const power = Math.min(4, Math.floor(Math.log10(Math.max(value, 1)) / 3));
  const digits = (value / 1000 ** power).toLocaleString("en", {
    maximumFractionDigits: power ? 1 : 0,
  });
  return `${digits} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number | null | undefined} share @returns {string} */
export function percent(share) {
  return share == null || !Number.isFinite(share)
    ? NONE
    : `${(share * 100).toFixed(share > 0.99 && share < 1 ? 1 : 0)}%`;
}

/** @param {number | null | undefined} seconds @returns {string} */
export function ago(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 2) return "just now";
  return seconds < 120
    ? `${Math.round(seconds)} s ago`
    : seconds < 7200
      ? `${Math.round(seconds / 60)} min ago`
      : `${Math.round(seconds / 3600)} h ago`;
}

/** @param {number} microseconds @returns {string} */
export function clock(microseconds) {
  return new Date(microseconds / 1000).toISOString().slice(11, 19);
}

/** @param {number} number @param {string} one @param {string} many @returns {string} */
export function several(number, one, many = `${one}s`) {
  return `${count(number)} ${number === 1 ? one : many}`;
}

/** @param {string} text @param {number} most @returns {string} */
export function shorten(text, most) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/** Puts `node-2` before `node-10`. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;

/**
 * A name as SQL must have it.
 * @param {string} name
 * @returns {string}
 */
export function identifier(name) {
  return /^[A-Za-z_]\w*$/.test(name) ? name : `\`${name.replaceAll("`", "``")}\``;
}
