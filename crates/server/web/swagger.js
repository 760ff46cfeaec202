// Starts Swagger UI. The document names real items and users only to a caller with a key, so it is fetched again
// whenever the key changes.

/** @typedef {{getIn: (path: string[]) => number}} Operation */

const swagger = /** @type {any} */ (window);
const DOCUMENT = new URL("../openapi.json", location.href).href;

/** @param {string} [key] */
async function showDocumentFor(key) {
  const reply = await fetch(DOCUMENT, { headers: key ? { Authorization: `Bearer ${key}` } : {} });
  if (!reply.ok) return;
  const text = await reply.text();
  const { layoutActions, layoutSelectors, oas3Actions, specActions } = swagger.ui;
  specActions.updateSpec(text);
  // An operation that has been opened would keep the earlier example as if it had been typed.
  for (const [path, methods] of Object.entries(JSON.parse(text).paths)) {
    for (const [method, operation] of Object.entries(methods)) {
      const place = ["operations", operation.tags[0], operation.operationId];
      if (layoutSelectors.isShown(place)) layoutActions.show(place, false);
      oas3Actions.clearRequestBodyValue({ pathMethod: [path, method] });
      for (const parameter of operation.parameters ?? []) {
        specActions.changeParam([path, method], parameter.name, parameter.in, parameter.example);
      }
    }
  }
}

/** @param {(payload: any) => string | undefined} keyOf */
const thenReload = (keyOf) => (/** @type {Function} */ action) => (/** @type {any} */ payload) => {
  const result = action(payload);
  showDocumentFor(keyOf(payload));
  return result;
};

const wrapActions = { authorize: thenReload((payload) => payload.key?.value), logout: thenReload(() => undefined) };

/** @param {Operation} operation */
const placeOf = (operation) => operation.getIn(["operation", "x-order"]);

window.onload = () => {
  swagger.ui = swagger.SwaggerUIBundle({
    url: DOCUMENT,
    dom_id: "#swagger-ui",
    deepLinking: true,
    // With no validator, Swagger UI asks nothing of any other host.
    validatorUrl: null,
    operationsSorter: (/** @type {Operation} */ a, /** @type {Operation} */ b) => placeOf(a) - placeOf(b),
    plugins: [() => ({ statePlugins: { auth: { wrapActions } } })],
  });
};
