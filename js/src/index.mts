// The package has one implementation, in CommonJS, so a project that mixes the two gets no second copy.
export * from "./index.js";
export { argumentsFor, forAllInputs, generators } from "./properties.mjs";
