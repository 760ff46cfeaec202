// The scenarios and experiments that the server has.

/**
 * @typedef {Record<string, any>} Scenario
 * @typedef {object} Experiment
 * @property {string} name
 * @property {string} scenario
 * @property {Record<string, any>[]} variants
 * @property {string} [description]
 * @property {"running" | "ended"} status
 * @property {string | null} promoted
 */

export const saved = {
  /** @type {Map<string, Scenario>} */
  scenarios: new Map(),
  /** @type {Experiment[]} */
  experiments: [],
};
