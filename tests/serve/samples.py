"""TypeScript on which a quicker compiler is known to differ from ts-jest."""

SAMPLES = {
    "clock.ts": """
        export enum Unit { Second = 1000, Minute = 60000 }
        export const enum Mode { Once, Repeat }
        export function after(count: number, unit: Unit, work: () => void, mode = Mode.Once) {
          return mode === Mode.Once ? setTimeout(work, count * unit) : setInterval(work, count * unit);
        }
    """,
    "prices.ts": """
        export interface Price { cents: number }
        export function priceOf(item?: string): Price {
          if (!item?.length) throw new RangeError('no item');
          return { cents: item.length ?? 0 };
        }
    """,
    "cart.ts": """
        import { priceOf, Price } from './prices';
        export { Price };
        function twice(method: any, _context: ClassMethodDecoratorContext) {
          return function (this: any, ...given: any[]) { return 2 * method.apply(this, given); };
        }
        export class Cart {
          #items: string[] = [];
          add(item: string) { this.#items.push(item); return this; }
          total() { return this.#items.reduce((sum, item) => sum + priceOf(item).cents, 0); }
          @twice doubled(): number { return this.total(); }
          never() { return 'é'; }
        }
    """,
    "legacy.js": "exports.sign = (n) => (n < 0 ? -1 : 1);\n",
    "timers.test.ts": """
        import { after, Mode, Unit } from './clock';
        jest.useFakeTimers();
        test.each([[Mode.Once, 1], [Mode.Repeat, 2], [Mode.Repeat, 3]])('fires %d %d', (mode, times) => {
          const work = jest.fn();
          after(1, Unit.Minute, work, mode);
          jest.advanceTimersByTime(120_000);
          expect(work).toHaveBeenCalledTimes(times);
        });
        test.skip('later', () => {});
    """,
    "mock.test.ts": """
        const cents = 7;
        import { jest, expect, test } from '@jest/globals';
        import { Cart } from './cart';
        jest.mock('./prices', () => ({ priceOf: () => ({ cents }) }));
        test('a mock is hoisted', () => expect(new Cart().add('a').total()).toBe(7));
    """,
    "spy.test.ts": """
        import * as prices from './prices';
        import { Cart } from './cart.js';
        describe('cart', () => {
          test('spies', () => {
            const spy = jest.spyOn(prices, 'priceOf');
            expect(new Cart().add('tea').doubled()).toBe(6);
            expect(spy).toHaveBeenCalledWith('tea');
          });
          test('throws from deep', async () => { await Promise.resolve(); new Cart().add('').total(); });
        });
    """,
    "snapshot.test.ts": """
        import { priceOf } from './prices';
        test('inline', () => expect(priceOf('tea').cents).toMatchInlineSnapshot(`4`));
        test('filed', () => expect(priceOf('tea')).toMatchSnapshot());
    """,
    "types.test.ts": "import { priceOf } from './prices';\ntest('typed', () => priceOf(5));\n",
    "legacy.test.js": "import { sign } from './legacy';\ntest('sign', () => expect(sign(2)).toBe(-1));",
}
OLD_DECORATORS = {
    "tsconfig.json": '{"compilerOptions": {"experimentalDecorators": true}} // as Angular has it',
    "model.ts": """
        export const fields: string[] = [];
        const field = (_: object, name: string) => { fields.push(name); };
        export class User { @field name = 'a'; greet() { return this.name; } }
    """,
    "model.test.ts": "import { fields } from './model';\ntest('a', () => expect(fields).toEqual(['name']));",
}
