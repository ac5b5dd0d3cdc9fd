/** The spending cap and the providers' slots: no request is sent before its highest cost is reserved. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Db } from '@/server/db/client';
import {
  type Account,
  type CallRecord,
  cancelCall,
  COST_TOLERANCE,
  renewSlot,
  settleCall,
  SLOT_SECONDS,
  type SlotRequest,
  type Spending,
  takeCappedSlot,
  takeSlot,
} from '@/server/db/model-calls';
import { isStoreAway, retryWhileDbDown } from '@/server/db/outage';
import { type Fields, fieldsOf, stringOf } from '@/server/domain/json';
import {
  type CostBound,
  costBound,
  dollars,
  highestRates,
  mostPromptTokens,
  type Price,
} from '@/server/domain/pricing';
import { RunBlocked } from './model';
import type { Endpoint } from './protocols/protocol';
import { DEFAULT_MAX_IN_FLIGHT } from './providers';

/** How often a waiting request checks whether another worker has freed a slot or money. */
const POLL_MS = 200;
const RENEW_MS = (SLOT_SECONDS * 1000) / 5;

/** The least limit on a reply while the cap can pay for it. Without a cap, a lost call is charged this many. */
const USUAL_REPLY_TOKENS = 16_000;

/** OpenRouter's backends differ in price. Under a cap it may use those up to this multiple of the model's. */
const BACKEND_PRICE_FACTOR = 2;
/** OpenRouter's fee on top of what the user's own key is billed. */
const OWN_KEY_FEE = 1.05;

/** xAI's limit leaves out reasoning and tool calls, so only the context window bounds those. */
const GROK = /^(x-?ai\/)?grok-/i;
const GROK_WINDOW = 256_000;

/** The dearest that is known is a large image on GPT-4o mini, at 48,169. */
const MOST_IMAGE_TOKENS = 50_000;
const LARGEST_USUAL_WINDOW = 2 ** 20;

/** The media type of an inline file, in any of the forms that the protocols have for one. */
function mediaTypeOf(name: string, value: string, holder: Fields): string | undefined {
  if (value.startsWith('data:')) return /^data:([\w.+-]+\/[\w.+-]+)[;,]/.exec(value)?.[1];
  if (name === 'file_data') return 'file';
  return name === 'data'
    ? stringOf(holder.media_type ?? holder.mimeType ?? holder.mime_type ?? holder.format)
    : undefined;
}

/** An image or a document can have more tokens than bytes. Only the context window bounds a document's. */
export function mediaTokensIn({ settings }: Endpoint, body: Fields): number {
  const window = Math.max(settings.context_window ?? 0, LARGEST_USUAL_WINDOW);
  let tokens = 0;
  const holders = [body];
  for (const holder of holders) {
    for (const [name, value] of Object.entries(holder)) {
      if (typeof value === 'object' && value !== null) holders.push(value as Fields);
      const type = typeof value === 'string' && mediaTypeOf(name, value, holder);
      if (type && !type.startsWith('text/')) tokens += type.startsWith('image/') ? MOST_IMAGE_TOKENS : window;
    }
  }
  return Math.min(tokens, window);
}

const isOpenRouter = (baseUrl: string): boolean => new URL(baseUrl).hostname === 'openrouter.ai';

/** The most that a request can cost, once `withinBound` has been applied to it. */
export function boundOf(
  { baseUrl, client, model, settings }: Endpoint,
  price: Price,
  requestBytes: number,
): CostBound {
  const factor = isOpenRouter(baseUrl) ? BACKEND_PRICE_FACTOR * OWN_KEY_FEE : 1;
  const bound = costBound(client.highestPrice?.(price) ?? price, requestBytes, factor);
  if (!GROK.test(model)) return bound;
  const unlimited = Math.max(settings.context_window ?? 0, GROK_WINDOW);
  return { ...bound, prompt: bound.prompt + unlimited * bound.replyToken };
}

/** The body with all that the provider must be told for the call to stay within `boundOf`. */
export function withinBound(
  endpoint: Endpoint,
  body: Fields,
  price: Price,
  requestBytes: number,
  limit: number,
): Fields {
  const limited = endpoint.client.withLimit(endpoint, body, limit);
  if (!isOpenRouter(endpoint.baseUrl)) return limited;
  const { input, output } = highestRates(price, mostPromptTokens(requestBytes));
  const routing = fieldsOf(body.provider);
  const own = fieldsOf(routing.max_price);
  const most = (given: unknown, rate: number) =>
    Math.min(Number(given ?? Infinity), BACKEND_PRICE_FACTOR * rate);
  const maxPrice = { ...own, prompt: most(own.prompt, input), completion: most(own.completion, output) };
  return { ...limited, provider: { ...routing, max_price: maxPrice } };
}

/** A settled call aborts this, which wakes the requests of this process that wait for a slot or for money. */
let callSettled = new AbortController();

function waitForCapacity(stop: AbortSignal): Promise<void> {
  const signal = AbortSignal.any([stop, callSettled.signal]);
  return sleep(POLL_MS * (0.5 + Math.random()), undefined, { signal }).catch(() => undefined);
}

