import type { Db } from '@/server/db/client';
import type { Account } from '@/server/db/model-calls';
import type { Fields } from '@/server/domain/json';
import { costOf } from '@/server/domain/pricing';
import { hideKeyInPartial, hideKeyInReply } from './keys';
import { admit, boundOf, type CallSize, withinBound } from './meter';
import type { Completion, ModelRequest } from './model';
import type { Endpoint, ReplyReader } from './protocols/protocol';
import { ProviderError } from './provider-error';
import { asProviderError, post } from './transport';

/** The longest that a timer can wait. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const DEFAULT_TIMEOUT_SECONDS = 1800;
const PARTIAL_EVERY_MS = 50;
/** Halved until the provider accepts it, which suits the usual limits: 64,000, 32,000, 16,384, 8,192 and 4,096. */
const LONGEST_REPLY_TOKENS = 128_000;
/** No lower limit is tried on a provider that refuses one. */
const LOWEST_MODEL_LIMIT = 1000;
/** A call is not sent unless the cap can pay for a reply of this length. */
const SHORTEST_REPLY_TOKENS = 256;
/** The request got through, so the model may have gone on writing. */
const LOST_ON_THE_WAY = /other side closed|ECONNRESET|terminated|not valid JSON/;
const GATEWAY_TIMEOUTS = [504, 524];

/** One role's link to its model: all that a call needs besides its request. */
export interface Connection {
  db: Db;
  account: Account | null;
  endpoint: Endpoint;
  /** Takes the place of `admit`, for calls that count against a cap of their own. */
  admit?: typeof admit;
  /** A reply has come, which shows that the settings leave room for a prompt. */
  hasAnswered?: boolean;
  /** The limit on replies that the provider has been found to accept, where it refused a higher one. */
  longestReply?: number;
  /** A reply has outgrown a worker's share of the cap, so later ones get all there is. */
  writesLongReplies?: boolean;
  /** An agent's requests that the provider has left without a reply, since the last that got one. */
  brokenInARow?: number;
}

/** What differs between a request of our own and one that is passed on. */
export interface Exchange<Result extends Completion> {
  /** `limit` is the one on the reply that the body must keep. `write` makes the text of the body that is sent. */
  prepare(endpoint: Endpoint): {
    body: Fields;
    limit: number | undefined;
    /** Tokens that the prompt may have beyond its bytes. */
    mediaTokens: number;
    write: (body: Fields) => string;
  };
  /** Whether a reply may be limited to a worker's share of the cap, and be asked for again if that cuts it. */
  shares: boolean;
  /** What the price does not cover. With it the cost is unknown, unless the provider reports it. */
  unpricedFee?: string | null;
  /** Some of the reply has been handed on, so an error is no reason to send the request again. */
  readonly hasBegun?: boolean;
  /** Ends the wait for a slot or for money, but no request that has gone out. */
  gaveUp?: AbortSignal;
  /** Throws if the admitted request must not be sent after all. */
  check?(isCapped: boolean): void;
  post(text: string, signal: AbortSignal, reader: ReplyReader, onEvent: () => void): Promise<void>;
  completed(completion: Completion): Result;
}

export const ownExchange = (
  connection: Connection,
  { messages, tools = [] }: ModelRequest,
): Exchange<Completion> => ({
  prepare: (endpoint) => ({
    body: endpoint.client.body(endpoint, messages, tools),
    limit: endpoint.settings.max_output_tokens ?? endpoint.client.limitIn(endpoint.extraBody),
    mediaTokens: 0,
    write: (body) => JSON.stringify(body),
  }),
  shares: true,
  post: (...sent) => post(connection.endpoint, ...sent),
  completed: (completion) => completion,
});

/** Tells the caller what has streamed, at most every few milliseconds. */
function partialReporter(reader: ReplyReader, key: string | null, request: ModelRequest) {
  let timer: NodeJS.Timeout | undefined;
  let reported = 0;
  const report = () => {
    timer = undefined;
    const { text, reasoning } = reader;
    if (text.length + reasoning.length === reported) return;
    reported = text.length + reasoning.length;
    request.onPartial?.({ text: hideKeyInPartial(text, key), reasoning: hideKeyInPartial(reasoning, key) });
  };
  return {
    changed: () => (reported === 0 ? report() : void (timer ??= setTimeout(report, PARTIAL_EVERY_MS))),
    stop: () => clearTimeout(timer),
  };
}

/** `signal`, which also aborts when the request has taken too long. */
export function deadlineOf({ settings }: Endpoint, signal: AbortSignal) {
  const seconds = settings.request_timeout ?? DEFAULT_TIMEOUT_SECONDS;
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), Math.min(seconds * 1000, LONGEST_TIMER_MS));
  return {
    seconds,
    signal: AbortSignal.any([signal, deadline.signal]),
    [Symbol.dispose]: () => clearTimeout(timer),
  };
}

