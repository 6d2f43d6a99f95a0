//! How one kernel runs. The back ends print these values and decide nothing about them.

use tilewright_isl::{PwAff, Set};
use tilewright_model::{
    ArrayId, Block, Expr, Frame, Operand, Product, ReductionOp, Scop, StatementId,
};

/// Added to each row of a product's operand in shared memory. The rows stay aligned, and the
/// elements of a column fall into different banks, which threads can read at the same time.
const PADDING_ELEMENTS: i64 = 4;
/// Each copy in shared memory starts at a multiple of this many bytes.
const ALIGNMENT_BYTES: i64 = 16;

/// What a launch needs to know about a kernel.
///
/// `A[i][j] = B[i][j]` gets blocks of `threads: [32, 8, 1]`, the `ranges` of `i` and of `j`, and
/// the shape `Points` with `sizes: [8, 32]`.
#[derive(Debug, Clone)]
pub struct Kernel {
    /// The number of threads in a block, along x, y and z.
    pub threads: [i64; 3],
    /// For each loop that the grid must cover, its iterations in one launch, or a few more.
    pub ranges: Vec<Set>,
    pub shape: Shape,
}

#[derive(Debug, Clone)]
pub enum Shape {
    Points(Points),
    Product(Box<RegisterTile>),
}

/// A kernel in which each block takes a tile of the parallel loops, and each thread its points.
#[derive(Debug, Clone)]
pub struct Points {
    /// The sides of a tile, in iterations. The last side runs along `threadIdx.x`.
    pub sizes: Vec<i64>,
    /// The tile size of a thread's outermost sequential loop, if that loop is tiled so that the
    /// data of one tile fits in shared memory.
    pub steps: Option<i64>,
    pub staged: Vec<Staged>,
    pub reductions: Reductions,
}

/// What several threads of a kernel reduce into. Each thread keeps a partial result.
#[derive(Debug, Clone)]
pub enum Reductions {
    None,
    /// All threads share these scalars.
    Scalars(Vec<Reduced>),
    /// The threads along x share one element of this array.
    Cells(Reduced),
}

#[derive(Debug, Clone, Copy)]
pub struct Reduced {
    pub array: ArrayId,
    pub operator: ReductionOp,
}

/// A box of an array's elements that a block copies to shared memory.
#[derive(Debug, Clone)]
pub struct Staged {
    pub array: ArrayId,
    /// The accesses that read the copy, by statement and position.
    pub accesses: Vec<(StatementId, usize)>,
    /// The box's first element, as a function of the host and tile loops.
    pub origin: Vec<PwAff>,
    pub sizes: Vec<i64>,
    /// The elements that may be loaded in one launch. They include all that the accesses read.
    pub elements: Set,
}

/// A kernel for a matrix product, in which each thread keeps several cells in registers.
///
/// In `C[i][j] += A[i][k] * B[k][j]`, the cells are the elements of `C`, the rows are `i`, the
/// columns are `j` and the steps are `k`.
#[derive(Debug, Clone)]
pub struct RegisterTile {
    pub block: Block,
    pub frame: Frame,
    pub product: Product,
    /// The position of the access `C[i][j]` among the statement's accesses.
    pub accumulator: usize,
    /// How many rows and columns of cells one thread computes.
    pub outputs: Sides,
    /// How many rows and columns of cells one block of threads computes.
    pub sides: Sides,
    /// How many steps of the operands are in shared memory at a time.
    pub steps: i64,
    /// Which rows of the bounding box have instances.
    pub has_row: Set,
    /// Which columns of the bounding box have instances.
    pub has_column: Set,
    /// Which cells of the bounding box have instances.
    pub has_cell: Set,
    /// The first rows and columns of the tiles that may have instances.
    pub has_tile: Set,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sides {
    pub rows: i64,
    pub columns: i64,
}

impl Kernel {
    /// The scalars for which each block leaves a partial result.
    pub fn reduced_scalars(&self) -> &[Reduced] {
        match &self.shape {
            Shape::Points(Points {
                reductions: Reductions::Scalars(scalars),
                ..
            }) => scalars,
            _ => &[],
        }
    }
}

impl Reductions {
    pub fn all(&self) -> &[Reduced] {
        match self {
            Reductions::None => &[],
            Reductions::Scalars(scalars) => scalars,
            Reductions::Cells(array) => std::slice::from_ref(array),
        }
    }
}

impl Staged {
    /// The sides of the copy in shared memory: `[32, 8]` becomes `[32, 9]`. With rows of odd
    /// length, the elements of a column fall into different banks.
    pub fn padded(&self) -> Vec<i64> {
        let mut sides = self.sizes.clone();
        if let [_, .., row_length] = &mut sides[..]
            && *row_length % 2 == 0
        {
            *row_length += 1;
        }
        sides
    }

    pub fn bytes(&self, scop: &Scop) -> i64 {
        let element_bytes = scop[self.array].element.bytes() as i64;
        aligned(volume(&self.padded()).saturating_mul(element_bytes))
    }
}

impl RegisterTile {
    /// Each operand has two buffers in shared memory. A block fills one while it reads the other.
    pub const BUFFERS: i64 = 2;

    /// How many elements one step of an operand takes in shared memory, padding included. `side`
    /// is the block's number of rows or of columns, whichever the operand follows.
    pub fn pitch(side: i64) -> i64 {
        side + PADDING_ELEMENTS
    }

    pub fn shared_bytes(&self) -> i64 {
        operand_bytes(&self.product, self.sides, self.steps)
    }
}

/// The bytes of shared memory that hold `steps` steps of the operands, for a block of `sides`.
pub fn operand_bytes(product: &Product, sides: Sides, steps: i64) -> i64 {
    let bytes = |terms: &[Expr<Operand>], side: i64| -> i64 {
        let elements = RegisterTile::BUFFERS * steps * RegisterTile::pitch(side);
        terms
            .iter()
            .map(|term| aligned(elements * term.ty.bytes() as i64))
            .sum()
    };
    bytes(&product.of_rows, sides.rows) + bytes(&product.of_columns, sides.columns)
}

/// The product of the sides, or `i64::MAX` if that is less.
pub fn volume(sides: &[i64]) -> i64 {
    sides.iter().copied().fold(1, i64::saturating_mul)
}

fn aligned(bytes: i64) -> i64 {
    bytes.saturating_add(ALIGNMENT_BYTES - 1) / ALIGNMENT_BYTES * ALIGNMENT_BYTES
}
