/** State that lasts for one test file, whether or not that resets its modules. */
export function perFile<T extends object>(name: string, make: () => T): T {
  const key = Symbol.for(`mcprig.${name} ${__dirname}`);
  if (!(key in globalThis)) Object.defineProperty(globalThis, key, { value: make(), configurable: true });
  return Reflect.get(globalThis, key);
}