/** Streams into `reader`, and says what went wrong, if anything did. */
async function stream(
  endpoint: Endpoint,
  request: ModelRequest,
  exchange: Exchange<Completion>,
  body: string,
  reader: ReplyReader,
) {
  using deadline = deadlineOf(endpoint, request.signal);
  const { seconds, signal } = deadline;
  const partials = partialReporter(reader, endpoint.key, request);
  let began = false;
  let error = await exchange
    .post(body, signal, reader, () => {
      began = true;
      partials.changed();
    })
    .then(() => null, asProviderError);
  partials.stop();
  if (signal.aborted) error = new ProviderError(null, `No whole reply came within ${seconds} s.`);
  const wasLost = error?.status
    ? GATEWAY_TIMEOUTS.includes(error.status)
    : !error || LOST_ON_THE_WAY.test(error.message);
  return { error, mayBeBilled: began || wasLost || signal.aborted || Boolean(reader.usage) };
}

/** One request: admitted, sent and settled. `limit` is the one that a spending cap put on its reply. */
async function send<Result extends Completion>(
  connection: Connection,
  request: ModelRequest,
  exchange: Exchange<Result>,
  { body, mediaTokens, write }: ReturnType<Exchange<Result>['prepare']>,
  wanted: Omit<CallSize, 'bound'>,
) {
  const { db, endpoint, account } = connection;
  const { client, price, key } = endpoint;
  let requestBody = write(body);
  const bytes = Buffer.byteLength(requestBody) + mediaTokens;
  const size = { ...wanted, bound: price ? boundOf(endpoint, price, bytes) : null };
  const waiting = exchange.gaveUp ? AbortSignal.any([request.signal, exchange.gaveUp]) : request.signal;
  const reservation = await (connection.admit ?? admit)(db, endpoint, account, size, waiting);
  // Replies that cost nothing need no limit.
  const limit = size.bound?.replyToken ? reservation.limit : null;
  try {
    waiting.throwIfAborted();
    exchange.check?.(reservation.limit !== null);
    if (price && limit) requestBody = write(withinBound(endpoint, body, price, bytes, limit));
  } catch (error) {
    await reservation.settle(null);
    throw error;
  }

  const settings = limit ? { ...endpoint.settings, max_output_tokens: limit } : endpoint.settings;
  const reader = client.reader({ ...endpoint, settings }, body);
  request.onSend?.();
  const started = performance.now();
  const { error, mayBeBilled } = await stream(endpoint, request, exchange, requestBody, reader);
  const durationMs = Math.round(performance.now() - started);
  // A reply that has ended stands, even if the connection broke before its usage came.
  const reply = reader.result();
  const usage = client.readUsage(reader.usage);
  const rates = exchange.unpricedFee ? undefined : price;
  const cost = client.readCost ? client.readCost(reader.usage, rates) : costOf(usage, rates);
  await reservation.settle(reply || mayBeBilled ? { failed: !reply, usage, cost, durationMs } : null);

  if (!reply) request.signal.throwIfAborted();
  const outcome: Result | ProviderError = reply
    ? exchange.completed({ ...hideKeyInReply(reply, key), usage, cost, requestBody, durationMs })
    : (error ?? new ProviderError(null, 'The stream ended before the reply did.'));
  return { outcome, limit };
}

/** A reply far shorter than our limit was cut by something else: the server's limit, or the context window. */
const wasCutAt = (limit: number, { finish, usage }: Completion): boolean =>
  finish === 'length' && (!usage || usage.output + usage.reasoning > limit / 2);

/**
 * One try. A limit that only the spending cap set never decides its outcome: the request goes again with a
 * lower one if the provider refuses it, and with a higher one if it cut the reply. Throws `RunBlocked`, as
 * when there is no money for that, or the signal's reason.
 */
export async function callOnce<Result extends Completion>(
  connection: Connection,
  request: ModelRequest,
  exchange: Exchange<Result>,
): Promise<Result | ProviderError> {
  const prepared = exchange.prepare(connection.endpoint);
  const sendWith = (wanted: Omit<CallSize, 'bound'>) => send(connection, request, exchange, prepared, wanted);
  const given = prepared.limit;
  if (given) return (await sendWith({ least: given, most: given, shares: false })).outcome;

  const { client } = connection.endpoint;
  let least = Math.max(SHORTEST_REPLY_TOKENS, client.leastLimit?.(connection.endpoint) ?? 0);
  let most = connection.longestReply ?? LONGEST_REPLY_TOKENS;
  let fitsWindow = true;
  let cut: { reply: Result; at: number } | undefined;
  for (;;) {
    const shares = exchange.shares && !connection.writesLongReplies;
    const { outcome, limit } = await sendWith({ least: Math.min(least, most), most, shares });
    if (limit === null) return outcome;
    if (outcome instanceof ProviderError) {
      const mayBeOurLimit = [400, 413, 422].includes(outcome.status ?? 0) && !exchange.hasBegun;
      if (!mayBeOurLimit || limit <= LOWEST_MODEL_LIMIT) return outcome;
      while (most >= limit) most /= 2;
      // The provider allows no more than the reply had, so it was not money that cut it.
      if (cut && most <= cut.at) return cut.reply;
      fitsWindow &&= outcome.kind !== 'overflow';
      continue;
    }
    // A limit that was lowered to fit this prompt in the context window is not kept for the next.
    if (fitsWindow) connection.longestReply = most;
    if (limit >= most || !wasCutAt(limit, outcome)) return outcome;
    cut = { reply: outcome, at: limit };
    least = 2 * limit;
    connection.writesLongReplies = true;
    request.onRetry?.(`The spending cap cut the reply at ${limit} tokens. It is asked for again.`);
  }
}
