// The shapes of electrod's replies, for the type checker. Go's internal/status and internal/report define them.

/**
 * The body of GET /status.
 * @typedef {object} Status
 * @property {string} version
 * @property {string} network
 * @property {boolean} ready
 * @property {string} [problem]
 * @property {string[]} faults
 * @property {string[]} warnings
 * @property {Sync} sync
 * @property {NodeStatus} node
 * @property {{count: number, vsize: number, fee_histogram: [number, number][]}} mempool
 * @property {{count: number, list: Client[]}} clients
 * @property {{families: Record<string, number>, free: number}} disk
 * @property {{used: number, limit: number}} memory
 * @property {{policy: string, lookups: number, wasted_reads: number, memory: number}} filters
 * @property {Listen} listen
 * @property {{height: number}} [silent_payments]
 */

/**
 * @typedef {object} Sync
 * @property {string} phase
 * @property {number} height
 * @property {number} target
 * @property {number} percent
 * @property {number} rate
 * @property {string} unit
 * @property {number} seconds_left
 */

/**
 * @typedef {object} NodeStatus
 * @property {string} url
 * @property {boolean} reachable
 * @property {number} height
 * @property {number} headers
 * @property {boolean} syncing
 * @property {string} block_source
 * @property {string} block_files
 * @property {string} zmq
 * @property {Pruning} [pruning]
 * @property {NodeChoice[]} [choices]
 */

/** @typedef {{height: number, managed: boolean, fetch: "off" | "node" | "peers", peers: number}} Pruning */
/** @typedef {{url: string, in_use: boolean, height: number, problem?: string}} NodeChoice */
/** @typedef {{id: number, wallet: string, address: string, transport: string, seconds: number, subscriptions: number}} Client */
/** @typedef {{ways: Way[], ports?: {address: string}[], certificate_sha256?: string}} Listen */
/** @typedef {{kind: "tls" | "tcp" | "wss" | "ws", host: string, port: string, connect: string, local: boolean}} Way */

/**
 * The body of POST /api/lookup.
 * @typedef {HoldingsReport | TransactionReport | BlockReport} Report
 */

/**
 * @typedef {object} HoldingsReport
 * @property {"scripts" | "wallet"} kind
 * @property {string} stamp
 * @property {boolean} [unchanged]
 * @property {string[]} [names]
 * @property {{confirmed: number, unconfirmed: number}} balance
 * @property {number} used_addresses
 * @property {string[]} [next_addresses]
 * @property {{txid: string, vout: number, value: number, height: number, address?: string}[]} coins
 * @property {Entry[]} history
 * @property {string[]} [notes]
 */

/** @typedef {{txid: string, height: number, time?: number, amount: number | null, balance: number | null}} Entry */

/** @typedef {{kind: "transaction", tip: number, transaction: Transaction}} TransactionReport */

/**
 * @typedef {object} Transaction
 * @property {string} txid
 * @property {number} height
 * @property {number} [time]
 * @property {number} vsize
 * @property {number | null} fee
 * @property {(Part & {spends: string})[]} inputs
 * @property {Part[]} outputs
 */

/** @typedef {{address?: string, value: number | null}} Part */

/** @typedef {{kind: "block", tip: number, block: {hash: string, height: number, time: number, txids: string[]}}} BlockReport */

export {};
