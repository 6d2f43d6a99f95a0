// What the page knows of the program. facts.rs writes these values, and says what each one means.

/**
 * @typedef {{coordinates: number, pieces: number[][][]}} IntegerSet
 * @typedef {[number, number]} Range The first and the last value.
 * @typedef {[string, number][]} Sizes
 * @typedef {{name: string, iterators: string[], group: number}} Statement
 * @typedef {{source: number, sink: number, kind: string, pairs: IntegerSet}} Link
 * @typedef {{isParallel: boolean[], delays: number[], delayed: number}} Timing
 * @typedef {{region: number, name: string, rows: Range, loops: number[]}} ListedStatement
 * @typedef {{set: IntegerSet, formula: string, loops: string | null}} Transfer
 */

/**
 * A part of the report, or why it is missing.
 * @template T
 * @typedef {{Ok: T, Err?: undefined} | {Ok?: undefined, Err: string}} Part
 */

/**
 * @typedef {object} NestView
 * @property {number} group
 * @property {string[]} axes
 * @property {Record<string, Range>} ranges
 * @property {Record<string, Range>} window
 * @property {Record<string, number>} slice
 *
 * @typedef {object} CompiledFacts
 * @property {string} description
 * @property {string[]} remarks
 * @property {Sizes} sizes
 * @property {Statement[]} statements
 * @property {NestView[]} nests
 * @property {{statement: number, tiles: IntegerSet, timing: Timing}[]} parts
 * @property {number | null} rankAt
 * @property {Part<Link[]>} links
 * @property {Part<{ids: number[][], edges: [number, number][]}>} graph
 *
 * @typedef {object} OriginalFacts
 * @property {Sizes} sizes
 * @property {Statement[]} statements
 * @property {NestView[]} nests
 * @property {IntegerSet[]} places
 * @property {number[]} depths
 * @property {boolean[]} isLoop
 * @property {number[]} sides
 * @property {Link[]} links
 *
 * @typedef {object} ArrayFacts
 * @property {string} name
 * @property {string[]} subscripts
 * @property {Range[]} bounds
 * @property {number[]} drawn
 * @property {string} distribution
 * @property {IntegerSet | null} owners
 *
 * @typedef {object} Exchange
 * @property {number | null} phase
 * @property {string} when
 * @property {string} array
 * @property {boolean} skipsRankZero
 * @property {Transfer} send
 * @property {Transfer} receive
 *
 * @typedef {object} RankFacts
 * @property {number} count
 * @property {Sizes} sizes
 * @property {number[]} shape
 * @property {number[]} strides
 * @property {ArrayFacts[]} arrays
 * @property {{statements: string, summary: string, executions: IntegerSet}[]} phases
 * @property {Part<Exchange[]>} exchanges
 * @property {Part<number[][]>} sent
 *
 * @typedef {object} RegionFacts
 * @property {number} number
 * @property {number} line
 * @property {Part<CompiledFacts>} compiled
 * @property {Part<OriginalFacts>} original
 * @property {Part<RankFacts> | null} ranks
 *
 * @typedef {object} Facts
 * @property {string} name
 * @property {Record<string, string>} start
 * @property {{areas: string[], ramp: string[]} & Record<Ink, string>} colours
 * @property {RegionFacts[]} regions
 * @property {ListedStatement[]} statements Where the source has each statement.
 * @property {ListedStatement[]} code Where the generated code has them.
 *
 * @typedef {"ink" | "quiet" | "rule" | "pale" | "arrow" | "warning"} Ink
 */

/**
 * The explorer shows a *subject*: instances in tiles. compiled.js and original.js each make one.
 *
 * @typedef {{statement: number, at: number[]}} Instance
 * @typedef {{instance: Instance, kind: string}} Neighbour
 * @typedef {(Range | undefined)[]} Bounds For each coordinate, the values that are wanted.
 *
 * @typedef {object} Tile
 * @property {string} name Its id, such as `0,1`.
 * @property {number[] | undefined} step Steps run in lexicographic order. A cycle has none.
 * @property {number} [rank]
 *
 * @typedef {object} Graph
 * @property {string[]} names The tiles, in the order of their ids.
 * @property {[number, number][]} edges R_TILE.
 * @property {number[]} components For each tile, the first one that is on a cycle with it.
 * @property {number[]} levels The longest path to each tile, apart from edges that close a cycle.
 * @property {boolean} hasCycle
 * @property {boolean} runsById Whether an edge into an earlier tile is illegal.
 *
 * @typedef {object} Subject
 * @property {Statement[]} statements
 * @property {NestView[]} nests
 * @property {Sizes} sizes
 * @property {string[]} notes
 * @property {"step" | "level"} stepNoun
 * @property {Part<Graph>} graph
 * @property {string | undefined} lacksDependences Why, if it does.
 * @property {(statement: number, bounds: Bounds, visit: (low: number[], high: number[], tile: Tile) => void) => void} forEachRun
 *   Visits boxes of instances that one tile computes.
 * @property {(instance: Instance, side: "before" | "after", most: number, within?: (statement: number) => Bounds | undefined) => Neighbour[]} neighbours
 * @property {(instance: Instance) => string | undefined} movedFrom
 * @property {(from: string, to: string) => boolean} isIllegal For a dependence between two tiles.
 */

/** @type {Facts} */
export const facts = JSON.parse(document.getElementById("facts")?.textContent ?? "");
export const { colours } = facts;