/** What a call asks of its run's cap. */
export interface CallSize {
  /** Null where the model has no price, which a run with a cap cannot admit. */
  bound: CostBound | null;
  /** The reply's limit, in tokens, is between these. */
  least: number;
  most: number;
  /** Whether to leave money for the run's other workers, so that they need not wait. */
  shares: boolean;
}

export const costAt = (bound: CostBound | null, tokens: number): number =>
  bound ? bound.prompt + tokens * bound.replyToken : 0;

/** The reply's limit under a cap. It ignores calls in flight: a call waits for those instead of shrinking. */
function replyLimit(maxCost: number, state: Spending, size: CallSize, bound: CostBound): number {
  const { least, most, shares } = size;
  const tokensFor = (money: number) =>
    bound.replyToken === 0 ? most : Math.floor((money - bound.prompt) / bound.replyToken);
  const left = maxCost - state.spent;
  const share = shares ? Math.max(USUAL_REPLY_TOKENS, tokensFor(left / (state.concurrency + 1))) : most;
  return Math.max(least, Math.min(most, share, tokensFor(left)));
}

function capReached(
  maxCost: number,
  { spent, experimentId }: Spending,
  size: CallSize,
  runId?: string,
): RunBlocked {
  const next = costAt(size.bound, size.shares ? Math.min(size.most, USUAL_REPLY_TOKENS) : size.most);
  const enough = Math.ceil(Math.max(2 * maxCost, spent + next) * 100) / 100;
  const resume = experimentId ? `experiments resume ${experimentId}` : `resume ${runId}`;
  return new RunBlocked(
    `The spending cap of ${dollars(maxCost)} is reached: ${dollars(spent)} is spent, and the next call may cost ` +
      `${dollars(next)}. To go on: patchcourt ${resume} --max-cost ${enough}`,
  );
}

interface Reservation {
  /** The limit that the provider must be told. Null where the run has no cap. */
  limit: number | null;
  /** Ends the reservation. Null means that nothing was billed. */
  settle(call: CallRecord | null): Promise<void>;
}

function reservation(db: Db, request: SlotRequest, callId: string | null, limit: number | null): Reservation {
  // A renewal that fails is made up for by the next.
  const renew = () => void renewSlot(db, request.holder).catch(() => undefined);
  const renewing = setInterval(renew, RENEW_MS).unref();
  const write = (call: CallRecord | null) => {
    if (!call) return cancelCall(db, request, callId);
    // A reply that broke off may have been written, and billed, beyond the usage that was seen.
    const isExact = call.cost !== null && !call.failed;
    return settleCall(db, request, callId, call, Math.max(call.cost ?? 0, isExact ? 0 : request.reserve));
  };
  return {
    limit,
    async settle(call) {
      clearInterval(renewing);
      await write(call).catch((error: unknown) => {
        if (!isStoreAway(error)) throw error;
        // A paid reply must not be thrown away because the database is restarting.
        retryWhileDbDown(() => write(call)).catch(() => undefined);
      });
      callSettled.abort();
      callSettled = new AbortController();
    },
  };
}

/** Waits for one of the provider's slots and for room under the run's cap, and holds both until settled. */
export async function admit(
  db: Db,
  { settings, baseUrl, model }: Endpoint,
  account: Account | null,
  size: CallSize,
  signal: AbortSignal,
): Promise<Reservation> {
  const { bound, least, most } = size;
  const request: SlotRequest = {
    holder: randomUUID(),
    provider: settings.provider ?? null,
    pool: settings.provider ?? baseUrl,
    defaultCap: DEFAULT_MAX_IN_FLIGHT,
    account,
    model,
    reserve: costAt(bound, Math.max(least, Math.min(most, USUAL_REPLY_TOKENS))),
  };
  for (;;) {
    signal.throwIfAborted();
    let state = await retryWhileDbDown(() => takeSlot(db, request), signal);
    if (state.admitted) return reservation(db, request, state.callId, null);
    const { status, statusReason, experimentId, maxCost, spent, reserved } = state;
    if (status === 'paused') throw new RunBlocked(statusReason ?? 'The run is paused.');
    if (maxCost !== null) {
      if (!bound) {
        throw new RunBlocked(
          `The cap of ${dollars(maxCost)} cannot be kept, because ${model} has no price. Run: patchcourt price set ${model} --input N --output N`,
        );
      }
      const limit = replyLimit(maxCost, state, size, bound);
      const capped = { ...request, reserve: costAt(bound, limit) };
      const left = maxCost + COST_TOLERANCE - spent - capped.reserve;
      if (left < 0) throw capReached(maxCost, state, size, account?.runId);
      if (left >= reserved)
        state = await retryWhileDbDown(() => takeCappedSlot(db, capped, experimentId), signal);
      if (state.admitted) return reservation(db, capped, state.callId, limit);
    }
    if (!state.hadRoom) await waitForCapacity(signal);
  }
}
