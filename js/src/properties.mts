// fast-check's types for CommonJS and for ES modules do not fit each other. So the build gives this file a copy
// of the declarations of properties.ts, which then name the latter.
export * from "./properties.js";
