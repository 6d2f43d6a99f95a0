//! The partial results of a kernel's threads, and how they are joined.
//!
//! ```text
//! each thread:   s_partial = identity;  for each of its points { s_partial += .. }
//! each block:    the threads join theirs in shared memory, half of them with the other half
//! then:          a second kernel, of one block, joins the blocks' results to s
//! ```
//!
//! The order is fixed, so each run gives the same bits.

use tilewright_c::{self as c, Execution, Expr, For, Stmt, Storage, Type, declare, name};
use tilewright_gpu::Reduced;
use tilewright_model::{self as model, BinaryOp, Result};

use super::device::{Device, thread_along, with_thread_number};
use super::portable::device_type;
use crate::reductions;

/// The threads of the kernel that joins the blocks' results.
pub const JOINING_THREADS: [i64; 3] = [256, 1, 1];
/// That kernel's parameter for the number of those results.
pub const PARTIAL_COUNT: &str = "tw_partial_count";

/// The variables of one reduction.
pub struct Partial<'a> {
    device: &'a Device<'a>,
    reduced: Reduced,
    ty: model::Type,
}

impl<'a> Partial<'a> {
    pub fn all(device: &'a Device<'a>, reduced: &[Reduced]) -> Result<Vec<Self>> {
        let mut partials = Vec::new();
        for &reduced in reduced {
            let element = device.scop[reduced.array].element;
            let ty = device_type(element, device.scop.span)?;
            partials.push(Partial {
                device,
                reduced,
                ty,
            });
        }
        Ok(partials)
    }

    /// The thread's own partial result.
    fn own(&self) -> &str {
        self.device.partial(self.reduced.array)
    }

    fn shared_name(&self) -> String {
        format!("tw_{}s", self.own())
    }

    /// The slot in shared memory of the thread with this number.
    fn of_thread(&self, thread: impl Into<Expr>) -> Expr {
        name(self.shared_name()).at(thread).memory()
    }

    /// The slot in the device's memory of the block with this number.
    fn of_block(&self, block: impl Into<Expr>) -> Expr {
        let partials = self.device.partials_of_blocks(self.reduced.array);
        name(partials).at(block).memory()
    }

    fn join(&self, total: Expr, part: Expr) -> Stmt {
        reductions::join(self.reduced.operator, self.ty, total, part).into()
    }

    pub fn declare_shared(&self, threads: i64) -> Stmt {
        let slots = declare(Type::Data(self.ty).array_of(threads), self.shared_name());
        slots.stored(Storage::Shared).into()
    }

    pub fn declare_own(&self) -> Stmt {
        let mut identity = reductions::identity(self.reduced.operator, self.ty);
        identity.rewrite(&mut |part| {
            if matches!(part, Expr::Call(function, _) if function == reductions::INFINITY) {
                *part = name("INFINITY");
            }
        });
        c::variable(Type::Data(self.ty), self.own(), identity)
    }

    /// Joins the result that [`join_threads`] left with this thread to `total`.
    pub fn join_to(&self, total: Expr) -> Stmt {
        self.join(total, self.of_thread("tw_thread"))
    }
}

/// Joins the results of each `width` neighbouring threads in the slot of the first. `lane` is a
/// thread's position among those.
pub fn join_threads(partials: &[Partial], lane: Expr, width: i64) -> Vec<Stmt> {
    let mut body = vec![c::comment("Join the threads' partial results.")];
    let mut joins = Vec::new();
    for partial in partials {
        let own_slot = partial.of_thread("tw_thread");
        body.push(own_slot.clone().assign(name(partial.own()).memory()).into());
        joins.push(partial.join(own_slot, partial.of_thread(name("tw_thread") + "tw_half")));
    }
    body.push(Stmt::Barrier);

    let rounded_up = (width as u64).next_power_of_two() as i64;
    let half = Expr::from(rounded_up / 2).binary(BinaryOp::ShiftRight, "tw_level");
    let mut has_partner = lane.clone().less("tw_half");
    if rounded_up != width {
        has_partner = has_partner.and((lane + "tw_half").less(width));
    }
    let level = vec![
        c::variable(Type::INT.constant(), "tw_half", half),
        c::if_then(has_partner, joins),
        Stmt::Barrier,
    ];
    if width > 1 {
        let levels = For::below("tw_level", i64::from(rounded_up.ilog2()), level);
        body.push(
            levels
                .counted_in_int()
                .run(Execution::Unrolled(None))
                .into(),
        );
    }
    body
}

/// `body` of a kernel that reduces into scalars, after which each block has stored its results.
pub fn for_each_block(partials: &[Partial], threads: i64, body: Vec<Stmt>) -> Vec<Stmt> {
    let plane = name("TW_BLOCK_Y") + name("TW_BLOCKS_Y") * "TW_BLOCK_Z";
    let block = name("TW_BLOCK_X") + name("TW_BLOCKS_X") * plane;
    let store = |partial: &Partial| {
        let result = partial.of_thread("tw_thread");
        Stmt::from(partial.of_block(&block).assign(result))
    };
    let stores = partials.iter().map(store).collect();
    around_block(partials, threads, body, stores)
}

/// The body of the kernel that joins the blocks' results to the scalars.
pub fn joining_kernel(partials: &[Partial]) -> Vec<Stmt> {
    let threads = JOINING_THREADS[0];
    let mut whole = Vec::new();
    let mut gathers = Vec::new();
    let mut joins = Vec::new();
    for partial in partials {
        whole.push(partial.declare_shared(threads));
        gathers.push(partial.join(name(partial.own()).memory(), partial.of_block("tw_block")));
        joins.push(partial.join_to(partial.device.element(partial.reduced.array, &[])));
    }
    let exists = name("tw_block").less(PARTIAL_COUNT);
    let blocks = For::new("tw_block", thread_along(0), exists, threads, gathers);
    let body = around_block(partials, threads, vec![blocks.into()], joins);
    whole.extend(with_thread_number(JOINING_THREADS, body));
    whole
}

/// `body` with a partial result for each thread. The first thread then runs `ending` on the block's.
fn around_block(
    partials: &[Partial],
    threads: i64,
    body: Vec<Stmt>,
    ending: Vec<Stmt>,
) -> Vec<Stmt> {
    let mut whole: Vec<Stmt> = partials.iter().map(Partial::declare_own).collect();
    whole.extend(body);
    whole.extend(join_threads(partials, name("tw_thread"), threads));
    whole.push(c::if_then(name("tw_thread").equals(0), ending));
    whole
}
