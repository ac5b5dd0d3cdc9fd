import type { Db } from '@/server/db/client';
import type { Account } from '@/server/db/model-calls';
import type { ModelSettings } from '@/server/domain/model-settings';
import type { Connection } from './call';
import { openEndpoint } from './endpoint';
import type { Model } from './model';

export { type Account, chargeEarlierCalls } from '@/server/db/model-calls';
export { listPrices, priceSchema, removePrice, type SavedPrice, savePrice } from './prices';
export {
  listProviders,
  type Provider,
  type ProviderInput,
  providerSchema,
  removeProvider,
  saveProvider,
} from './providers';
export { resolveModel, withStoredLookups } from './resolve';
export { checkModels, type ConnectionTest, isProviderDown, testConnection } from './test-connection';

/**
 * `settings` come from `resolveModel`. Calls are charged to `account`, if there is one.
 * The key is looked up at the first call, so a role that is never asked needs none.
 */
export async function openModel(
  db: Db,
  settings: ModelSettings,
  account: Account | null,
  admit?: Connection['admit'],
): Promise<Model> {
  // Loaded here, so that commands that call no model do not pay for the HTTP libraries.
  const [{ complete }, { pass, passFree }] = await Promise.all([
    import('./complete'),
    import('./pass-through'),
  ]);
  let opened: Connection | undefined;
  async function connection(): Promise<Connection> {
    if (opened) return opened;
    const endpoint = await openEndpoint(db, settings, process.env);
    // Another call may have opened it meanwhile.
    return (opened ??= { db, account, endpoint, admit });
  }
  return {
    settings,
    complete: async (request) => complete(await connection(), request),
    pass: async (request) => pass(await connection(), request),
    passFree: async (request) => passFree(await connection(), request),
  };
}
