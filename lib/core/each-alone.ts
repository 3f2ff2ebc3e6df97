/** One item's failure must not starve those behind it. The first is thrown at the end, so the sweep fails. */
export async function eachAlone<Item>(items: Item[], work: (item: Item) => Promise<void>): Promise<void> {
  const errors: unknown[] = [];
  for (const item of items) await work(item).catch((error: unknown) => errors.push(error));
  if (errors.length > 0) throw errors[0];
}
