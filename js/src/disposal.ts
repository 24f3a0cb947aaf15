// Jest 29's sandbox lacks these on Node 20, and `await using` needs them. They are Node's own.
for (const name of ["dispose", "asyncDispose"]) {
  if (!(name in Symbol)) Reflect.set(Symbol, name, Symbol.for(`nodejs.${name}`));
}
