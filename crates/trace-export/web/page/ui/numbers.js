// Numbers: how they are written, bounded and searched.

const grouping = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });

/** @param {number} value */
export function count(value) {
  return grouping.format(value);
}

/** An estimate. @param {number} value */
export function about(value) {
  return `≈${count(value)}`;
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  const share = (100 * part) / whole;
  return share > 0 && share < 0.05 ? "<0.1%" : `${(share || 0).toFixed(1)}%`;
}

/** @param {number | null} address */
export function hex(address) {
  return address === null ? "" : `0x${address.toString(16)}`;
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** 0 if there are none. @param {number[]} values */
export function largest(values) {
  return values.reduce((a, b) => Math.max(a, b), 0);
}

/**
 * The first index below `length` that passes a test which, once passed, stays so; `length` if none does.
 * @param {number} length @param {(index: number) => boolean} test
 */
export function firstWhere(length, test) {
  let low = 0;
  for (let high = length; low < high;) {
    const middle = (low + high) >> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
